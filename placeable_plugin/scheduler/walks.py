"""Starts walks on a snapshot."""

from collections.abc import Iterable

from placeable_plugin.core.walk import walk
from placeable_plugin.core.model.affinity import Neighbours
from placeable_plugin.core.model.claim import booked
from placeable_plugin.core.admission.floors import NO_FLOORS, Floors
from placeable_plugin.core.model.room import Room
from placeable_plugin.nova_adapter.walk.preparation import Ask
from placeable_plugin.nova_adapter.walk.walk_hosts import Hosts
from placeable_plugin.nova_adapter.hosts.view import Snapshot


class Walks:
    """Each walk for these asks starts from the snapshot as it was read."""

    def __init__(
        self, snapshot: Snapshot, asks: Iterable[Ask], moving: Iterable[str] = ()
    ) -> None:
        """:param moving: servers that must not count as their own neighbours"""
        self._snapshot = snapshot
        self._asks = list(asks)
        shapes = [ask.shape for ask in self._asks]
        self._tagged = snapshot.tagged(
            {shape.project_id for shape in shapes if shape.affinity.named},
            but=[*moving, *(shape.drains for shape in shapes if shape.drains)],
        )

    def for_creates(self, *, ignore_holds: bool = False) -> walk.Walk:
        room = Room(self._snapshot.providers, ignore_holds=ignore_holds)
        floors = NO_FLOORS if ignore_holds else self._snapshot.floors
        return self._start(room, booking=False, floors=floors)

    def for_booking(self, leaving: Iterable[str] = ()) -> walk.Walk:
        """:param leaving: holds that are not to be counted as future servers"""
        started = self._start(Room(self._snapshot.providers), booking=True)
        gone = set(leaving)
        for item in booked(self._snapshot.claims, "available"):
            if item.hold.id not in gone:
                started.expect(item.shape, item.hold.node)
        return started

    def _start(
        self, room: Room, *, booking: bool, floors: Floors = NO_FLOORS
    ) -> walk.Walk:
        hosts = Hosts(self._snapshot, self._asks, room, building=not booking)
        neighbours = Neighbours(self._tagged)
        return walk.Walk(room, hosts, neighbours, booking=booking, floors=floors)
