"""Reads what a scheduler needs for one request, all at one instant."""

from typing import Any

from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.admission.floors import NO_FLOORS
from placeable_plugin.ledger.db import claims, transaction
from placeable_plugin.ledger.db.room import floors, providers


def read_snapshot(context: Any, call: calls.ReadSnapshot) -> calls.Snapshot:
    with transaction.read(context) as session:
        changed, gone = providers.read(session, call.nodes, call.known)
        theirs = claims.of_projects(session, call.projects)
        return calls.Snapshot(
            changed,
            gone,
            theirs,
            has_claims=bool(theirs) or claims.exist(session),
            floors=floors.read(session) if call.with_floors else NO_FLOORS,
        )
