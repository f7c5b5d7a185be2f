"""Finds the holds that have room, but that a create could no longer use.

Their node has stopped passing their constraints, or their hardware has been taken.
Only nodes at which something has changed are looked at.
"""

import dataclasses
import time
from collections.abc import Collection, Hashable, Iterable

from placeable_plugin.core.model.affinity import Affinity
from placeable_plugin.core.model.claim import Booked, booked
from placeable_plugin.core.model.refusal import Stage
from placeable_plugin.core.protocol import ledger_calls
from placeable_plugin.core.walk.prepared import PreparedShape
from placeable_plugin.core.walk.walk import Walk
from placeable_plugin.nova_adapter.calls import faults, ledger
from placeable_plugin.nova_adapter.flavors import Flavors
from placeable_plugin.nova_adapter.walk.preparation import Preparer
from placeable_plugin.scheduler.cloud import Cloud, Snapshot
from placeable_plugin.scheduler.walks import Walks

#: The seconds after which holds are checked again although nothing seems changed.
_RECHECK = 600

#: The checks that a node fails by leaving service, which has rules of its own.
_OF_HEALTH = ("ComputeFilter", "disabled")


@dataclasses.dataclass(frozen=True)
class Defects:
    #: The id and node of each available hold that its node no longer suits.
    ineligible: set[tuple[str, str]]
    #: The nodes of those, and of the holds whose hardware is spoilt.
    nodes: set[str]


class Inspection:
    """What it remembers only saves work. A new worker looks at every node."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        #: By node: its state when it was last found sound, and in the pass before.
        self._sound: dict[str, tuple[Hashable, Hashable]] = {}
        #: By node: its constraints, and the kinds of hold that passed under them.
        self._passed: dict[str, tuple[Hashable, set[Hashable]]] = {}

    def run(self, whole: Snapshot, flavors: Flavors, but: Collection[str]) -> Defects:
        """:param but: nodes that are out of service"""
        roots = whole.providers.by_uuid
        # Filters may read anything, so every hold is also checked now and then.
        era = time.monotonic() // _RECHECK
        everywhere = flavors.stamp, whole.hosts.aggregates_stamp(), era
        constraints = {
            uuid: _constraints(whole, uuid, everywhere)
            for uuid, node in whole.hosts.nodes.items()
            if (roots[uuid].available or roots[uuid].has_hardware_holds)
            and not (uuid in but or node.in_disabled_cell)
        }
        states = {n: (c, _contents(whole, n)) for n, c in constraints.items()}
        self._passed = {
            node: known if known and known[0] == now else (now, set())
            for node, now in constraints.items()
            for known in [self._passed.get(node)]
        }
        # A compute's time of change has whole seconds, so each state is seen twice.
        changed = [n for n, now in states.items() if self._sound.get(n) != (now, now)]
        found = self._inspect(whole, changed, flavors)
        self._sound = {
            node: (now, self._sound.get(node, (None,))[0])
            for node, now in states.items()
            if node not in found.nodes
        }
        return found

    def _inspect(self, whole: Snapshot, nodes: list[str], flavors: Flavors) -> Defects:
        if not nodes:
            return Defects(set(), set())
        claims = ledger.call(whole.context, ledger_calls.FindHolds(nodes))
        unknown = [
            item
            for item in booked(claims, "available")
            if (known := self._passed.get(item.hold.node))
            and (item.hold.overbooked or _kind(item) not in known[1])
        ]
        ineligible = set()
        if unknown:
            near = {item.hold.node for item in unknown}
            snapshot = self._cloud.snapshot(whole.context, only=near)
            ineligible = self._ineligible(snapshot, unknown, flavors)
        spoilt = {node for node in nodes if _is_spoilt(whole, node)}
        return Defects(ineligible, spoilt | {node for _, node in ineligible})

    def _ineligible(
        self, snapshot: Snapshot, items: Iterable[Booked], flavors: Flavors
    ) -> set[tuple[str, str]]:
        preparer = Preparer(snapshot.hosts, with_candidates=False)
        by_entry: dict[tuple[str, int], list[Booked]] = {}
        for item in items:
            by_entry.setdefault((item.claim.id, item.hold.entry), []).append(item)
        walk, found = Walks(snapshot, []).for_creates(ignore_holds=True), set()
        for (claim_id, _), alike in by_entry.items():
            job = f"check the constraints of claim {claim_id}"
            with faults.contained(snapshot.context, "scheduler", job):
                # Affinity depends on other servers, so it is not a lasting constraint.
                shape = dataclasses.replace(
                    flavors.refreshed(alike[0].shape),
                    group=None,
                    tags=frozenset(),
                    affinity=Affinity(),
                )
                prepared = preparer.of(shape)
                nodes = {item.hold.node for item in alike} & walk.hosts.names.keys()
                barred = {node for node in nodes if _bars(walk, prepared, node)}
                found |= {
                    (i.hold.id, i.hold.node) for i in alike if i.hold.node in barred
                }
                for node in nodes - barred:
                    self._passed[node][1].add(_kind(alike[0]))
        return found


def _bars(walk: Walk, prepared: PreparedShape, node: str) -> bool:
    drops = (
        prepared.ruled_out or prepared.query.drop(walk.room, node, empty=True),
        walk.hosts.drop(prepared, node, Stage.is_hypervisor, whole_list=False),
    )
    return any(
        drop and drop.stage is Stage.is_hypervisor and drop.check not in _OF_HEALTH
        for drop in drops
    )


def _is_spoilt(snapshot: Snapshot, node: str) -> bool:
    if snapshot.providers.by_uuid[node].has_hardware_holds:
        job = f"check the hardware of node {node}"
        with faults.contained(snapshot.context, "scheduler", job):
            return bool(snapshot.hardware.of(node).spoilt)
    return False


def _kind(item: Booked) -> Hashable:
    return item.claim.id, item.shape.identity


def _constraints(snapshot: Snapshot, node: str, everywhere: Hashable) -> Hashable:
    """Differs whenever a hold's lasting constraints may be judged otherwise."""
    providers = frozenset(
        (provider.uuid, provider.traits, provider.aggregates)
        for provider in snapshot.providers.serving(node)
    )
    return providers, everywhere


def _contents(snapshot: Snapshot, node: str) -> Hashable:
    """Differs whenever its holds or the use of its hardware may have changed."""
    root = snapshot.providers.by_uuid[node]
    return root.stamp, root.has_hardware_holds and snapshot.hosts.nodes[node].changed
