"""Reads providers, claims and floors for a scheduler, all at one instant."""

from typing import Any

from placeable_plugin.core.admission.floors import NO_FLOORS, Floors
from placeable_plugin.core.model.hardware import NodeHardware
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.ledger.db import claims, hardware, transaction
from placeable_plugin.ledger.db.room import floors, providers


def ping(context: Any, call: calls.PingLedger) -> None:
    """Show that the ledger's tables can be read."""
    with transaction.read(context) as session:
        claims.exist(session)


def read_room(context: Any, call: calls.ReadRoom) -> calls.RoomUpdate:
    with transaction.read(context) as session:
        changed, gone = providers.read(session, call.nodes, call.known)
        theirs = claims.of_projects(session, call.projects)
        return calls.RoomUpdate(
            changed,
            gone,
            theirs,
            has_claims=bool(theirs) or claims.exist(session),
            floors=floors.read(session) if call.with_floors else NO_FLOORS,
        )


def read_hardware(context: Any, call: calls.ReadHardware) -> dict[str, NodeHardware]:
    with transaction.read(context) as session:
        return hardware.read(session, call.nodes)


def read_floors(context: Any, call: calls.ReadFloors) -> Floors:
    with transaction.read(context) as session:
        return floors.read(session)
