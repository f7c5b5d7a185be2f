"""How many more servers of each flavor the cloud would take, in new room.

Members of one shape with no affinity fill every node whatever their order, so no
weigher runs, and a node's share is a division unless a filter must fit each member.
"""

import functools
from collections.abc import Hashable
from typing import Any

from nova import exception
from oslo_log import log as logging

from placeable_plugin.compute import ledger
from placeable_plugin.core import headroom, ledger_calls
from placeable_plugin.core import report_calls as calls
from placeable_plugin.core.refusal import Drop
from placeable_plugin.core.shape import Shape
from placeable_plugin.core.walk import Spot, Walk
from placeable_plugin.scheduler import asks
from placeable_plugin.scheduler.asks import Ask
from placeable_plugin.scheduler.hosts import Walks
from placeable_plugin.scheduler.snapshot import Cloud, Snapshot
from placeable_plugin.scheduler.verdicts import Verdicts

LOG = logging.getLogger(__name__)


def count(
    cloud: Cloud, context: Any, call: calls.CountHeadroom
) -> list[calls.Headroom]:
    snapshot = cloud.snapshot(context)
    snapshot.require_complete()
    counter = _Counter(snapshot, ledger.call(context, ledger_calls.ReadFloors()))
    return [counter.count(shape) for shape in call.shapes]


class _Counter:
    def __init__(self, snapshot: Snapshot, floors: ledger_calls.Floors) -> None:
        self._snapshot = snapshot
        self._floors = floors
        self._verdicts = Verdicts(snapshot)
        self._hardware = functools.cache(self._describe_hardware)

    def count(self, shape: Shape) -> calls.Headroom:
        try:
            (ask,) = asks.for_shapes(self._snapshot, [shape])
        except (exception.Invalid, exception.Forbidden) as exc:
            LOG.debug("Nova would refuse flavor %r: %s", shape.flavor.id, exc)
            return calls.Headroom(0, 0)
        if ask.ruled_out:
            return calls.Headroom(0, 0)

        walk = Walks(self._snapshot, [ask]).for_booking()
        passing = self._verdicts.passing(ask)
        nodes = [node for node in walk.hosts.names if node in passing]
        eligible = [
            node
            for node in nodes
            if node in ask.candidates
            or not ask.demand.drop(walk.room, node, empty=True)
        ]
        size = ask.demand.size
        fits = self._fill(walk, ask, [n for n in nodes if n in ask.candidates])
        pooled = max(fits, headroom.pooled(walk.room, eligible, size))
        pooled = headroom.within_floors(pooled, self._floors, shape.project_id, size)
        return calls.Headroom(min(fits, pooled), pooled)

    def _fill(self, walk: Walk, ask: Ask, nodes: list[str]) -> int:
        fitting = self._verdicts.fitting(ask)
        fitted: dict[Hashable, int] = {}
        total = 0
        for node in nodes:
            found = ask.candidates[node]
            if len(found) > 1 or len(found[0].amounts) > 1:
                total += (
                    _walk_node(walk, ask, node)
                    if fitting.needed
                    else self._share(walk, ask, node)
                )
                continue
            # Nothing else draws on this node's room, so nothing need be charged.
            most = headroom.copies(walk.room, found[0].amounts)
            most = self._verdicts.taking(ask, node, most)
            if most and fitting.needed:
                key = (self._hardware(node), most) if fitting.by_hardware else node
                if key not in fitted:
                    fitted[key] = _walk_node(walk, ask, node)
                most = fitted[key]
            total += most
        return total

    def _share(self, walk: Walk, ask: Ask, node: str) -> int:
        """Fill a node whose candidates overlap with each other or other nodes'."""
        taken = 0
        for candidate in ask.candidates[node]:
            room_for = headroom.copies(walk.room, candidate.amounts)
            more = self._verdicts.taking(ask, node, taken + room_for) - taken
            headroom.charge(walk.room, candidate.amounts, more)
            taken += more
        return taken

    def _describe_hardware(self, node: str) -> str:
        """Equal for nodes that the NUMA and PCI filters cannot tell apart."""
        state = self._verdicts.states[node]
        cells = state.numa_topology and state.numa_topology.obj_to_primitive()
        pools = state.pci_stats and state.pci_stats.pools
        ratios = state.cpu_allocation_ratio, state.ram_allocation_ratio
        return repr((cells, pools, ratios))


def _walk_node(walk: Walk, ask: Ask, node: str) -> int:
    taken = 0
    while not isinstance(found := walk.judge(ask, node), Drop):
        walk.charge(ask, Spot(node, found))
        taken += 1
    return taken
