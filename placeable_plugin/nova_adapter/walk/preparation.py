"""Looks up what it takes to place a shape, with Nova's own request filters."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from nova import exception, objects
from nova.scheduler import request_filter
from nova.scheduler import utils as scheduler_utils
from oslo_log import log as logging

from placeable_plugin.conf import CONF
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.walk.prepared import Group, PreparedShape
from placeable_plugin.core.walk.query import Candidate, PlacementQuery
from placeable_plugin.nova_adapter import candidates, cells, specs, stand_ins
from placeable_plugin.nova_adapter.hosts.nodes import Node
from placeable_plugin.nova_adapter.hosts.view import HostView

LOG = logging.getLogger(__name__)

_OWNER = "OWNER_NOVA"
_STAND_IN_FORMAT = f"COMPUTE_IMAGE_TYPE_{stand_ins.DISK_FORMAT.upper()}"
_HARD = {
    "affinity": "ServerGroupAffinityFilter",
    "anti-affinity": "ServerGroupAntiAffinityFilter",
}
_WEIGHERS = "nova.scheduler.weights.affinity"
_SOFT = {
    "soft-affinity": f"{_WEIGHERS}.ServerGroupSoftAffinityWeigher",
    "soft-anti-affinity": f"{_WEIGHERS}.ServerGroupSoftAntiAffinityWeigher",
}


@dataclasses.dataclass(eq=False)
class NovaShape(PreparedShape):
    """A prepared shape, with the Nova objects that the filters and weighers read."""

    spec: Any = None
    #: The server group as Nova has it, before any walk adds members.
    nova_group: Any = None

    @property
    def forced(self) -> bool:
        """Whether Nova would skip every filter."""
        return bool(self.spec.force_hosts or self.spec.force_nodes)

    def sent_elsewhere(self, node: Node) -> str | None:
        """What keeps Nova from offering a node to its filters at all.

        It copies the first half of ``HostManager.get_filtered_hosts``.
        """
        spec, host = self.spec, node.host.lower()
        if spec.ignore_hosts and host in map(str.lower, spec.ignore_hosts):
            return "exclude_hosts"
        cell = self.shape.cell
        allowed = cell == node.cell if cell else not node.in_disabled_cell
        if spec.force_hosts:
            allowed &= host in map(str.lower, spec.force_hosts)
        if spec.force_nodes:
            allowed &= node.name in spec.force_nodes
        if (destination := spec.requested_destination) and "host" in destination:
            allowed &= destination.host == node.host
            allowed &= "node" not in destination or destination.node in (
                None,
                node.name,
            )
        return None if allowed else "requested_destination"


def is_apart(group: Any) -> bool:
    return bool(group) and group.policy.endswith("anti-affinity")


class Preparer:
    """Prepares shapes on one view of the hosts. Equal shapes share their look-ups."""

    def __init__(self, view: HostView, *, with_candidates: bool = True) -> None:
        """:param with_candidates: false if only the shapes' constraints matter"""
        self._view, self._with_candidates = view, with_candidates
        self._groups: dict[str | None, Any] = {None: None}
        self._alike: dict[str, NovaShape] = {}
        self._owned = False

    def of(self, shape: Shape) -> PreparedShape:
        shape = specs.with_needs(self._view.context, shape)
        key = repr(
            dataclasses.replace(shape, count=1, declared={}, servers=(), drains=None)
        )
        if key not in self._alike:
            self._alike[key] = self._look_up(shape)
        return dataclasses.replace(self._alike[key], shape=shape, spread_key=object())

    def if_valid(self, shape: Shape) -> PreparedShape | None:
        """None for a shape whose creates Nova would refuse."""
        try:
            return self.of(shape)
        except (exception.Invalid, exception.Forbidden) as exc:
            LOG.debug("Nova would refuse flavor %r: %s", shape.flavor.id, exc)
            return None

    def _look_up(self, shape: Shape) -> NovaShape:
        context = self._view.context
        if shape.group not in self._groups:
            self._groups[shape.group] = _group(context, shape.group)
        spec = specs.build(context, shape, self._groups[shape.group])
        if self._owned and not spec.pci_requests.requests:
            # Nova's filter then skips asking every cell for its version again.
            spec.root_required.add(_OWNER)
        prepared = for_spec(
            self._view, shape, spec, with_candidates=self._with_candidates
        )
        self._owned = _OWNER in spec.root_required
        return prepared


def for_spec(
    view: HostView, shape: Shape, spec: Any, *, with_candidates: bool = True
) -> NovaShape:
    """:param spec: one that nothing else uses, for the request filters change it"""
    context, group = view.context, spec.instance_group
    if group and "hosts" not in group:
        members = cells.servers(context, group.members)[0] if group.members else {}
        group.hosts = list(
            {m.host for m in members.values() if m.host and not m.deleted}
        )

    def query(*, pinning: bool) -> Any:
        return scheduler_utils.resources_from_request_spec(
            context, spec, view.host_manager, enable_pinning_translate=pinning
        )

    try:
        request_filter.process_reqspec(context, spec)
        if not shape.image:  # Its servers may come with an image of any format.
            spec.root_required.discard(_STAND_IN_FORMAT)
        request = query(pinning=True)
    except (exception.RequestFilterFailed, exception.NoValidHost):
        return NovaShape(
            shape,
            PlacementQuery(""),
            {},
            ruled_out=Drop(Stage.is_hypervisor, "request_filter"),
            spec=spec,
        )

    text = request.to_querystring()
    found: Mapping[str, list[Candidate]] = {}
    if with_candidates:
        found = candidates.find(context, text, view.providers, view.nodes)
    falls_back = with_candidates and not CONF.workarounds.disable_fallback_pcpu_query
    if request.cpu_pinning_requested and falls_back and (old := _pin_to_vcpus(view)):
        unpinned = query(pinning=False).to_querystring()
        found = {**found, **candidates.find(context, unpinned, view.providers, old)}
    return NovaShape(
        shape,
        PlacementQuery(text),
        found,
        group=_hard_policy(group),
        ruled_out=_unsupported(group),
        apart=is_apart(group),
        spec=spec,
        nova_group=group,
    )


def _pin_to_vcpus(view: HostView) -> list[str]:
    """The nodes that can pin CPUs but report them as VCPU, which Nova falls back on.

    The fallback is the second query in ``SchedulerManager.select_destinations``.
    """
    return [
        node
        for node, state in view.states.items()
        if resources.PCPU not in view.providers.by_uuid[node].inventories
        and state.numa_topology
        and any(cell.pcpuset for cell in state.numa_topology.cells)
    ]


def _group(context: Any, uuid: str | None) -> Any:
    try:
        return objects.InstanceGroup.get_by_uuid(context, uuid)
    except exception.InstanceGroupNotFound:
        return None  # It was deleted after the booking, and binds no server now.


def _hard_policy(group: Any) -> Group | None:
    if not group or group.policy not in _HARD:
        return None
    per_host = (group.rules or {}).get("max_server_per_host", 1)
    return Group(group.uuid, group.policy == "affinity", int(per_host))


def _unsupported(group: Any) -> Drop | None:
    """Nova's conductor fails a create whose group policy nothing enforces.

    The test copies the one in ``scheduler.utils._get_group_details``.
    """
    policy = group.policy if group else None
    if (policy in _HARD and not scheduler_utils.validate_filter(_HARD[policy])) or (
        policy in _SOFT and not scheduler_utils.validate_weigher(_SOFT[policy])
    ):
        return Drop(Stage.affinity_constraints, f"{policy} support")
    return None
