"""How many more servers of each flavor the cloud would take, in new room.

Members of one shape with no affinity fill every node whatever their order, so no
weigher runs, and a node's share is a division unless a filter must fit each member.
"""

import functools
from collections.abc import Hashable
from typing import Any

from nova import exception
from oslo_log import log as logging

from placeable_plugin.nova_adapter.calls import faults
from placeable_plugin.core.walk import headroom
from placeable_plugin.core.protocol import report_calls as calls
from placeable_plugin.core.model.refusal import Drop
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.walk.walk import Spot, Walk
from placeable_plugin.scheduler import health
from placeable_plugin.nova_adapter.walk.preparation import Ask, Asks
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.nova_adapter.hosts.view import Snapshot
from placeable_plugin.nova_adapter.walk.flavor_filters import Taking, Verdicts
from placeable_plugin.scheduler.walks import Walks

LOG = logging.getLogger(__name__)


def count(
    cloud: Cloud, context: Any, call: calls.CountHeadroom
) -> list[calls.Headroom | None]:
    snapshot = cloud.snapshot(context, with_floors=True)
    health.rule_out_outage(snapshot)
    counter = _Counter(snapshot)

    def count_one(shape: Shape) -> calls.Headroom | None:
        with faults.contained(
            context, "scheduler", f"count flavor {shape.flavor.id!r}"
        ):
            return counter.count(shape)
        return None

    return list(map(count_one, call.shapes))


class _Counter:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._floors = snapshot.floors
        self._asks = Asks(snapshot)
        self._verdicts = Verdicts(snapshot)
        self._pools = headroom.Pools(snapshot.providers, snapshot.states)
        self._hardware = functools.cache(self._describe_hardware)

    def count(self, shape: Shape) -> calls.Headroom:
        try:
            ask = self._asks.of(shape)
        except (exception.Invalid, exception.Forbidden) as exc:
            LOG.debug("Nova would refuse flavor %r: %s", shape.flavor.id, exc)
            return calls.Headroom(0, 0)
        if ask.ruled_out:
            return calls.Headroom(0, 0)

        walk = Walks(self._snapshot, [ask]).for_booking()
        passing = self._verdicts.passing(ask)
        nodes = [n for n in walk.hosts.names if n in passing and n in ask.candidates]
        fits, size = self._fill(walk, ask, nodes), ask.demand.size
        eligible = passing & self._pools.able(ask.demand)
        pooled = max(fits, self._pools.count(eligible, size))
        pooled = headroom.within_floors(pooled, self._floors, shape.project_id, size)
        return calls.Headroom(min(fits, pooled), pooled)

    def _fill(self, walk: Walk, ask: Ask, nodes: list[str]) -> int:
        fitting, taking = self._verdicts.fitting(ask), self._verdicts.taking(ask)
        fitted: dict[Hashable, int] = {}
        total = 0
        for node in nodes:
            most = self._pools.alone(node, ask.candidates[node])
            if most is None:
                total += (
                    _walk_node(walk, ask, node)
                    if fitting.needed
                    else _share(walk, ask, node, taking)
                )
                continue
            most = taking(node, most)
            if most and fitting.needed:
                key = (self._hardware(node), most) if fitting.by_hardware else node
                if key not in fitted:
                    fitted[key] = _walk_node(walk, ask, node)
                most = fitted[key]
            total += most
        return total

    def _describe_hardware(self, node: str) -> str:
        """Equal for nodes that the NUMA and PCI filters cannot tell apart."""
        state = self._verdicts.states[node]
        cells = state.numa_topology and state.numa_topology.obj_to_primitive()
        pools = state.pci_stats and state.pci_stats.pools
        ratios = state.cpu_allocation_ratio, state.ram_allocation_ratio
        return repr((cells, pools, ratios))


def _share(walk: Walk, ask: Ask, node: str, taking: Taking) -> int:
    """Fill a node whose candidates overlap with each other or with other nodes'."""
    taken = 0
    for candidate in ask.candidates[node]:
        room_for = headroom.copies(walk.room, candidate.amounts)
        more = taking(node, taken + room_for) - taken
        headroom.charge(walk.room, candidate.amounts, more)
        taken += more
    return taken


def _walk_node(walk: Walk, ask: Ask, node: str) -> int:
    taken = 0
    while not isinstance(found := walk.judge(ask, node), Drop):
        walk.charge(ask, Spot(node, found))
        taken += 1
    return taken
