"""Turns a member that has nowhere to go into a refusal."""

import collections
from collections.abc import Iterator, Sequence

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.refusal import (
    LOAD_STAGES,
    ROOM_STAGES,
    Cause,
    Drop,
    Dropped,
    Refusal,
    Stage,
)
from placeable_plugin.core.walk.prepared import PreparedShape
from placeable_plugin.core.walk.walk import Walk

_EXAMPLES = 3


def explain(walk: Walk, unplaced: Sequence[PreparedShape], *, detail: bool) -> Refusal:
    """Say why the first of the unplaced members does not fit.

    Filters are the cost here, so each question stops at the first node that
    settles it.

    :param detail: also count the nodes that each stage dropped
    """
    prepared = unplaced[0]
    if prepared.ruled_out or not (walk.hosts.names or prepared.holds_only):
        drop = prepared.ruled_out or Drop(Stage.pre_schedule, "nodes")
        return Refusal(drop.stage, drop.check, False, "constraint")
    offered = walk.chooser.holds(prepared)
    hold_id = offered[0].hold.id if offered else None
    on_holds = {
        hold.node: _drop(
            walk, prepared, hold.node, walk.judge(prepared, hold.node, hold)
        )
        for hold in (offer.hold for offer in offered)
    }
    if prepared.holds_only and not offered:
        return Refusal(Stage.sufficient_idle_cpu, "hold", True, "saturation")

    nodes = _Rejections(walk, prepared, on_holds)
    drop = nodes.last_drop()
    if drop.stage is Stage.affinity_constraints:
        drop = nodes.room_drop_that_passes_affinity() or drop
    cause: Cause = "saturation" if drop.stage in LOAD_STAGES else "constraint"
    transient = drop.stage in LOAD_STAGES
    if drop.stage in ROOM_STAGES:
        transient = any(map(nodes.takes_it_when_empty, nodes.ceilings))
        in_sum = nodes.have_in_sum(_still_needed(walk, unplaced))
        cause = "fragmentation" if in_sum else "saturation"
    dropped = nodes.tally() if detail else {}
    return Refusal(
        drop.stage, drop.check, transient, cause, hold_id=hold_id, dropped=dropped
    )


def _drop(walk: Walk, prepared: PreparedShape, node: str, verdict: object) -> Drop:
    return verdict if isinstance(verdict, Drop) else walk.unlisted(prepared, node)


def _still_needed(walk: Walk, unplaced: Sequence[PreparedShape]) -> dict[str, int]:
    """The new room that the members left need on the refused member's nodes."""
    refused = unplaced[0].shape
    needed = collections.Counter(refused.size)
    for prepared in unplaced[1:]:
        same_nodes = (prepared.shape.zone, prepared.shape.flavor.extra_specs) == (
            refused.zone,
            refused.flavor.extra_specs,
        )
        if same_nodes and (prepared is unplaced[0] or not walk.chooser.holds(prepared)):
            needed.update(prepared.shape.size)
    return {name: needed[name] for name in refused.size}


class _Rejections:
    """Questions about every node that a refused member could have gone to."""

    def __init__(
        self, walk: Walk, prepared: PreparedShape, on_holds: dict[str, Drop]
    ) -> None:
        self._walk = walk
        self._ask = prepared
        self._known = dict(on_holds)
        #: For each node, the latest stage that it can reach, latest first.
        ceilings = {node: drop.stage for node, drop in on_holds.items()}
        roomy = set(walk.roomy(prepared))
        for node in () if prepared.holds_only else walk.hosts.names:
            if node not in ceilings:
                drop = (
                    walk.chooser.rule_against(prepared, node)
                    if node in roomy
                    else walk.shortage(prepared, node)
                )
                ceilings[node] = drop.stage if drop else Stage.capacity_guard
        self.ceilings = dict(sorted(ceilings.items(), key=lambda item: -item[1]))

    def drop(self, node: str) -> Drop:
        if node not in self._known:
            walk, prepared = self._walk, self._ask
            self._known[node] = _drop(
                walk, prepared, node, walk.verdict(prepared, node)
            )
        return self._known[node]

    def last_drop(self) -> Drop:
        """The drop that empties the list."""
        last = None
        for node, ceiling in self.ceilings.items():
            if last and last.stage >= ceiling:
                break
            if not last or self.drop(node).stage > last.stage:
                last = self.drop(node)
        assert last is not None
        return last

    def room_drop_that_passes_affinity(self) -> Drop | None:
        walk, prepared = self._walk, self._ask
        return max(
            (
                self.drop(node)
                for node in self._possibly_eligible()
                if not walk.chooser.rule_against(prepared, node)
                and not walk.hosts.drop(prepared, node, Stage.affinity_constraints)
                and self.drop(node).stage in ROOM_STAGES
                and self.takes_it_when_empty(node)
            ),
            default=None,
        )

    def takes_it_when_empty(self, node: str) -> bool:
        walk, prepared = self._walk, self._ask
        return (
            self.ceilings[node] > Stage.cpu_max_per_instance
            and not prepared.query.drop(walk.room, node, empty=True)
            and self.drop(node).stage > Stage.is_hypervisor
            and not walk.hosts.drop(
                prepared, node, Stage.sufficient_idle_cpu, empty=True
            )
        )

    def have_in_sum(self, needed: dict[str, int]) -> bool:
        """Whether the eligible nodes' room adds up to this much."""
        room = self._walk.room

        def adds_up(nodes: Iterator[str]) -> bool:
            found: collections.Counter[str] = collections.Counter()
            counted = set()
            for node in nodes:
                for provider in room.providers.serving(node):
                    if provider.uuid not in counted:
                        counted.add(provider.uuid)
                        for name in needed.keys() & provider.inventories.keys():
                            found[name] += max(0, room.free(provider.uuid, name))
                if not resources.uncovered(needed, by=found):
                    return True
            return False

        return adds_up(self._possibly_eligible()) and adds_up(
            node
            for node in self._possibly_eligible()
            if self.drop(node).stage > Stage.is_hypervisor
        )

    def tally(self) -> dict[str, Dropped]:
        hosts = collections.defaultdict(list)
        for node, host in self._walk.hosts.names.items():
            if node in self.ceilings:
                hosts[self.drop(node).stage].append(host)
        return {
            stage.name: Dropped(len(hosts[stage]), hosts[stage][:_EXAMPLES])
            for stage in sorted(hosts)
        }

    def _possibly_eligible(self) -> Iterator[str]:
        return (n for n, stage in self.ceilings.items() if stage > Stage.is_hypervisor)
