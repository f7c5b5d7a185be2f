"""Creates and changes claims."""

import dataclasses
import datetime
from collections.abc import Container
from typing import Any

import msgspec
import sqlalchemy as sa

from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.model.claim import Claim, Event
from placeable_plugin.ledger.booking import standing
from placeable_plugin.ledger.db import attempts, claims, events, holds, tables, transaction
from placeable_plugin.ledger.db.room import floors
from placeable_plugin.ledger import private
from placeable_plugin.ledger.booking.change import Change
from placeable_plugin.ledger.db.transaction import Transaction

_claims = tables.claims
#: A renewal this close to expiry could commit after another write took the room.
_LAST_MINUTE = datetime.timedelta(seconds=60)


def write_claim(context: Any, call: calls.WriteClaim) -> calls.Written:
    return transaction.write(context, lambda txn: _write(txn, call))


def _write(txn: Transaction, call: calls.WriteClaim) -> calls.Written:
    session = txn.session
    this = claims.SELECT.where(_claims.c.uuid == call.id)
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
    standing.check_rows(session, call, old, new)
    change = None
    if call.shapes is not None or call.rebook:
        change = Change(txn, call, row.id if row else None, old.shapes, new.shapes)
        standing.check_quota(session, call, change)
        standing.check_share(session, call, new, change)
        if need := change.need():
            as_of = row.updated_at if row else None
            return calls.Written(need=dataclasses.replace(need, as_of=as_of))
        if call.rebook and not change.grows:
            return calls.Written(claims.load(session, this)[0])

    commitment = _lock(txn, call, old, new, grows=bool(change and change.grows))
    key = _store(txn, call, row, new)
    if change:
        change.apply(key)
        standing.check_room(session, change)
    if commitment:
        standing.check_floors(
            session, new, commitment, granting=_grants(old, new, call)
        )
    (claim,) = claims.load(session, this)
    adoptions = _adoptions(claim, change.adopted) if change else []
    events.record(session, [_event(call, old, new), *adoptions])
    attempts.check(txn, call.attempt)
    return calls.Written(claim, created=not row)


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
    return dataclasses.replace(new, limits=standing.limits(new, granted, call.limits))


def _grants(old: Claim, new: Claim, call: calls.WriteClaim) -> list[str]:
    """The dimensions in which the call asks for a higher limit."""
    return floors.risen(old.limits or {}, new.limits or {}) if call.limits else []


def _lock(
    txn: Transaction, call: calls.WriteClaim, old: Claim, new: Claim, *, grows: bool
) -> floors.Sums | None:
    """Take the wider locks that a change may need.

    :return: the project's commitment beforehand, if floors must be checked
    """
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
        return floors.commitment(session, call.project_id)
    return None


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
