"""Tells a tenant why a create found no host, or took no hold.

Nothing here may fail a request, or hide why it failed.
"""

import contextlib
import dataclasses
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

from nova import exception
from oslo_log import log as logging

from placeable_plugin.nova_adapter.calls import faults, ledger
from placeable_plugin.conf import CONF
from placeable_plugin.core.walk import best_fit, empty_cloud, placing
from placeable_plugin.core import errors
from placeable_plugin.core.model import hints, messages, refusal
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.model.claim import Booked, Claim, Event, Hold, booked
from placeable_plugin.core.model.hints import Choice
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.nova_adapter.walk import preparation
from placeable_plugin.scheduler import health
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.nova_adapter.scheduling.request import Request
from placeable_plugin.nova_adapter.hosts.view import Snapshot
from placeable_plugin.scheduler.walks import Walks

LOG = logging.getLogger(__name__)

_FAULT_LENGTH = 255
#: Nova gives no reason when Placement has no candidate, and this one otherwise.
NOVAS_REASON = "There are not enough hosts available."
#: Why a hold was missed, from the nearest miss to the farthest.
_MISSES = ("node_refused", "special_resources", "hold_too_small", "no_match")


def explained(
    cloud: Cloud, request: Request, refused: Any, own: Iterable[Hold]
) -> Exception:
    """Nova's refusal, with the walk's explanation after it."""
    with _only_logging("explain the refusal of", request):
        try:
            snapshot = cloud.snapshot(
                request.context, [request.spec.project_id], cells=[request.cell]
            )
            shape = request.shape(snapshot.claims)
            why = _walk(snapshot, request, shape, own)
        except errors.Error as error:
            if error.reason != "unavailable":
                raise
            LOG.warning("Cannot explain the refusal of %s: %s", request.servers, error)
            return unexplained(refused, error)
        if not request.is_move:
            holds = (i for i in booked(snapshot.claims) if i.hold.id == why.hold_id)
            details = messages.error(why, messages.sentence(why, shape)).to_dict()
            with _only_logging("record the refusal of", request):
                about = next(holds, None)
                _record(request, "create_refused", request.servers, about, details)
        return _adding(refused, messages.fault(why))
    return refused


def unexplained(refused: Any, error: errors.Error) -> Exception:
    """Nova's refusal, marked as saying nothing about room."""
    transient = str(error.transient).lower()
    return _adding(refused, f"reason={error.reason} transient={transient}")


def missed(
    request: Request,
    claims: list[Claim],
    servers: list[str],
    *,
    but: Container[str | None],
) -> None:
    """Record why servers took none of the project's available holds.

    :param but: the ids of holds that are available no longer
    """
    with _only_logging("record the holds missed by", request):
        shape = request.shape(claims)
        misfits = [
            (best_fit.misfit(item, shape, Choice()) or "node_refused", item)
            for item in best_fit.chosen(claims, Choice())
            if item.hold.state == "available" and item.hold.id not in but
        ]
        if misfits:
            reason, nearest = min(misfits, key=lambda pair: _MISSES.index(pair[0]))
            if request.choice.hold == hints.NONE:
                reason = "opted_out"
            _record(request, "hold_missed", servers, nearest, {"reason": reason})


def undone(request: Request, holds: Mapping[str, str | None]) -> None:
    """Take back the events of servers that had a hold only until their pass failed."""
    if servers := [server for server, hold in holds.items() if hold]:
        with _only_logging("retract the events of", request):
            ledger.call(request.context, calls.RetractConsumed(servers))


def _adding(refused: Any, words: str) -> Exception:
    reason = refused.kwargs.get("reason") or NOVAS_REASON
    fault = exception.NoValidHost(reason=f"{reason} {words}")
    fits = len(fault.format_message()) <= _FAULT_LENGTH
    return fault if fits and CONF.placeable.explain_faults else refused


def _walk(
    snapshot: Snapshot, request: Request, shape: Shape, own: Iterable[Hold]
) -> refusal.Refusal:
    ask = preparation.for_spec(snapshot, shape, request.spec.obj_clone())
    if not request.is_move:
        ask = ask.with_holds(snapshot, request.choice)
    walks = Walks(snapshot, [ask], moving=request.servers)
    walk = walks.for_creates()
    for hold in own:
        walk.release(hold)
    outcome = placing.greedy(walk, [ask], placing.members([shape]))
    health.rule_out_outage(snapshot)
    # If it fits now, the guard refused it or the room has only just come free.
    why = outcome.refusal or refusal.by_guard("allocation")
    if outcome.refusal:
        why = empty_cloud.correct(why, walks.for_creates(), [(ask, shape.count)])
    if ask.offers and not why.hold_id:
        return dataclasses.replace(why, hold_id=ask.offers[0].hold.id)
    return why


def _record(
    request: Request,
    type_: str,
    servers: list[str],
    about: Booked | None,
    details: dict[str, Any],
) -> None:
    claim_id, hold_id = (about.claim.id, about.hold.id) if about else (None, None)
    events = [
        Event(type_, request.spec.project_id, claim_id, hold_id, server, details)
        for server in servers
    ]
    ledger.call(request.context, calls.RecordEvents(events))


@contextlib.contextmanager
def _only_logging(job: str, request: Request) -> Iterator[None]:
    try:
        yield
    except errors.Error as error:
        LOG.warning("Cannot %s %s: %s", job, request.servers, error)
    except Exception as exc:
        faults.as_error(request.context, "scheduler", f"{job} {request.servers}", exc)
