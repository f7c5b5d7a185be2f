"""The table of the ledger's routes in Placement, which only Nova's services call."""

from collections.abc import Callable
from typing import Any

import webob
from oslo_log import log as logging

from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import report_calls, upkeep_calls, wire
from placeable_plugin.ledger import policy, private
from placeable_plugin.ledger.handlers import (
    attempt,
    claim,
    event,
    fault,
    hold,
    report,
    room,
    upkeep,
)

LOG = logging.getLogger(__name__)

Handler = Callable[[Any, Any], Any]

HANDLERS: dict[type[wire.LedgerCall[Any]], Handler] = {
    calls.PingLedger: room.ping,
    calls.ReadRoom: room.read_room,
    calls.ReadHardware: room.read_hardware,
    calls.ReadFloors: room.read_floors,
    calls.ListClaims: claim.list_claims,
    calls.FindHolds: claim.find_holds,
    calls.WriteClaim: claim.write_claim,
    calls.EndClaim: claim.end_claim,
    calls.ReadClock: attempt.read_clock,
    calls.CancelAttempt: attempt.cancel,
    calls.ListEvents: event.list_events,
    calls.RecordEvents: event.record_events,
    calls.RetractConsumed: event.retract_consumed,
    calls.CountFault: fault.count,
    upkeep_calls.MarkNotified: event.mark_notified,
    upkeep_calls.BeginUpkeep: upkeep.begin,
    upkeep_calls.NoteOutage: upkeep.note_outage,
    upkeep_calls.RelocateHolds: hold.relocate,
    upkeep_calls.RecordNeeds: hold.record_needs,
    upkeep_calls.FollowServer: hold.follow,
    upkeep_calls.EnforceQuota: hold.enforce_quota,
    report_calls.ReportLedger: report.report,
}


def declarations() -> dict[str, dict[str, Any]]:
    return {
        call_type.path(): {"POST": _route(call_type, handle)}
        for call_type, handle in HANDLERS.items()
    }


def _route(call_type: type[wire.LedgerCall[Any]], handle: Handler) -> Any:
    @private.wsgify
    def route(request: webob.Request) -> None:
        context = request.environ["placement.context"]
        context.can(policy.rule_name(call_type))

        def answer(call: wire.Call[Any]) -> Any:
            try:
                return handle(context, call)
            except errors.Error as error:
                LOG.debug("Refused %s: %s %s", call.call_name, error.reason, error)
                raise
            except Exception as exc:
                raise fault.as_error(context, call, exc) from exc

        response = request.response
        response.content_type = "application/json"
        response.status, response.body = wire.serve(call_type, request.body, answer)

    return route
