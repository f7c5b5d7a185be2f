"""How many more servers of each flavor the cloud would take, in new room.

Members of one shape with no affinity fill every node whatever their order, so no
weigher runs, and a node's share is a division unless a filter must fit each member.
"""

import functools
from collections.abc import Hashable

from placeable_plugin.core.model.refusal import Drop
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol import report_calls as calls
from placeable_plugin.core.walk import headroom
from placeable_plugin.core.walk.prepared import PreparedShape, Spot
from placeable_plugin.core.walk.walk import Walk
from placeable_plugin.nova_adapter.calls import faults
from placeable_plugin.nova_adapter.context import Context
from placeable_plugin.nova_adapter.walk.flavor_filters import FlavorFilters, Taking
from placeable_plugin.nova_adapter.walk.preparation import Preparer
from placeable_plugin.scheduler import health
from placeable_plugin.scheduler.cloud import Cloud, Snapshot
from placeable_plugin.scheduler.walks import Walks


def count(
    cloud: Cloud, context: Context, call: calls.CountHeadroom
) -> list[calls.Headroom | None]:
    snapshot = cloud.snapshot(context, with_floors=True)
    health.rule_out_outage(snapshot)
    counter = _FlavorCounter(snapshot)

    def count_one(shape: Shape) -> calls.Headroom | None:
        with faults.contained(
            context, "scheduler", f"count flavor {shape.flavor.id!r}"
        ):
            return counter.count(shape)
        return None

    return list(map(count_one, call.shapes))


class _FlavorCounter:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._floors = snapshot.floors
        self._preparer = Preparer(snapshot.hosts)
        self._filters = FlavorFilters(snapshot.hosts)
        self._free = headroom.FreeRoom(snapshot.providers, snapshot.hosts.schedulable)
        self._hardware = functools.cache(self._filters.hardware)

    def count(self, shape: Shape) -> calls.Headroom:
        prepared = self._preparer.if_valid(shape)
        if not prepared or prepared.ruled_out:
            return calls.Headroom(0, 0)
        walk = Walks(self._snapshot, [prepared]).for_counting()
        passing = self._filters.passing(prepared)
        nodes = [
            node
            for node in walk.roomy(prepared)
            if node in passing and not walk.chooser.rule_against(prepared, node)
        ]
        fits, size = self._fill(walk, prepared, nodes), prepared.query.size
        eligible = passing & self._free.able(prepared.query)
        pooled = max(fits, self._free.count(eligible, size))
        pooled = headroom.within_floors(pooled, self._floors, shape.project_id, size)
        return calls.Headroom(min(fits, pooled), pooled)

    def _fill(self, walk: Walk, prepared: PreparedShape, nodes: list[str]) -> int:
        fitting, taking = (
            self._filters.per_member(prepared),
            self._filters.taking(prepared),
        )
        fitted: dict[Hashable, int] = {}
        total = 0
        for node in nodes:
            if walk.chooser.hardware and walk.chooser.hardware.concerns(prepared, node):
                total += _walk_node(walk, prepared, node)
                continue
            most = self._free.alone(node, prepared.candidates[node])
            if most is None:
                total += (
                    _walk_node(walk, prepared, node)
                    if fitting.needed
                    else _fill_overlapping(walk, prepared, node, taking)
                )
                continue
            most = taking(node, most)
            if most and fitting.needed:
                key = (self._hardware(node), most) if fitting.by_hardware else node
                if key not in fitted:
                    fitted[key] = _walk_node(walk, prepared, node)
                most = fitted[key]
            total += most
        return total


def _fill_overlapping(
    walk: Walk, prepared: PreparedShape, node: str, taking: Taking
) -> int:
    """Fill a node whose candidates overlap with each other or with other nodes'."""
    taken = 0
    for candidate in prepared.candidates[node]:
        room_for = headroom.copies(walk.room, candidate.amounts)
        more = taking(node, taken + room_for) - taken
        headroom.charge(walk.room, candidate.amounts, more)
        taken += more
    return taken


def _walk_node(walk: Walk, prepared: PreparedShape, node: str) -> int:
    taken = 0
    while not isinstance(found := walk.judge(prepared, node), Drop):
        walk.charge(prepared, Spot(node, found))
        taken += 1
    return taken
