"""Every use of Nova's private names. None of them is a stable interface."""

import contextlib
from collections.abc import Callable, Container, Iterable
from typing import Any, Protocol

from placeable_plugin.core import requirements

requirements.check(
    "Nova",
    "nova.compute.api:API._validate_flavor_image_nostatus",
    "nova.db.api.api:context_manager",
    "nova.db.api.models:FlavorExtraSpecs.__table__",
    "nova.db.main.api:get_context_manager",
    "nova.db.main.models:ComputeNode.__table__",
    "nova.limit.placement:_get_enforcer",
    "nova.scheduler.client.report:SchedulerReportClient._create_client",
    "nova.scheduler.client.report:SAME_SUBTREE_VERSION",
    "nova.scheduler.host_manager:HostManager._get_instance_info",
    "nova.scheduler.manager:SchedulerManager._get_all_host_states",
    "nova.scheduler.manager:SchedulerManager._get_sorted_hosts",
    "nova.scheduler.manager:SchedulerManager.placement_client.fget",
    "nova.scheduler.manager:SchedulerManager.pre_start_hook",
    "nova.scheduler.manager:SchedulerManager.select_destinations",
    "nova.virt.hardware:_numa_cells_support_network_metadata",
)

import oslo_messaging as messaging
from nova import exception
from nova.compute import api as compute_api
from nova.db.api import api as api_db
from nova.db.api import models as api_models
from nova.db.main import api as db
from nova.db.main import models
from nova.limit import placement as unified_limits
from nova.scheduler import manager
from nova.scheduler.client import report
from nova.virt import hardware

compute_nodes = models.ComputeNode.__table__
services = models.Service.__table__
instances = models.Instance.__table__
tags = models.Tag.__table__
pci_devices = models.PciDevice.__table__
instance_extra = models.InstanceExtra.__table__
migrations = models.Migration.__table__
flavors = api_models.Flavors.__table__
extra_specs = api_models.FlavorExtraSpecs.__table__

CANDIDATES_VERSION = report.SAME_SUBTREE_VERSION

validate_flavor_image = compute_api.API._validate_flavor_image_nostatus
cells_reach_networks = hardware._numa_cells_support_network_metadata
limit_enforcer = unified_limits._get_enforcer

_Manager = manager.SchedulerManager
_select_destinations = _Manager.select_destinations


def cell_session(cell_context: Any) -> contextlib.AbstractContextManager[Any]:
    return db.get_context_manager(cell_context).reader.using(cell_context)


def api_session(context: Any) -> contextlib.AbstractContextManager[Any]:
    # A copy, since a context keeps the transaction that it is in.
    return api_db.context_manager.reader.using(context.elevated())


def placement_adapter() -> Any:
    """What Nova's Placement client sends with. It takes headers and a time-out."""
    return report.report_client_singleton()._client


def reported_servers(host_manager: Any, host: str) -> dict[str, Any] | None:
    """A worker's own record of a host's servers, if Nova would use it.

    This is the first half of ``HostManager._get_instance_info``.
    """
    record = host_manager._instance_info.get(host)
    return record["instances"] if record and record.get("updated") else None


class Overrides(Protocol):
    """Stands between one request and the parts of Nova's scheduler that it uses."""

    #: In place of Nova's Placement client.
    placement: Any

    def host_states(
        self, nodes: Container[str], stock: Callable[[], Iterable[Any]]
    ) -> Iterable[Any]: ...

    def sort(
        self, hosts: Iterable[Any], stock: Callable[[list[Any]], list[Any]]
    ) -> list[Any]: ...


class _Overridden(manager.SchedulerManager):
    """Nova's manager for one request, so that requests share no state of ours."""

    def __init__(self, real: Any, overrides: Overrides) -> None:
        self.__dict__.update(vars(real))
        self._overrides = overrides

    @property
    def placement_client(self) -> Any:
        return self._overrides.placement

    def _get_all_host_states(self, context: Any, spec: Any, found: Any) -> Any:
        stock = super()._get_all_host_states
        return self._overrides.host_states(found, lambda: stock(context, spec, found))

    def _get_sorted_hosts(self, spec: Any, hosts: Any, index: int) -> list[Any]:
        stock = super()._get_sorted_hosts
        return self._overrides.sort(hosts, lambda kept: stock(spec, kept, index))


#: Runs Nova's own scheduling of a request with a spec, steered or not.
Schedule = Callable[[Any, Overrides | None], Any]


class Attachment(Protocol):
    """What is added to one scheduler worker's manager."""

    endpoint: Any

    def select_destinations(
        self, context: Any, spec: Any, servers: list[str], schedule: Schedule
    ) -> Any: ...


def attach(start: Callable[[Any], Attachment]) -> None:
    """Patch the manager's class. Its instances, and the fork, come later."""
    pre_start_hook = _Manager.pre_start_hook

    def start_worker(self: Any, *args: Any, **kwargs: Any) -> None:
        pre_start_hook(self, *args, **kwargs)
        if "placeable" not in vars(self):
            self.placeable = start(self)
            self.additional_endpoints.append(self.placeable.endpoint)

    @messaging.expected_exceptions(exception.NoValidHost)
    def select_destinations(self: Any, context: Any, **request: Any) -> Any:
        def schedule(spec: Any, overrides: Overrides | None) -> Any:
            runner = _Overridden(self, overrides) if overrides else self
            try:
                return _select_destinations(
                    runner, context, **request | {"spec_obj": spec}
                )
            except messaging.ExpectedException as wrapped:
                raise wrapped.exc_info[1] from None

        spec, servers = request.get("spec_obj"), request.get("instance_uuids")
        if not (spec and servers and request.get("return_objects")):
            # No supported conductor calls in this way.
            return _select_destinations(self, context, **request)
        return self.placeable.select_destinations(context, spec, servers, schedule)

    _Manager.pre_start_hook = start_worker
    _Manager.select_destinations = select_destinations
