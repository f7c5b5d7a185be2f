"""The write that creates or changes one claim."""

import dataclasses
import datetime
from collections.abc import Container
from typing import Any

import msgspec
import sqlalchemy as sa
from oslo_log import log as logging

from placeable_plugin.core import errors
from placeable_plugin.core.admission import check
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.claim import Claim
from placeable_plugin.core.model.event import Event
from placeable_plugin.core.model.shape import total_size
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.ledger import private
from placeable_plugin.ledger.booking.change import Change
from placeable_plugin.ledger.booking.standing import StoredStanding
from placeable_plugin.ledger.db import (
    attempts,
    claims,
    events,
    holds,
    tables,
    transaction,
)
from placeable_plugin.ledger.db.room import floors
from placeable_plugin.ledger.db.transaction import Transaction

LOG = logging.getLogger(__name__)

_claims = tables.claims
#: A renewal this close to expiry could commit after another write took the room.
_LAST_MINUTE = datetime.timedelta(seconds=60)


def write(txn: Transaction, call: calls.WriteClaim) -> calls.Written:
    """Create or change a claim, or say which holds a walk must find first."""
    session, this = txn.session, claims.SELECT.where(_claims.c.uuid == call.id)
    row = session.execute(this).first()
    if row and call.creates:
        _check_repeat(row, call)
        return calls.Written(claims.load(session, this)[0])
    old = _blank(txn, call) if call.creates else _existing(row, call)
    new = _changed(txn, old, row.granted if row else None, call)

    # Not before now, so that bad input writes nothing, not even a lock's row.
    txn.require(
        (provider for placed in call.placed for provider in placed.amounts),
        project_id=call.project_id,
    )
    change = Change(txn, call, row.id if row else None, old.shapes, new.shapes)
    missing = change.missing()
    refused = _refusal(txn, call, old, new, change, is_placed=not missing)
    if refused and not check.is_for_floors(refused):
        raise refused
    if missing:
        as_of = row.updated_at if row else None
        return calls.Written(missing=dataclasses.replace(missing, as_of=as_of))
    if call.rebook and not change.grows:
        return calls.Written(claims.load(session, this)[0])

    change.apply(_store(txn, call, row, new))
    change.require_room()
    if refused:  # Only now, because a lack of room is the better explanation.
        raise refused
    (claim,) = claims.load(session, this)
    events.record(session, [_event(call, old, new), *_adoptions(claim, change.adopted)])
    attempts.check(txn, call.attempt)
    LOG.debug("Writing claim %s, which has %d holds", claim.id, len(claim.holds))
    return calls.Written(claim, created=not row)


def _refusal(
    txn: Transaction,
    call: calls.WriteClaim,
    old: Claim,
    new: Claim,
    change: Change,
    *,
    is_placed: bool,
) -> errors.Error | None:
    """The error of the first ceiling that the write would pass, if any.

    :param is_placed: whether it has all its holds. Before a walk, floors are left out.
    """
    standing = StoredStanding(txn.session, call.project_id)
    if new.name != old.name and standing.has_claim_named(new.name):
        return errors.Error(
            409, "name_in_use", f"The project has an active claim named {new.name!r}."
        )
    granted, floor_change = _grants(old, new, call), None
    if is_placed and _lock_for_floors(txn, call, old, new, grows=change.grows):
        floor_change = standing.floor_change(old, new, change, granted)
    booking = check.Booking(
        new.shapes,
        change.plan.wanted,
        change.gain(),
        had=None if call.creates else sum(shape.count for shape in old.shapes),
        dropped={hold.id for hold in change.plan.drop},
        adopted=[
            (p.entry, resources.total(rest)) for p, rest in change.adopted.values()
        ],
        is_drain=bool(new.drain_host),
        floor_change=floor_change,
    )
    return check.first_error(booking, standing, call.ceilings, call.quota or {})


def _check_repeat(row: sa.Row[Any], call: calls.WriteClaim) -> None:
    mine = row.project_id == call.project_id
    if mine and not row.active:
        raise errors.claim_ended(call.id)
    if not mine or row.fingerprint != call.fingerprint:
        raise errors.Error(409, "id_in_use", f"A different claim has the id {call.id}.")


def _blank(txn: Transaction, call: calls.WriteClaim) -> Claim:
    now = txn.now
    return Claim(
        call.id,
        "",
        call.project_id,
        call.user_id,
        "active",
        "any",
        None,
        call.drain_host,
        [],
        now,
        now,
        now,
    )


def _existing(row: sa.Row[Any] | None, call: calls.WriteClaim) -> Claim:
    if not row or row.deleted or row.project_id != call.project_id:
        raise errors.not_found("Claim", call.id)
    if not row.active:
        raise errors.claim_ended(call.id)
    claim = claims.matching(row, call.if_match)
    if call.as_of not in (None, claim.updated_at):
        raise errors.claim_busy()
    return claim


