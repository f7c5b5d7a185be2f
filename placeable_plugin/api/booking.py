"""Sends a write of a claim to the ledger, through a scheduler if it needs new room."""

import dataclasses
import functools
from collections.abc import Callable

from placeable_plugin.api import attempts
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.model.claim import Claim
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import scheduler_calls
from placeable_plugin.nova_adapter import quota
from placeable_plugin.nova_adapter.calls import ledger, scheduler
from placeable_plugin.nova_adapter.context import Context

#: How often a change starts again because the claim was written during its walk.
_ROUNDS = 12


def create(context: Context, write: calls.WriteClaim) -> calls.Written:
    return _book(context, write)


def change(context: Context, write: calls.WriteClaim, old: Claim) -> calls.Written:
    # Reading quota can involve Keystone and every cell, which a shrink must not need.
    write = dataclasses.replace(write, quota=None)
    written = _attempt(context, write, functools.partial(ledger.call, context))
    return _grow(context, write, old) if written.missing else written


def end(context: Context, claim: Claim, if_match: list[str] | None) -> None:
    def send(attempt: calls.Attempt) -> None:
        ledger.call(context, calls.EndClaim(claim.id, if_match, attempt))

    attempts.run(context, claim.project_id, send)


def _attempt(
    context: Context,
    write: calls.WriteClaim,
    send: Callable[[calls.WriteClaim], calls.Written],
) -> calls.Written:
    return attempts.run(
        context,
        write.project_id,
        lambda attempt: send(dataclasses.replace(write, attempt=attempt)),
    )


def _grow(context: Context, write: calls.WriteClaim, old: Claim) -> calls.Written:
    """Book, and start again if a rival has changed the claim in the meantime."""
    for _ in range(_ROUNDS - 1):
        try:
            return _book(context, write, old)
        except errors.Error as error:
            if error.reason != "claim_busy":
                raise
    return _book(context, write, old)


def _book(
    context: Context, write: calls.WriteClaim, old: Claim | None = None
) -> calls.Written:
    """Read quota, which a slow cell can delay, and only then begin the attempt."""
    figures = {}
    if not (write.drain_host or (old and old.drain_host)):
        shapes = write.shapes or (old.shapes if old else [])
        figures = quota.of_shapes(context, write.project_id, shapes)
    write = dataclasses.replace(write, quota=figures)
    return _attempt(context, write, functools.partial(_send, context))


def _send(context: Context, write: calls.WriteClaim) -> calls.Written:
    """Only a write that needs new room involves a scheduler."""
    missing = _all_missing(write)
    written = calls.Written(missing=missing) if missing else ledger.call(context, write)
    if written.missing:
        # The broker may deliver this after this worker has died, and a rival has won.
        write = dataclasses.replace(write, as_of=written.missing.as_of)
        book = scheduler_calls.Book(write, written)
        return scheduler.call(context, book, timeout=CONF.placeable.max_booking_time)
    return written


def _all_missing(write: calls.WriteClaim) -> calls.MissingHolds | None:
    """What the ledger would say of a new claim that adopts nothing.

    One that is larger than a dry run must pass the ledger's ceilings before a walk.
    """
    shapes = write.shapes or []
    counts = [shape.count for shape in shapes]
    if not write.creates or any(shape.servers for shape in shapes):
        return None
    small = 0 < sum(counts) <= CONF.placeable.max_dry_run_members
    return calls.MissingHolds(shapes, counts, [], []) if small else None
