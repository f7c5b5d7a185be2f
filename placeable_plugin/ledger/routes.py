"""The ledger's routes in Placement, which only Nova's services call."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
import webob

from placeable_plugin.core import errors, report_calls, wire
from placeable_plugin.core import ledger_calls as calls
from placeable_plugin.ledger import (
    attempts,
    booking,
    census,
    claims,
    events,
    faults,
    floors,
    policy,
    private,
    snapshot,
    suspension,
    sweep,
    transaction,
    upkeep,
)


def _ping(context: Any, call: calls.Ping) -> None:
    with transaction.read(context) as session:
        session.execute(sa.select(floors.EXIST))


HANDLERS: dict[type[wire.Call], Callable[[Any, Any], Any]] = {
    calls.Ping: _ping,
    calls.ReadClock: attempts.read_clock,
    calls.CancelAttempt: attempts.cancel,
    calls.CountFault: faults.count,
    calls.ReadSnapshot: snapshot.read_snapshot,
    calls.ListClaims: claims.list_claims,
    calls.FindHolds: claims.find_holds,
    calls.WriteClaim: booking.write_claim,
    calls.EndClaim: claims.end_claim,
    calls.ListEvents: events.list_events,
    calls.RecordEvents: events.record_events,
    calls.RetractConsumed: events.retract_consumed,
    calls.Notified: events.notified,
    calls.ReadFloors: floors.read_floors,
    calls.Sweep: sweep.sweep,
    calls.NoteOutage: suspension.note_outage,
    calls.Tend: upkeep.tend,
    calls.Follow: upkeep.follow,
    calls.Trim: upkeep.trim,
    report_calls.ReadCensus: census.read_census,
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
