"""Tells a tenant why a create found no host, or took no hold.

Nothing here may fail a request, or hide why it failed.
"""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from oslo_log import log as logging

from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.model import hints, messages, refusal
from placeable_plugin.core.model.claim import Booked, Claim, Hold, booked
from placeable_plugin.core.model.event import Event
from placeable_plugin.core.model.hints import Choice
from placeable_plugin.core.model.shape import Shape, members
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.walk import best_fit, empty_cloud, placing
from placeable_plugin.nova_adapter.calls import faults, ledger
from placeable_plugin.nova_adapter.scheduling.no_host import NoHost
from placeable_plugin.nova_adapter.scheduling.request import SchedulingRequest
from placeable_plugin.scheduler import health, walks
from placeable_plugin.scheduler.cloud import Cloud, Snapshot

LOG = logging.getLogger(__name__)

#: Why a hold was missed, from the nearest miss to the farthest.
_MISSES = ("node_refused", "special_resources", "hold_too_small", "no_match")


def explained(
    cloud: Cloud, request: SchedulingRequest, refused: NoHost, own: Iterable[Hold]
) -> NoHost:
    """Nova's refusal, with the walk's explanation after it."""
    with _only_logging("explain the refusal of", request):
        try:
            snapshot = cloud.snapshot(
                request.context, [request.project_id], cells=[request.cell]
            )
            shape = request.shape(snapshot.claims)
            why = _walk(snapshot, request, shape, own)
        except errors.Error as error:
            if error.reason != "unavailable":
                raise
            LOG.warning("Cannot explain the refusal of %s: %s", request.servers, error)
            return unexplained(refused, error)
        if request.takes_holds:
            holds = (i for i in booked(snapshot.claims) if i.hold.id == why.hold_id)
            details = messages.about_shape(why, [shape]).to_dict()
            with _only_logging("record the refusal of", request):
                about = next(holds, None)
                _record(request, "create_refused", request.servers, about, details)
        return _adding(refused, messages.fault(why))
    return refused


def unexplained(refused: NoHost, error: errors.Error) -> NoHost:
    """Nova's refusal, marked as saying nothing about room."""
    transient = str(error.transient).lower()
    return _adding(refused, f"reason={error.reason} transient={transient}")


def failure(reason: str, why: errors.Error) -> NoHost:
    """The refusal of a request that could not be scheduled at all."""
    advice = "Try again." if why.transient else "Ask the operator."
    return unexplained(NoHost(f"{reason} {advice}"), why)


def missed(
    request: SchedulingRequest,
    claims: list[Claim],
    taken: Mapping[str, str | None],
    lost: Iterable[str],
) -> None:
    """Record why servers took none of the project's available holds.

    :param taken: each server, with the id of its hold if it has one
    :param lost: the ids of holds that rivals took
    """
    servers = [server for server, hold in taken.items() if not hold]
    if not (servers and claims):
        return
    but = {*taken.values(), *lost}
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


def undone(request: SchedulingRequest, holds: Mapping[str, str | None]) -> None:
    """Take back the events of servers that had a hold only until their run failed."""
    if servers := [server for server, hold in holds.items() if hold]:
        with _only_logging("retract the events of", request):
            ledger.call(request.context, calls.RetractConsumed(servers))


def _adding(refused: NoHost, words: str) -> NoHost:
    return refused.adding(words) if CONF.placeable.explain_faults else refused


def _walk(
    snapshot: Snapshot, request: SchedulingRequest, shape: Shape, own: Iterable[Hold]
) -> refusal.Refusal:
    prepared = request.prepare(snapshot.hosts, shape)
    if request.takes_holds:
        prepared = walks.with_holds(snapshot, prepared, request.choice)
    prepared = dataclasses.replace(prepared, own=list(own))
    start = walks.Walks(snapshot, [prepared], moving=request.servers).for_creates
    walk = start()
    for hold in prepared.own:
        walk.hosts.release(hold)
    found = placing.greedy(walk, [prepared], members([shape])).refusal
    health.rule_out_outage(snapshot)
    if found:
        why = empty_cloud.correct(found, start(), [(prepared, shape.count)])
    else:  # The guard refused it, or the room has only just come free.
        why = refusal.by_guard("allocation")
    LOG.debug("No host was found for %s: %s", request.servers, why)
    if prepared.offers and not why.hold_id:
        return dataclasses.replace(why, hold_id=prepared.offers[0].hold.id)
    return why


def _record(
    request: SchedulingRequest,
    type_: str,
    servers: list[str],
    about: Booked | None,
    details: dict[str, Any],
) -> None:
    claim_id, hold_id = (about.claim.id, about.hold.id) if about else (None, None)
    events = [
        Event(type_, request.project_id, claim_id, hold_id, server, details)
        for server in servers
    ]
    ledger.call(request.context, calls.RecordEvents(events))


@contextlib.contextmanager
def _only_logging(job: str, request: SchedulingRequest) -> Iterator[None]:
    try:
        yield
    except errors.Error as error:
        LOG.warning("Cannot %s %s: %s", job, request.servers, error)
    except Exception as exc:
        faults.as_error(request.context, "scheduler", f"{job} {request.servers}", exc)
