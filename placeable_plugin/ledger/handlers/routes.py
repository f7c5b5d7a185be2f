"""The ledger's routes in Placement, which only Nova's services call."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
import webob

from placeable_plugin.core import errors
from placeable_plugin.core.protocol import report_calls, wire
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.ledger.db import attempts, claims, events, faults, suspension, transaction
from placeable_plugin.ledger.booking import write
from placeable_plugin.ledger.handlers import report, room, upkeep, hold
from placeable_plugin.ledger.db.room import floors
from placeable_plugin.ledger import policy, private


def _ping(context: Any, call: calls.Ping) -> None:
    with transaction.read(context) as session:
        session.execute(sa.select(floors.EXIST))


HANDLERS: dict[type[wire.Call], Callable[[Any, Any], Any]] = {
    calls.Ping: _ping,
    calls.ReadClock: attempts.read_clock,
    calls.CancelAttempt: attempts.cancel,
    calls.CountFault: faults.count,
    calls.ReadSnapshot: room.read_snapshot,
    calls.ListClaims: claims.list_claims,
    calls.FindHolds: claims.find_holds,
    calls.WriteClaim: write.write_claim,
    calls.EndClaim: claims.end_claim,
    calls.ListEvents: events.list_events,
    calls.RecordEvents: events.record_events,
    calls.RetractConsumed: events.retract_consumed,
    calls.Notified: events.notified,
    calls.ReadFloors: floors.read_floors,
    calls.Sweep: hold.sweep,
    calls.NoteOutage: suspension.note_outage,
    calls.Tend: hold.tend,
    calls.Follow: hold.follow,
    calls.Trim: hold.trim,
    report_calls.ReadCensus: report.read_census,
}


def declarations() -> dict[str, dict[str, Any]]:
    return {
        calls.PATH + call_type.call_name: {"POST": _route(call_type, handle)}
        for call_type, handle in HANDLERS.items()
    }


def _route(call_type: type[wire.Call], handle: Callable[[Any, Any], Any]) -> Any:
    @private.wsgify
    def route(request: webob.Request) -> None:
        context = request.environ["placement.context"]
        context.can(policy.rule_name(call_type))

        def answer(call: wire.Call[Any]) -> Any:
            try:
                return handle(context, call)
            except errors.Error:
                raise
            except Exception as exc:
                raise faults.as_error(context, call, exc) from exc

        response = request.response
        response.content_type = "application/json"
        response.status, response.body = wire.serve(call_type, request.body, answer)

    return route
