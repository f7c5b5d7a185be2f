"""Decides which holds must leave their nodes, and which others are flagged."""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.claim import Flag, Hold, booked
from placeable_plugin.core.model.providers import MISSING
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.core.walk.hardware.judge import Judge
from placeable_plugin.nova_adapter.calls import faults
from placeable_plugin.nova_adapter.flavors import Flavors
from placeable_plugin.scheduler.cloud import Snapshot
from placeable_plugin.scheduler.upkeep.mover import Leaver, Mover


@dataclass(frozen=True)
class Trouble:
    """What a pass has found."""

    #: The ids of the holds to look at.
    suspects: set[str]
    #: Why each node that must lose its holds has left service.
    out: Mapping[str, str]
    #: The ids of holds that could not follow their servers off a dead node.
    evacuated: set[str]
    #: The id and node of each hold whose node no longer suits it.
    ineligible: set[tuple[str, str]]
    #: On the ledger's clock.
    now: datetime.datetime
    #: How long such a hold stays, if it has nowhere to go.
    grace: datetime.timedelta
    #: False while an outage may be hiding nodes with room.
    may_displace: bool


def plan(
    snapshot: Snapshot, trouble: Trouble, flavors: Flavors
) -> upkeep_calls.RelocateHolds:
    """Decide which holds move, which are displaced and which are flagged."""
    items = sorted(
        (item for item in booked(snapshot.claims) if item.hold.id in trouble.suspects),
        key=lambda item: -item.hold.serial,
    )
    may_displace = trouble.may_displace and snapshot.hosts.complete
    shortage = _Shortage(
        snapshot, Room(snapshot.providers), Judge(snapshot.providers, snapshot.hardware)
    )
    leavers, crowded = [], []
    for item in (item for item in items if item.hold.state == "available"):
        if reason := _must_leave(shortage.room, item.hold, trouble):
            stays = reason == "ineligible" and not _has_had_grace(item.hold, trouble)
            leavers.append(Leaver(item, reason, may_displace and not stays))
        elif shortage.affects(item.hold):
            crowded.append(item)

    mover = Mover(snapshot, flavors, leavers, crowded)
    mover.move_leavers()
    for item in crowded:
        # Those before it may have made enough room.
        if _Shortage(snapshot, *mover.state()).affects(item.hold):
            mover.move_if_possible(item)
    if mover.moves:
        shortage = _Shortage(snapshot, *mover.state())

    moved = {move.hold_id for move in mover.moves}
    flags = {
        hold.id: flag
        for hold, _ in items
        if hold.id not in moved
        and hold.flag != (flag := _flag(hold, trouble, shortage))
    }
    judged = snapshot.hardware.generations
    return upkeep_calls.RelocateHolds(mover.moves, flags, judged=judged)


class _Shortage:
    """Which holds lack room or hardware."""

    def __init__(self, snapshot: Snapshot, room: Room, judge: Judge) -> None:
        self.room, self._judge, self._snapshot = room, judge, snapshot

    def affects(self, hold: Hold, *, lasting: bool = False) -> bool:
        """:param lasting: only if it would, even once its node is back from cleaning"""
        inventory = self.room.providers.inventory
        return any(
            self.room.free(*key) + lasting * inventory(*key).returning < 0
            for key in _inventories(hold)
        ) or self._is_spoilt(hold)

    def _is_spoilt(self, hold: Hold) -> bool:
        if hold.node not in self._snapshot.hosts.nodes:
            return False
        job = f"check the hardware of node {hold.node}"
        with faults.contained(self._snapshot.context, "scheduler", job):
            return hold.id in self._judge.spoilt(hold.node)
        return hold.flag == "overbooked"


def _must_leave(room: Room, hold: Hold, trouble: Trouble) -> str | None:
    if hold.node not in room.providers.by_uuid:
        return "deleted"
    if hold.node in trouble.out:
        return trouble.out[hold.node]
    if any(room.providers.inventory(*key) is MISSING for key in _inventories(hold)):
        return "inventory_removed"
    if hold.id in trouble.evacuated:
        return "evacuated"
    return "ineligible" if (hold.id, hold.node) in trouble.ineligible else None


def _has_had_grace(hold: Hold, trouble: Trouble) -> bool:
    return trouble.now - (hold.ineligible_at or trouble.now) >= trouble.grace


def _flag(hold: Hold, trouble: Trouble, shortage: _Shortage) -> Flag | None:
    if hold.displaced:
        return None
    if (hold.id, hold.node) in trouble.ineligible:
        return "ineligible"
    return "overbooked" if shortage.affects(hold, lasting=True) else None


def _inventories(hold: Hold) -> Iterable[tuple[str, str]]:
    return ((provider, name) for provider, name, _ in resources.each(hold.amounts))
