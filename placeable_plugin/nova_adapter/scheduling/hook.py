"""Puts the plugin into Nova's scheduler."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

from nova.scheduler import filters
from nova.scheduler import utils as scheduler_utils

from placeable_plugin.nova_adapter import disabled_cells, private
from placeable_plugin.nova_adapter.hosts.host_cache import HostCache
from placeable_plugin.nova_adapter.scheduling import steered
from placeable_plugin.nova_adapter.scheduling.no_host import NoHost
from placeable_plugin.nova_adapter.scheduling.request import (
    SchedulingRequest,
    Selections,
)


class Plugin(Protocol):
    """The plugin in one scheduler worker."""

    #: For oslo.messaging to serve beside Nova's own.
    endpoint: object

    def schedule(self, request: SchedulingRequest) -> Selections:
        """:raises NoHost: if some server has nowhere to go"""


class SteeredFilter(filters.BaseHostFilter):
    """Drops the hosts that a request's steering has marked.

    Nova shares one filter between requests, so the verdict travels on the host state.
    """

    def host_passes(self, host_state: Any, spec_obj: Any) -> bool:
        return not steered.is_dropped(host_state)


@functools.cache
def attach(start: Callable[[HostCache], Plugin]) -> None:
    """Have each scheduler worker start the plugin, and pass it every request."""
    private.attach(functools.partial(_Attached, start))


class _Attached:
    def __init__(self, start: Callable[[HostCache], Plugin], manager: Any) -> None:
        disabled_cells.spare_novas_own_reads(manager.host_manager)
        self._plugin = start(HostCache(manager.host_manager))
        self.endpoint = self._plugin.endpoint

    def select_destinations(
        self, context: Any, spec: Any, servers: list[str], run: private.Schedule
    ) -> Any:
        if scheduler_utils.request_is_rebuild(spec):
            return run(spec, None)  # It stays where it is, and allocates nothing.
        try:
            return self._plugin.schedule(SchedulingRequest(context, spec, servers, run))
        except NoHost as refused:
            raise refused.to_nova() from None
