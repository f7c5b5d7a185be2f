"""One walk's copies of the hosts, under the operator's filters and weighers."""

import collections
import copy
import functools
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, cast

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.walk import ranking
from placeable_plugin.core.walk.hosts import Uncounted
from placeable_plugin.core.walk.prepared import Group, PreparedShape, Spot
from placeable_plugin.core.walk.query import Candidate
from placeable_plugin.nova_adapter import candidates as allocation_candidates
from placeable_plugin.nova_adapter import specs, stand_ins
from placeable_plugin.nova_adapter.hosts import residents
from placeable_plugin.nova_adapter.hosts.view import HostView
from placeable_plugin.nova_adapter.walk.empty_hosts import EmptyHosts
from placeable_plugin.nova_adapter.walk.filter_stages import StagedFilters
from placeable_plugin.nova_adapter.walk.preparation import NovaShape
from placeable_plugin.nova_adapter.walk.weighing import Weighing


class WalkHosts:
    """The `Hosts` of a real cloud."""

    def __init__(
        self,
        view: HostView,
        shapes: Iterable[PreparedShape],
        room: Room,
        *,
        building: bool,
    ) -> None:
        """:param building: whether the members are about to load their hosts' disks"""
        view.give_way()
        self._view = view
        self._count_holds = not room.ignore_holds
        self._building = building
        nodes = view.nodes
        self.names: Mapping[str, str] = {node: nodes[node].host for node in view.states}
        self._states: dict[str, Any] = {}
        self._added: residents.Added = collections.defaultdict(dict)
        groups = filter(None, (cast(NovaShape, one).nova_group for one in shapes))
        originals = {group.uuid: group for group in groups}
        self._groups = {id_: group.obj_clone() for id_, group in originals.items()}
        self._filters = StagedFilters(view.host_manager.enabled_filters)
        self._weighing = Weighing(view, self._state, count_holds=self._count_holds)
        self._empty = EmptyHosts(view, self._filters)
        self._filtered: tuple[PreparedShape | None, set[str]] = None, set()
        #: Set to run Nova's own handlers on every host for every member.
        self.exhaustive = bool(self._filters.whole_list) or self._weighing.whole_list

    def sift(
        self,
        prepared: PreparedShape,
        node: str,
        candidates: list[Candidate],
        hold: Hold | None,
    ) -> Candidate | Drop:
        state = self._offered(node, candidates)
        if hold:
            state = copy.copy(state)
            residents.discount(state, hold)
        drop = self._drop(cast(NovaShape, prepared), state, None)
        return drop or allocation_candidates.from_request(
            state.allocation_candidates[0]
        )

    def drop(
        self,
        prepared: PreparedShape,
        node: str,
        stage: Stage,
        *,
        empty: bool = False,
        whole_list: bool = True,
    ) -> Drop | None:
        prepared = cast(NovaShape, prepared)
        state = self._even_if_full(prepared, node)
        if empty:
            return self._empty.drop(state, self._spec(prepared))
        return self._drop(prepared, state, stage, whole_list=whole_list)

    def lacks_devices(self, prepared: PreparedShape, node: str) -> Drop | None:
        prepared = cast(NovaShape, prepared)
        requests = (
            prepared.spec.pci_requests.requests if prepared.spec.pci_requests else []
        )
        if not requests or prepared.spec.requested_resources or prepared.forced:
            return None
        state = self._even_if_full(prepared, node)
        spec = self._spec(prepared).obj_clone()
        spec.numa_topology = None  # No cell fits on a node that lacks memory.
        return self._filters.drop(state, spec, Stage.sufficient_idle_cpu)

    def when_empty(
        self, prepared: PreparedShape, node: str, most: int
    ) -> list[Uncounted] | None:
        prepared = cast(NovaShape, prepared)
        if prepared.sent_elsewhere(self._view.nodes[node]):
            return None
        if prepared.forced:
            return []
        state, spec = self._even_if_full(prepared, node), self._spec(prepared)
        # What a filter of the whole list says of one host alone proves nothing.
        if self._filters.drop(state, spec, Stage.is_hypervisor, whole_list=False):
            return None
        if self._empty.drop(state, spec):
            return None
        return self._empty.limits(state, spec, most)

    def order(
        self,
        prepared: PreparedShape,
        nodes: list[str],
        preference: list[int] | None,
        passes: Callable[[str], bool],
    ) -> Iterator[str]:
        self._view.give_way()
        prepared = cast(NovaShape, prepared)
        scores = dict(zip(nodes, preference, strict=True)) if preference else {}
        if self.exhaustive:
            ordered = self._order_as_nova_does(prepared, list(filter(passes, nodes)))
            return iter(sorted(ordered, key=lambda node: -scores.get(node, 0)))
        if self._weighing.filter_first:
            if self._filtered[0] is not prepared:
                self._filtered = prepared, set(filter(passes, nodes))
            nodes = [node for node in nodes if node in self._filtered[1]]
            preference = [scores[node] for node in nodes] if scores else None
        self._spec(prepared)
        return ranking.rank(
            nodes, self._weighing.weigh(prepared, nodes), preference, passes
        )

    def charge(self, prepared: PreparedShape, spot: Spot) -> None:
        prepared = cast(NovaShape, prepared)
        state, spec = self._state(spot.node), self._spec(prepared)
        if (
            spec.numa_topology
            or spec.requested_resources
            or (spec.pci_requests and spec.pci_requests.requests)
        ):
            # Consuming pins the spec, and needs the limits that the filters set.
            self._drop(
                prepared,
                self._offered(spot.node, [spot.candidate]),
                Stage.sufficient_idle_cpu,
            )
            self._view.detach(state)
            spec = spec.obj_clone()
            for group in spec.requested_resources or ():
                group.provider_uuids = spot.candidate.mappings[group.requester_id]
        state.consume_from_request(spec)
        if prepared.shape.boot_from_volume:
            # The compute service takes back what Nova's scheduler has just charged.
            residents.count(state, {resources.DISK_GB: -prepared.shape.flavor.root})
        if not self._building:
            state.num_io_ops -= 1
        if spot.hold:
            residents.discount(state, spot.hold)
            residents.count(
                state,
                resources.less(spot.hold.held, spot.candidate.amounts).get(
                    spot.node, {}
                ),
            )
        self._join(prepared.shape, spot.node)
        self._weighing.forget(spot.node, prepared)

    def expect(self, shape: Shape, node: str) -> None:
        if shape.group in self._groups and node in self.names:
            self._join(shape, node)

    def release(self, hold: Hold) -> None:
        if hold.node in self.names and self._count_holds:
            residents.discount(self._state(hold.node), hold)
            self._weighing.forget(hold.node)

    def members(self, group: Group) -> Mapping[str, int]:
        members = set(self._groups[group.id].members)
        return {
            host: count
            for node, host in self.names.items()
            if (count := len(members.intersection(self._state(node).instances)))
        }

    def _state(self, node: str) -> Any:
        if node not in self._states:
            state = self._states[node] = self._view.copy_of(node, self._added)
            if self._count_holds:
                residents.count_holds(state, self._view.providers.by_uuid[node])
        return self._states[node]

    def _offered(self, node: str, candidates: list[Candidate]) -> Any:
        state = self._state(node)
        self._view.complete_state(state)
        state.allocation_candidates = list(
            map(allocation_candidates.to_request, candidates)
        )
        return state

    def _even_if_full(self, prepared: NovaShape, node: str) -> Any:
        """Filters that look at candidates drop any host that has none."""
        groups = [
            "",
            *(group.requester_id for group in prepared.spec.requested_resources or ()),
        ]
        stand_in = Candidate(
            {node: dict(prepared.query.size)}, {group: [node] for group in groups}
        )
        return self._offered(node, prepared.candidates.get(node) or [stand_in])

    def _spec(self, prepared: NovaShape) -> Any:
        """The shape's spec, with this walk's copy of its group."""
        if prepared.nova_group:
            prepared.spec.instance_group = self._groups[prepared.nova_group.uuid]
        return prepared.spec

    def _drop(
        self,
        prepared: NovaShape,
        state: Any,
        stage: Stage | None,
        *,
        whole_list: bool = True,
    ) -> Drop | None:
        check = prepared.sent_elsewhere(self._view.nodes[state.uuid])
        if check and stage in (None, Stage.is_hypervisor):
            return Drop(Stage.is_hypervisor, check)
        return (
            None
            if prepared.forced
            else self._filters.drop(
                state, self._spec(prepared), stage, whole_list=whole_list
            )
        )

    def _join(self, shape: Shape, node: str) -> None:
        member, host = str(uuid.uuid4()), self.names[node]
        self._added[host][member] = functools.partial(self._server, member, shape, node)
        if group := self._groups.get(shape.group):
            group.members.append(member)
            group.hosts.append(host)

    def _server(self, member: str, shape: Shape, node: str) -> Any:
        spec = specs.build(self._view.context, shape)
        return stand_ins.server(member, spec, shape.tags, self._view.states[node])

    def _order_as_nova_does(self, prepared: NovaShape, nodes: list[str]) -> list[str]:
        states, spec = [self._state(node) for node in nodes], self._spec(prepared)
        for one in () if prepared.forced else self._filters.whole_list:
            states = list(one.filter_all(states, spec) or ()) if states else []
        weighed = self._view.host_manager.get_weighed_hosts(states, spec)
        return [host.obj.uuid for host in weighed]
