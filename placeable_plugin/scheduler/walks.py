"""Starts walks on a snapshot."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping

from placeable_plugin.core.admission.floors import NO_FLOORS, Floors
from placeable_plugin.core.model.claim import booked
from placeable_plugin.core.model.hints import NONE, Choice
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.walk import best_fit
from placeable_plugin.core.walk.chooser import Chooser
from placeable_plugin.core.walk.hardware.judge import Judge
from placeable_plugin.core.walk.prepared import PreparedShape
from placeable_plugin.core.walk.walk import Walk
from placeable_plugin.nova_adapter.walk.preparation import Preparer
from placeable_plugin.nova_adapter.walk.walk_hosts import WalkHosts
from placeable_plugin.scheduler.cloud import Snapshot

#: A claim's id, and the index of one of its shapes.
ClaimEntry = tuple[str, int]


def prepare(snapshot: Snapshot, shapes: Iterable[Shape]) -> list[PreparedShape]:
    return list(map(Preparer(snapshot.hosts).of, shapes))


def with_holds(
    snapshot: Snapshot, prepared: PreparedShape, choice: Choice
) -> PreparedShape:
    """The same shape, for members that take holds as creates would."""
    shape = prepared.shape
    claims = [c for c in snapshot.claims if c.project_id == shape.project_id]
    its_own = (
        i for i in booked(claims, "consumed") if i.hold.server_id == shape.for_server
    )
    own = [item.hold for item in its_own]
    if own and not choice.named and choice.hold != NONE:
        offers, rest = best_fit.for_resize(claims, shape, apart=prepared.apart)
    else:
        offers, rest = best_fit.offers(claims, shape, choice, apart=prepared.apart), []
    return dataclasses.replace(
        prepared, offers=offers, last_resort=rest, holds_only=choice.named, own=own
    )


class Walks:
    """Each walk for these shapes starts from the snapshot as it was read."""

    def __init__(
        self,
        snapshot: Snapshot,
        prepared: Iterable[PreparedShape],
        moving: Iterable[str] = (),
    ) -> None:
        """:param moving: servers that must not count as their own neighbours"""
        self._snapshot, self._prepared = snapshot, list(prepared)
        shapes = [one.shape for one in self._prepared]
        self._neighbours = snapshot.hosts.tagged(
            {shape.project_id for shape in shapes if shape.affinity.named},
            but=[*moving, *filter(None, (s.drains or s.for_server for s in shapes))],
        )

    def for_creates(self, *, ignore_holds: bool = False) -> Walk:
        room = Room(self._snapshot.providers, ignore_holds=ignore_holds)
        floors = NO_FLOORS if ignore_holds else self._snapshot.floors
        judge = None if ignore_holds else self._judge(booking=False)
        return self._start(room, judge, booking=False, floors=floors)

    def for_counting(self) -> Walk:
        """Start a walk whose members are creates, though they put no load on hosts."""
        room = Room(self._snapshot.providers)
        return self._start(room, self._judge(booking=False), booking=True)

    def for_booking(
        self,
        leaving: Collection[str] = (),
        stand_for: Mapping[ClaimEntry, PreparedShape] | None = None,
    ) -> Walk:
        """Start a walk in which each available hold counts as a future server.

        :param leaving: the ids of holds that do not, for they are moving or going
        :param stand_for: shapes to spread from the holds that an entry has already
        """
        walk = self._start(
            Room(self._snapshot.providers), self._judge(booking=True), booking=True
        )
        for item in booked(self._snapshot.claims):
            hold = item.hold
            if hold.displaced or hold.id in leaving:
                continue
            if hold.state == "available":
                walk.expect(item.shape, hold.node)
            if stand_for and (sibling := stand_for.get((item.claim.id, hold.entry))):
                walk.chooser.keep_apart(sibling, hold.node)
        return walk

    def _judge(self, *, booking: bool) -> Judge:
        return Judge(
            self._snapshot.providers,
            self._snapshot.hardware,
            booking=booking,
            asking=not booking,
        )

    def _start(
        self,
        room: Room,
        judge: Judge | None,
        *,
        booking: bool,
        floors: Floors = NO_FLOORS,
    ) -> Walk:
        chooser = Chooser(
            room,
            self._neighbours.copy(),
            booking=booking,
            floors=floors,
            hardware=judge,
        )
        hosts = WalkHosts(
            self._snapshot.hosts, self._prepared, room, building=not booking
        )
        return Walk(chooser, hosts)
