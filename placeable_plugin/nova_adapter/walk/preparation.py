"""Looks up what it takes to place a shape, with Nova's own request filters."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from nova import exception, objects
from nova.scheduler import request_filter
from nova.scheduler import utils as scheduler_utils

from placeable_plugin.nova_adapter import cells, specs, stand_ins
from placeable_plugin.conf import CONF
from placeable_plugin.core.walk import best_fit, walk
from placeable_plugin.core.model import resources
from placeable_plugin.core.walk.query import Demand
from placeable_plugin.core.model.hints import Choice
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.nova_adapter import candidates
from placeable_plugin.nova_adapter.hosts.host_cache import Node
from placeable_plugin.nova_adapter.hosts.view import Snapshot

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
class Ask(walk.Ask):
    spec: Any = None
    #: The server group as Nova has it, before any walk adds members.
    nova_group: Any = None

    @property
    def forced(self) -> bool:
        """Whether Nova would skip every filter."""
        return bool(self.spec.force_hosts or self.spec.force_nodes)

    def sent_elsewhere(self, node: Node) -> str | None:
        """What keeps Nova from offering a node to its filters at all."""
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
        return None if allowed else "requested_destination"

    def with_holds(self, snapshot: Snapshot, choice: Choice) -> "Ask":
        """The same ask, for a server that takes holds as a create would."""
        claims = (c for c in snapshot.claims if c.project_id == self.shape.project_id)
        offers = best_fit.offers(
            claims, self.shape, choice, apart=is_apart(self.nova_group)
        )
        return dataclasses.replace(self, offers=offers, holds_only=choice.named)


def is_apart(group: Any) -> bool:
    return bool(group) and group.policy.endswith("anti-affinity")


class Asks:
    """Makes asks on one snapshot. Shapes that are alike share their look-ups."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._groups: dict[str | None, Any] = {None: None}
        self._alike: dict[str, Ask] = {}
        self._owned = False

    def of(self, shape: Shape) -> Ask:
        key = repr(
            dataclasses.replace(shape, count=1, declared={}, servers=(), drains=None)
        )
        if key not in self._alike:
            self._alike[key] = self._look_up(shape)
        return dataclasses.replace(self._alike[key], shape=shape, spread_key=object())

    def _look_up(self, shape: Shape) -> Ask:
        context = self._snapshot.context
        if shape.group not in self._groups:
            self._groups[shape.group] = _group(context, shape.group)
        spec = specs.build(context, shape, self._groups[shape.group])
        if self._owned and not spec.pci_requests.requests:
            # Nova's filter then skips asking every cell for its version again.
            spec.root_required.add(_OWNER)
        ask = for_spec(self._snapshot, shape, spec)
        self._owned = _OWNER in spec.root_required
        return ask


def for_shapes(snapshot: Snapshot, shapes: Iterable[Shape]) -> list[Ask]:
    return list(map(Asks(snapshot).of, shapes))


def for_spec(snapshot: Snapshot, shape: Shape, spec: Any) -> Ask:
    """:param spec: one that nothing else uses, for the request filters change it"""
    context, group = snapshot.context, spec.instance_group
    if group and "hosts" not in group:
        members = cells.servers(context, group.members)[0] if group.members else {}
        group.hosts = list(
            {m.host for m in members.values() if m.host and not m.deleted}
        )

    def query(*, pinning: bool) -> Any:
        return scheduler_utils.resources_from_request_spec(
            context, spec, snapshot.host_manager, enable_pinning_translate=pinning
        )

    try:
        request_filter.process_reqspec(context, spec)
        if not shape.image:  # Its servers may come with an image of any format.
            spec.root_required.discard(_STAND_IN_FORMAT)
        request = query(pinning=True)
    except (exception.RequestFilterFailed, exception.NoValidHost):
        return Ask(
            shape,
            Demand(""),
            {},
            ruled_out=Drop(Stage.is_hypervisor, "request_filter"),
            spec=spec,
        )

    text = request.to_querystring()
    found = candidates.find(context, text, snapshot.providers, snapshot.nodes)
    falls_back = not CONF.workarounds.disable_fallback_pcpu_query
    if (
        request.cpu_pinning_requested
        and falls_back
        and (old := _pin_to_vcpus(snapshot))
    ):
        unpinned = query(pinning=False).to_querystring()
        found = {**found, **candidates.find(context, unpinned, snapshot.providers, old)}
    return Ask(
        shape,
        Demand(text),
        found,
        group=_hard_policy(group),
        ruled_out=_unsupported(group),
        spec=spec,
        nova_group=group,
    )


def _pin_to_vcpus(snapshot: Snapshot) -> list[str]:
    """The nodes that can pin CPUs but report them as VCPU, which Nova falls back on."""
    return [
        node
        for node, state in snapshot.states.items()
        if resources.PCPU not in snapshot.providers.by_uuid[node].inventories
        and state.numa_topology
        and any(cell.pcpuset for cell in state.numa_topology.cells)
    ]


def _group(context: Any, uuid: str | None) -> Any:
    try:
        return objects.InstanceGroup.get_by_uuid(context, uuid)
    except exception.InstanceGroupNotFound:
        return None  # It was deleted after the booking, and binds no server now.


def _hard_policy(group: Any) -> walk.Group | None:
    if not group or group.policy not in _HARD:
        return None
    per_host = (group.rules or {}).get("max_server_per_host", 1)
    return walk.Group(group.uuid, group.policy == "affinity", int(per_host))


def _unsupported(group: Any) -> Drop | None:
    """Nova's conductor fails a create whose group policy nothing enforces."""
    policy = group.policy if group else None
    if (policy in _HARD and not scheduler_utils.validate_filter(_HARD[policy])) or (
        policy in _SOFT and not scheduler_utils.validate_weigher(_SOFT[policy])
    ):
        return Drop(Stage.affinity_constraints, f"{policy} support")
    return None
