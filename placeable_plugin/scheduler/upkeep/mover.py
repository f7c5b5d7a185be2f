"""Finds new nodes for holds, a claim at a time, as a booking would."""

import collections
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import NamedTuple

from placeable_plugin.core.model.claim import Booked, booked
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.model.shape import Member
from placeable_plugin.core.protocol.ledger_calls import Placed
from placeable_plugin.core.protocol.upkeep_calls import Relocation
from placeable_plugin.core.walk import placing
from placeable_plugin.core.walk.hardware.judge import Judge
from placeable_plugin.core.walk.prepared import PreparedShape, Spot
from placeable_plugin.core.walk.walk import Walk
from placeable_plugin.nova_adapter.calls import faults
from placeable_plugin.nova_adapter.flavors import Flavors
from placeable_plugin.nova_adapter.walk.preparation import Preparer
from placeable_plugin.scheduler.cloud import Snapshot
from placeable_plugin.scheduler.walks import ClaimEntry, Walks


class Leaver(NamedTuple):
    """An available hold that is to leave its node."""

    item: Booked
    reason: str
    #: If not, it stays where it is when it has nowhere to go.
    may_be_displaced: bool = False


class Mover:
    """Collects the moves of one pass, each of which sees the earlier ones."""

    def __init__(
        self,
        snapshot: Snapshot,
        flavors: Flavors,
        leavers: list[Leaver],
        crowded: Iterable[Booked],
    ) -> None:
        """
        :param leavers: newest first
        :param crowded: the holds that `move_if_possible` may be given
        """
        self.moves: list[Relocation] = []
        self._snapshot, self._flavors, self._leavers = snapshot, flavors, leavers
        self._preparer = Preparer(snapshot.hosts)
        self._prepared: dict[ClaimEntry, PreparedShape] = {}
        #: Each hold that has been decided, and its spot unless it is displaced.
        self._decided: list[tuple[Booked, Spot | None]] = []
        #: It has seen just what has been decided, or else it is None.
        self._walk: Walk | None = None

        # Only a reshape can leave a hold's own node able to take it.
        origins = collections.defaultdict(set)
        for item, reason, _ in leavers:
            if reason != "inventory_removed":
                origins[_entry(item)].add(item.hold.node)
        for item in (*(leaver.item for leaver in leavers), *crowded):
            if _entry(item) not in self._prepared:
                with self._alone(item):
                    self._prepare(item, but=origins[_entry(item)])

    def move_leavers(self) -> None:
        by_claim = collections.defaultdict(list)
        for leaver in self._leavers:
            if _entry(leaver.item) in self._prepared:
                by_claim[leaver.item.claim.id].append(leaver)
        for leavers in by_claim.values():
            with self._alone(leavers[0].item):
                if not (self._together(leavers) or self._with_siblings(leavers)):
                    self._one_by_one(leavers)

    def move_if_possible(self, item: Booked) -> None:
        """Move a hold off an overbooked node, if another has room."""
        is_decided = any(item.hold.id == other.hold.id for other, _ in self._decided)
        if not is_decided and (prepared := self._prepared.get(_entry(item))):
            with self._alone(item):
                walk = self._take_walk()
                spots = walk.choices(prepared.without({item.hold.node}))
                if spot := next(spots, None):
                    walk.release(item.hold)
                    walk.charge(prepared, spot)
                    self._decide(Leaver(item, "overbooked"), spot)
                self._walk = walk

    def state(self) -> tuple[Room, Judge]:
        """The room and the hardware, after the moves so far."""
        self._walk = walk = self._take_walk()
        assert walk.chooser.hardware
        return walk.room, walk.chooser.hardware

    def _together(self, leavers: list[Leaver]) -> bool:
        """Move all of one claim's leavers, or none."""
        items = [leaver.item for leaver in leavers]
        by_entry = {item.hold.entry: self._prepared[_entry(item)] for item in items}
        members = sorted(
            (Member(item.hold.entry, n, item.shape) for n, item in enumerate(items)),
            key=lambda member: (member.shape.bulk, -member.entry),
            reverse=True,
        )
        walk = self._take_walk(releasing=items)
        spots = placing.first_choices(walk, by_entry, members)
        if spots is not None:
            self._walk = walk
        elif len(members) > 1:
            found = placing.exact(lambda: self._start(items), by_entry, members)
            spots = found if isinstance(found, dict) else None
        if spots is None:
            return False
        for entry in by_entry:
            numbers = [member.number for member in members if member.entry == entry]
            self._share_out([leavers[n] for n in numbers], [spots[n] for n in numbers])
        return True

    def _with_siblings(self, leavers: list[Leaver]) -> bool:
        """Try again, with the claim's other available holds free to move too."""
        leaving = {leaver.item.hold.id for leaver in self._leavers}
        siblings = [
            item
            for item in booked([leavers[0].item.claim], "available")
            if item.hold.id not in leaving
        ]
        for item in siblings:
            if _entry(item) not in self._prepared:
                with self._alone(item):
                    self._prepare(item, but=())
        siblings = [item for item in siblings if _entry(item) in self._prepared]
        self._walk = None  # It counts the siblings as servers, where they are.
        return bool(siblings) and self._together(
            [*leavers, *(Leaver(item, "sibling") for item in siblings)]
        )

    def _one_by_one(self, leavers: list[Leaver]) -> None:
        """Save as many of them as there is room for."""
        hopeless = set()
        for leaver in leavers:
            item, spot = leaver.item, None
            if _entry(item) not in hopeless:
                walk, prepared = self._take_walk([item]), self._prepared[_entry(item)]
                if spot := next(walk.choices(prepared), None):
                    walk.charge(prepared, spot)
                    self._walk = walk
                else:
                    hopeless.add(_entry(item))
            if spot or leaver.may_be_displaced:
                self._decide(leaver, spot)
            if not spot:
                self._walk = None

    def _share_out(self, leavers: list[Leaver], spots: list[Spot]) -> None:
        """Give like holds their spots. One that has a spot where it is, stays."""
        free = collections.defaultdict(list)
        for spot in spots:
            free[spot.node].append(spot)
        moving = []
        for leaver in leavers:
            here = free[leaver.item.hold.node]
            if not here:
                moving.append(leaver)
            elif here[-1].candidate.amounts == leaver.item.hold.amounts:
                self._decided.append((leaver.item, here.pop()))
            else:
                self._decide(leaver, here.pop())
        rest = (spot for those in free.values() for spot in those)
        for leaver, spot in zip(moving, rest, strict=True):
            self._decide(leaver, spot)

    def _decide(self, leaver: Leaver, spot: Spot | None) -> None:
        hold = leaver.item.hold
        to = spot and Placed(hold.entry, spot.node, spot.candidate.amounts)
        self._decided.append((leaver.item, spot))
        self.moves.append(Relocation(hold.id, hold.node, leaver.reason, to))

    def _take_walk(self, releasing: Iterable[Booked] = ()) -> Walk:
        """A walk to work on. It is kept only if the caller puts it back."""
        walk, self._walk = self._walk, None
        if not walk:
            return self._start(list(releasing))
        for item in releasing:
            walk.release(item.hold)
        return walk

    def _start(self, releasing: list[Booked]) -> Walk:
        gone = [*(item for item, _ in self._decided), *releasing]
        leaving = {
            item.hold.id for item in (*gone, *(one.item for one in self._leavers))
        }
        walks = Walks(self._snapshot, self._prepared.values())
        walk = walks.for_booking(leaving, self._prepared)
        for item in gone:
            walk.release(item.hold)
        for item, spot in self._decided:
            if spot:
                walk.charge(self._prepared[_entry(item)], spot)
        return walk

    def _prepare(self, item: Booked, but: Iterable[str]) -> None:
        prepared = self._preparer.of(self._flavors.refreshed(item.shape))
        self._prepared[_entry(item)] = prepared.without(set(but))

    def _alone(self, item: Booked) -> AbstractContextManager[None]:
        """A fault leaves this claim's holds where they are, and lets others move."""
        job = f"find new nodes for the holds of claim {item.claim.id}"
        return faults.contained(self._snapshot.context, "scheduler", job)


def _entry(item: Booked) -> ClaimEntry:
    return item.claim.id, item.hold.entry
