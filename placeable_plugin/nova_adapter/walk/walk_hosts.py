"""One walk's copies of the hosts, under the operator's filters and weighers."""

import collections
import copy
import functools
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

from placeable_plugin.nova_adapter import specs, stand_ins
from placeable_plugin.core.walk import ranking, walk
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.walk.query import Candidate
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.nova_adapter import candidates as allocation_candidates
from placeable_plugin.nova_adapter.hosts import residents
from placeable_plugin.nova_adapter.walk.preparation import Ask
from placeable_plugin.nova_adapter.walk.empty_hosts import Emptiness
from placeable_plugin.nova_adapter.hosts.view import Snapshot
from placeable_plugin.nova_adapter.walk.filter_stages import Filters
from placeable_plugin.nova_adapter.walk.weighing import Weighing


class Hosts:
    def __init__(
        self, snapshot: Snapshot, asks: list[Ask], room: Room, *, building: bool
    ) -> None:
        """:param building: whether the members are about to load their hosts' disks"""
        snapshot.give_way()
        self._snapshot = snapshot
        self._count_holds = not room.ignore_holds
        self._building = building
        nodes = snapshot.nodes
        self.names: Mapping[str, str] = {
            node: nodes[node].host for node in snapshot.states
        }
        self._states: dict[str, Any] = {}
        self._added: residents.Added = collections.defaultdict(dict)
        originals = {
            ask.nova_group.uuid: ask.nova_group for ask in asks if ask.nova_group
        }
        self._groups = {id_: group.obj_clone() for id_, group in originals.items()}
        self._filters = Filters(snapshot.host_manager.enabled_filters)
        self._weighing = Weighing(snapshot, self._state, count_holds=self._count_holds)
        self._emptiness = Emptiness(snapshot, self._filters)
        self._filtered: tuple[walk.Ask | None, set[str]] = None, set()
        #: Set to run Nova's own handlers on every host for every member.
        self.exhaustive = bool(self._filters.whole_list) or self._weighing.whole_list

    def sift(
        self, ask: walk.Ask, node: str, candidates: list[Candidate], hold: Hold | None
    ) -> Candidate | Drop:
        state = self._offered(node, candidates)
        if hold:
            state = copy.copy(state)
            residents.discount(state, hold)
        drop = self._drop(cast(Ask, ask), state, None)
        return drop or allocation_candidates.from_request(
            state.allocation_candidates[0]
        )

    def drop(
        self, ask: walk.Ask, node: str, stage: Stage, *, empty: bool = False
    ) -> Drop | None:
        ask = cast(Ask, ask)
        state = self._even_if_full(ask, node)
        if empty:
            return self._emptiness.drop(state, self._spec(ask))
        return self._drop(ask, state, stage)

    def lacks_devices(self, ask: walk.Ask, node: str) -> Drop | None:
        ask = cast(Ask, ask)
        requests = ask.spec.pci_requests.requests if ask.spec.pci_requests else []
        if not requests or ask.spec.requested_resources or ask.forced:
            return None
        state = self._even_if_full(ask, node)
        spec = self._spec(ask).obj_clone()
        spec.numa_topology = None  # No cell fits on a node that lacks memory.
        return self._filters.drop(state, spec, Stage.sufficient_idle_cpu)

    def when_empty(
        self, ask: walk.Ask, node: str, most: int
    ) -> list[walk.Uncounted] | None:
        ask = cast(Ask, ask)
        if ask.sent_elsewhere(self._snapshot.nodes[node]):
            return None
        if ask.forced:
            return []
        state, spec = self._even_if_full(ask, node), self._spec(ask)
        # What a filter of the whole list says of one host alone proves nothing.
        if self._filters.drop(state, spec, Stage.is_hypervisor, whole_list=False):
            return None
        if self._emptiness.drop(state, spec):
            return None
        return self._emptiness.limits(state, spec, most)

    def order(
        self,
        ask: walk.Ask,
        nodes: list[str],
        preference: list[int] | None,
        passes: Callable[[str], bool],
    ) -> Iterator[str]:
        self._snapshot.give_way()
        ask = cast(Ask, ask)
        scores = dict(zip(nodes, preference, strict=True)) if preference else {}
        if self.exhaustive:
            ordered = self._order_as_nova_does(ask, list(filter(passes, nodes)))
            return iter(sorted(ordered, key=lambda node: -scores.get(node, 0)))
        if self._weighing.filter_first:
            if self._filtered[0] is not ask:
                self._filtered = ask, set(filter(passes, nodes))
            nodes = [node for node in nodes if node in self._filtered[1]]
            preference = [scores[node] for node in nodes] if scores else None
        self._spec(ask)
        return ranking.rank(nodes, self._weighing.weigh(ask, nodes), preference, passes)

    def charge(self, ask: walk.Ask, spot: walk.Spot) -> None:
        ask = cast(Ask, ask)
        state, spec = self._state(spot.node), self._spec(ask)
        if (
            spec.numa_topology
            or spec.requested_resources
            or (spec.pci_requests and spec.pci_requests.requests)
        ):
            # Consuming pins the spec, and needs the limits that the filters set.
            self._drop(
                ask,
                self._offered(spot.node, [spot.candidate]),
                Stage.sufficient_idle_cpu,
            )
            self._snapshot.detach(state)
            spec = spec.obj_clone()
            for group in spec.requested_resources or ():
                group.provider_uuids = spot.candidate.mappings[group.requester_id]
        state.consume_from_request(spec)
        if ask.shape.boot_from_volume:
            # The compute service takes back what Nova's scheduler has just charged.
            residents.count(state, {resources.DISK_GB: -ask.shape.flavor.root})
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
        self._join(ask.shape, spot.node)
        self._weighing.forget(spot.node, ask)

    def expect(self, shape: Shape, node: str) -> None:
        if shape.group in self._groups and node in self.names:
            self._join(shape, node)

    def release(self, hold: Hold) -> None:
        if hold.node in self.names and self._count_holds:
            residents.discount(self._state(hold.node), hold)
            self._weighing.forget(hold.node)

    def members(self, group: walk.Group) -> Mapping[str, int]:
        members = set(self._groups[group.id].members)
        return {
            host: count
            for node, host in self.names.items()
            if (count := len(members.intersection(self._state(node).instances)))
        }

    def _state(self, node: str) -> Any:
        if node not in self._states:
            state = self._states[node] = self._snapshot.copy_of(node, self._added)
            if self._count_holds:
                residents.count_holds(state, self._snapshot.providers.by_uuid[node])
        return self._states[node]

    def _offered(self, node: str, candidates: list[Candidate]) -> Any:
        state = self._state(node)
        self._snapshot.complete_state(state)
        state.allocation_candidates = list(
            map(allocation_candidates.to_request, candidates)
        )
        return state

    def _even_if_full(self, ask: Ask, node: str) -> Any:
        """Filters that look at candidates drop any host that has none."""
        groups = [
            "",
            *(group.requester_id for group in ask.spec.requested_resources or ()),
        ]
        stand_in = Candidate(
            {node: dict(ask.demand.size)}, {group: [node] for group in groups}
        )
        return self._offered(node, ask.candidates.get(node) or [stand_in])

    def _spec(self, ask: Ask) -> Any:
        """The ask's spec, with this walk's copy of its group."""
        if ask.nova_group:
            ask.spec.instance_group = self._groups[ask.nova_group.uuid]
        return ask.spec

    def _drop(self, ask: Ask, state: Any, stage: Stage | None) -> Drop | None:
        check = ask.sent_elsewhere(self._snapshot.nodes[state.uuid])
        if check and stage in (None, Stage.is_hypervisor):
            return Drop(Stage.is_hypervisor, check)
        return None if ask.forced else self._filters.drop(state, self._spec(ask), stage)

    def _join(self, shape: Shape, node: str) -> None:
        member, host = str(uuid.uuid4()), self.names[node]
        self._added[host][member] = functools.partial(self._server, member, shape, node)
        if group := self._groups.get(shape.group):
            group.members.append(member)
            group.hosts.append(host)

    def _server(self, member: str, shape: Shape, node: str) -> Any:
        spec = specs.build(self._snapshot.context, shape)
        return stand_ins.server(member, spec, shape.tags, self._snapshot.states[node])

    def _order_as_nova_does(self, ask: Ask, nodes: list[str]) -> list[str]:
        states, spec = [self._state(node) for node in nodes], self._spec(ask)
        for one in () if ask.forced else self._filters.whole_list:
            states = list(one.filter_all(states, spec) or ()) if states else []
        weighed = self._snapshot.host_manager.get_weighed_hosts(states, spec)
        return [host.obj.uuid for host in weighed]
