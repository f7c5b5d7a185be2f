"""Decides where holds go when their node can no longer keep them."""

import dataclasses
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.claim import Booked, Hold, booked
from placeable_plugin.core.model.providers import MISSING
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.core.walk.prepared import PreparedShape
from placeable_plugin.core.walk.walk import Walk
from placeable_plugin.nova_adapter.calls import faults
from placeable_plugin.nova_adapter.walk.preparation import Preparer
from placeable_plugin.scheduler.cloud import Snapshot
from placeable_plugin.scheduler.walks import Walks


def plan(
    snapshot: Snapshot,
    suspects: set[str],
    out: Mapping[str, str],
    evacuated: set[str],
    *,
    may_displace: bool,
) -> upkeep_calls.RelocateHolds:
    """Decide which holds move, which are displaced and which are flagged.

    :param suspects: the ids of the holds to look at
    :param out: why each node that must lose its holds has left service
    :param evacuated: holds that could not follow their servers off a dead node
    :param may_displace: false while an outage may be hiding nodes with room
    """
    room = Room(snapshot.providers)
    items = [item for item in booked(snapshot.claims) if item.hold.id in suspects]
    movable = []
    for item in sorted(items, key=lambda item: -item.hold.serial):
        reason = _must_leave(room, item.hold, out) or (
            item.hold.id in evacuated and "evacuated"
        )
        if item.hold.state == "available" and (reason or _lacks_room(room, item.hold)):
            movable.append((item, reason or None))

    moves: list[upkeep_calls.Relocation] = []
    if movable:
        moves, room = _walk(snapshot, movable)
    if not (may_displace and snapshot.hosts.complete):
        moves = [move for move in moves if move.to]
    moved = {move.hold_id for move in moves}
    flags = {
        item.hold.id: not item.hold.overbooked
        for item in items
        if item.hold.id not in moved
        and item.hold.overbooked != _overbooked(room, item.hold)
    }
    return upkeep_calls.RelocateHolds(moves, flags)


def _walk(
    snapshot: Snapshot, movable: list[tuple[Booked, str | None]]
) -> tuple[list[upkeep_calls.Relocation], Room]:
    """:param movable: each with why it must leave, or None if it may also stay"""
    shapes = {(item.claim.id, item.hold.entry): item.shape for item, _ in movable}
    by_entry, preparer = {}, Preparer(snapshot.hosts)
    for key, shape in shapes.items():
        with _alone(snapshot, key[0]):
            by_entry[key] = preparer.of(shape)
    leaving = {item.hold.id for item, reason in movable if reason}
    walk = Walks(snapshot, by_entry.values()).for_booking(leaving, by_entry)

    moves: list[upkeep_calls.Relocation] = []
    for (hold, claim), reason in movable:
        if not reason and not _lacks_room(walk.room, hold):
            continue  # Those before it made enough room.
        if prepared := by_entry.pop((claim.id, hold.entry), None):
            with _alone(snapshot, claim.id):
                moves += _move(walk, prepared, hold, reason)
                # After a fault, its siblings are not tried.
                by_entry[claim.id, hold.entry] = prepared
    return moves, walk.room


def _move(
    walk: Walk, prepared: PreparedShape, hold: Hold, reason: str | None
) -> list[upkeep_calls.Relocation]:
    if reason:
        walk.release(hold)
    # Only a reshape can leave a hold's own node able to take it.
    spots = walk.choices(dataclasses.replace(prepared))
    spot = next(
        (s for s in spots if s.node != hold.node or reason == "inventory_removed"), None
    )
    if not spot:
        return (
            [upkeep_calls.Relocation(hold.id, hold.node, reason, None)]
            if reason
            else []
        )
    if not reason:
        walk.release(hold)
    walk.charge(prepared, spot)
    placed = calls.Placed(hold.entry, spot.node, spot.candidate.amounts)
    return [upkeep_calls.Relocation(hold.id, hold.node, reason or "overbooked", placed)]


def _alone(snapshot: Snapshot, claim_id: str) -> AbstractContextManager[None]:
    """A fault leaves this claim's holds where they are, and lets the others move."""
    job = f"find new nodes for the holds of claim {claim_id}"
    return faults.contained(snapshot.context, "scheduler", job)


def _must_leave(room: Room, hold: Hold, out: Mapping[str, str]) -> str | None:
    if hold.node not in room.providers.by_uuid:
        return "deleted"
    if hold.node in out:
        return out[hold.node]
    lost = any(room.providers.inventory(*key) is MISSING for key in _inventories(hold))
    return "inventory_removed" if lost else None


def _lacks_room(room: Room, hold: Hold) -> bool:
    return any(room.free(*key) < 0 for key in _inventories(hold))


def _overbooked(room: Room, hold: Hold) -> bool:
    """Whether it would lack room even once its node is back from cleaning."""
    return any(
        room.free(*key) + room.providers.inventory(*key).returning < 0
        for key in _inventories(hold)
    )


def _inventories(hold: Hold) -> Iterable[tuple[str, str]]:
    return ((provider, name) for provider, name, _ in resources.each(hold.amounts))