def _changed(
    txn: Transaction, old: Claim, granted: dict[str, int] | None, call: calls.WriteClaim
) -> Claim:
    expires_at = call.expires_at
    if call.expires_in is not None:
        expires_at = txn.now + datetime.timedelta(seconds=call.expires_in)
    if expires_at and expires_at <= txn.now:
        raise errors.invalid("Invalid claim.expires_at: it must be in the future.")
    given = {
        "name": call.name,
        "match": call.match,
        "shapes": call.shapes,
        "expires_at": expires_at,
    }
    new = dataclasses.replace(old, **{k: v for k, v in given.items() if v is not None})  # type: ignore[arg-type]
    return dataclasses.replace(new, limits=_limits(new, granted, call.limits))


def _limits(
    claim: Claim, granted: dict[str, int] | None, asked: dict[str, int] | None
) -> dict[str, int] | None:
    """A claim's limits: its grant, or its holds while those are more."""
    counts = [shape.count for shape in claim.shapes]
    sums = resources.dimensions(total_size(claim.shapes, counts))
    for name, limit in (asked or {}).items():
        if limit < sums[name]:
            raise errors.invalid(
                f"Invalid claim.limits.{name}: {limit} is less than the {sums[name]} "
                "that the claim's shapes hold."
            )
    kept = granted if asked is None else asked
    return (
        {name: max(limit, sums[name]) for name, limit in kept.items()} if kept else None
    )


def _grants(old: Claim, new: Claim, call: calls.WriteClaim) -> list[str]:
    """The dimensions in which the call asks for a higher limit."""
    risen = resources.uncovered(new.limits or {}, by=old.limits or {})
    return risen if call.limits else []


def _lock_for_floors(
    txn: Transaction, call: calls.WriteClaim, old: Claim, new: Claim, *, grows: bool
) -> bool:
    """Take the wider locks that a write may need, and say whether floors concern it."""
    session = txn.session
    renewed = not call.creates and new.expires_at > old.expires_at
    late = renewed and old.expires_at - txn.now < _LAST_MINUTE
    granting = _grants(old, new, call)
    if granting or (late and new.limits):
        # Writes that began while there were no floors hold only their providers.
        txn.require(cloud=True)
        txn.touch(session.scalars(sa.select(private.providers.c.uuid)))
    elif late:
        its_own = holds.load(session, _claims.c.uuid == call.id)
        txn.touch(holds.providers_of(stored.hold for stored in its_own))
    if granting or (grows and session.scalar(sa.select(floors.EXIST))):
        txn.require(cloud=True)
        return True
    return False


def _store(
    txn: Transaction, call: calls.WriteClaim, row: sa.Row[Any] | None, new: Claim
) -> int:
    values = {
        "name": new.name,
        "matches": new.match,
        "limits": new.limits,
        "limited": bool(new.limits),
        "expires_at": new.expires_at,
        "expiry_noted": bool(
            row and row.expiry_noted and row.expires_at == new.expires_at
        ),
        "updated_at": txn.now,
        "quota_settings": call.quota_settings,
    }
    if call.limits is not None:
        values["granted"] = call.limits or None
    if call.shapes is not None or not row:
        values["shapes"] = msgspec.to_builtins(new.shapes)
        # Holds of format 1 that it keeps still wait for upkeep to record theirs.
        values["has_needs"] = (not row or row.has_needs) and all(
            shape.needs is not None for shape in new.shapes
        )
    if row:
        still_active = _claims.update().where(_claims.c.id == row.id, tables.ACTIVE)
        if not transaction.changed(txn.session, still_active.values(values)):
            raise errors.claim_ended(call.id)
        return row.id
    insert = _claims.insert().values(
        uuid=new.id,
        project_id=new.project_id,
        user_id=new.user_id,
        fingerprint=call.fingerprint,
        drain_host=new.drain_host,
        created_at=txn.now,
        deleted=False,
        **values,
    )
    return txn.session.connection().execute(insert).lastrowid


def _adoptions(claim: Claim, servers: Container[str]) -> list[Event]:
    details = {"adopted": True}
    return [
        Event("consumed", claim.project_id, claim.id, hold.id, hold.server_id, details)
        for hold in claim.holds
        if hold.server_id in servers
    ]


def _event(call: calls.WriteClaim, old: Claim, new: Claim) -> Event:
    details: dict[str, Any] = {"holds": sum(shape.count for shape in new.shapes)}
    if call.creates:
        type_ = "booked"
    elif call.rebook:
        type_, details = "rebooked", {"holds": len(call.placed)}
    else:
        type_ = "changed"
        names = ("name", "shapes", "match", "limits", "expires_at")
        details["fields"] = [n for n in names if getattr(old, n) != getattr(new, n)]
    return Event(type_, new.project_id, new.id, details=details)
