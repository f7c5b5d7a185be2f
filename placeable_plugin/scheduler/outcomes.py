"""Tells a tenant why a create found no host, or took no hold.

Nothing here may fail a request, or hide why it failed.
"""

from collections.abc import Iterable
from typing import Any

from nova import exception
from oslo_log import log as logging

from placeable_plugin.compute import ledger
from placeable_plugin.conf import CONF
from placeable_plugin.core import best_fit, errors, hints, messages, placing, refusal
from placeable_plugin.core import ledger_calls as calls
from placeable_plugin.core.claim import Claim, Event, Hold, booked
from placeable_plugin.core.hints import Choice
from placeable_plugin.scheduler import asks
from placeable_plugin.scheduler.hosts import Walks
from placeable_plugin.scheduler.request import Request
from placeable_plugin.scheduler.snapshot import Cloud

LOG = logging.getLogger(__name__)

_FAULT_LENGTH = 255
#: Nova gives no reason when Placement has no candidate, and this one otherwise.
_NOVAS_REASON = "There are not enough hosts available."


def explained(
    cloud: Cloud, request: Request, refused: Any, own: Iterable[Hold]
) -> Exception:
    """Nova's refusal, with the walk's explanation after it."""
    try:
        why = _explain(cloud, request, own)
    except errors.Error as error:
        LOG.warning("Cannot explain why %s found no host: %s", request.servers, error)
        return refused
    except Exception:
        LOG.exception("Cannot explain why %s found no host", request.servers)
        return refused
    reason = refused.kwargs.get("reason") or _NOVAS_REASON
    fault = exception.NoValidHost(reason=f"{reason} {messages.fault(why)}")
    fits = len(fault.format_message()) <= _FAULT_LENGTH
    return fault if CONF.placeable.explain_faults and fits else refused


def missed(request: Request, claims: list[Claim], servers: list[str]) -> None:
    """Record why servers took none of the project's available holds."""
    shape = request.shape(claims)
    reasons = ["node_refused", "special_resources", "hold_too_small", "no_match"]
    misfits = [
        (best_fit.misfit(item, shape, Choice()) or "node_refused", item)
        for item in booked(claims, "available")
        if not item.claim.drain_host
    ]
    if not misfits:
        return
    reason, nearest = min(misfits, key=lambda pair: reasons.index(pair[0]))
    details = {"reason": "opted_out" if request.choice.hold == hints.NONE else reason}
    _record(
        request,
        [
            Event(
                "hold_missed",
                shape.project_id,
                nearest.claim.id,
                nearest.hold.id,
                server,
                details,
            )
            for server in servers
        ],
    )


def _explain(cloud: Cloud, request: Request, own: Iterable[Hold]) -> refusal.Refusal:
    snapshot = cloud.snapshot(request.context, [request.spec.project_id])
    shape = request.shape(snapshot.claims)
    ask = asks.for_spec(snapshot, shape, request.spec.obj_clone())
    if not request.is_move:
        ask = ask.with_holds(snapshot, request.choice)
    walk = Walks(snapshot, [ask], moving=request.servers).for_creates()
    for hold in own:
        walk.release(hold)
    outcome = placing.greedy(walk, [ask], placing.members([shape]))
    snapshot.require_complete()
    # If it fits now, the guard refused it or the room has only just come free.
    why = outcome.refusal or refusal.by_guard("allocation")
    if not request.is_move:
        claim_id = next(
            (i.claim.id for i in booked(snapshot.claims) if i.hold.id == why.hold_id),
            None,
        )
        details = messages.error(why, messages.sentence(why, shape)).to_dict()
        _record(
            request,
            [
                Event(
                    "create_refused",
                    shape.project_id,
                    claim_id,
                    why.hold_id,
                    server,
                    details,
                )
                for server in request.servers
            ],
        )
    return why


def _record(request: Request, events: list[Event]) -> None:
    try:
        ledger.call(request.context, calls.RecordEvents(events))
    except errors.Error as error:
        LOG.warning(
            "Cannot record %s for %s: %s", events[0].type, request.servers, error
        )
