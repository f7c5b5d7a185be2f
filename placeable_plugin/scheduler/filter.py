"""The filter to name in ``[filter_scheduler] enabled_filters``."""

from typing import Any

from nova.scheduler import filters

from placeable_plugin.nova_adapter import private
from placeable_plugin.scheduler.steering import guide
from placeable_plugin.scheduler import worker


class PlaceableFilter(filters.BaseHostFilter):
    """Drops hosts for held room and hard affinity.

    Nova shares one filter between requests, so each request's steering judges
    its own hosts and leaves the verdict on them.
    """

    def __init__(self) -> None:
        super().__init__()
        private.attach(worker.Worker)

    def host_passes(self, host_state: Any, spec_obj: Any) -> bool:
        return not guide.is_dropped(host_state)
