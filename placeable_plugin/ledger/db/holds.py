"""Reads and writes holds."""

import collections
import uuid
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from oslo_db import exception as db_exc
from sqlalchemy import orm

from placeable_plugin.core import errors
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.claim import Displacement, Flag, Hold
from placeable_plugin.core.model.event import Event
from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol.ledger_calls import Placed
from placeable_plugin.ledger.db import events, tables, transaction
from placeable_plugin.ledger.db.room import arrivals, held, inventories
from placeable_plugin.ledger.db.transaction import Transaction

_holds, _amounts, _claims = tables.holds, tables.amounts, tables.claims
_PURGED_AT_ONCE = 5000
#: The node of an ended claim's hold.
_RETIRED = ""

_kept_by = tables.handovers.alias("kept_by")

_HOLDS = (
    sa.select(
        *(column for column in _holds.c if column is not _holds.c.needs),
        _holds.c.needs.is_not(None).label("has_needs"),
        _claims.c.uuid.label("claim_uuid"),
        _claims.c.project_id,
        _kept_by.c.server_id.label("resized"),
    )
    .join_from(_holds, _claims, _claims.c.id == _holds.c.claim_id)
    .outerjoin(_kept_by, _kept_by.c.migration_id == _holds.c.server_id)
    .order_by(_holds.c.id)
)
_AMOUNTS = sa.select(
    _amounts.c.hold_id,
    _amounts.c.provider,
    _amounts.c.resource_class,
    _amounts.c.amount,
    held.TAKEN,
).select_from(held.ALL_AMOUNTS)


class Stored(NamedTuple):
    """A hold, with what its rows and events need of its claim."""

    hold: Hold
    claim_key: int
    claim_id: str
    project_id: str
    drains: str | None
    for_server: str | None
    has_needs: bool
    #: Its node's, when it was put there with its needs.
    generation: int

    def event(self, type_: str, server_id: str | None = None, **details: Any) -> Event:
        return Event(
            type_, self.project_id, self.claim_id, self.hold.id, server_id, details
        )


def load(session: orm.Session, *where: Any) -> list[Stored]:
    """The holds of active claims, oldest first."""
    rows = session.execute(_HOLDS.where(tables.ACTIVE, *where)).all()
    return _with_amounts(session, rows, *where)


def of_claims(session: orm.Session, keys: Collection[int]) -> list[Stored]:
    """The holds of claims that this transaction has found to be active."""
    theirs = _holds.c.claim_id.in_(keys)
    return _with_amounts(session, session.execute(_HOLDS.where(theirs)).all(), theirs)


def _with_amounts(
    session: orm.Session, rows: Sequence[Any], *where: Any
) -> list[Stored]:
    if not rows:
        return []
    amounts: dict[int, Amounts] = {row.id: {} for row in rows}
    taken: dict[int, Amounts] = {}
    for key, provider, name, amount, used in session.execute(_AMOUNTS.where(*where)):
        amounts.setdefault(key, {}).setdefault(provider, {})[name] = amount
        if used:
            taken.setdefault(key, {}).setdefault(provider, {})[name] = int(used)
    return [
        Stored(
            Hold(
                row.uuid,
                row.entry,
                row.id,
                row.node,
                amounts[row.id],
                resources.less(amounts[row.id], taken[row.id])
                if row.id in taken
                else amounts[row.id],
                (row.resized or row.server_id) if row.id in taken else None,
                row.overbooked,
                row.displaced_at
                and Displacement(row.displaced_reason, row.displaced_at),
                row.ineligible_at,
                row.server_id if row.resized and row.id in taken else None,
            ),
            row.claim_id,
            row.claim_uuid,
            row.project_id,
            row.drains,
            row.for_server,
            bool(row.has_needs),
            row.generation or 0,
        )
        for row in rows
    ]


def by_id(session: orm.Session, ids: Collection[str]) -> dict[str, Stored]:
    found = load(session, _holds.c.uuid.in_(ids)) if ids else []
    return {stored.hold.id: stored for stored in found}


def add(
    txn: Transaction,
    claim_key: int,
    shapes: list[Shape],
    new: list[tuple[Placed, str | None]],
) -> None:
    """Book holds, each with the server that it adopts, if any."""
    if not new:
        return
    by_uuid = {str(uuid.uuid4()): item for item in new}
    needs = list(map(_needs, shapes))
    txn.session.execute(
        _holds.insert(),
        [
            {
                "uuid": id_,
                "claim_id": claim_key,
                "entry": placed.entry,
                "node": placed.node,
                "server_id": server,
                "drains": shapes[placed.entry].drains,
                "for_server": shapes[placed.entry].for_server,
                "needs": needs[placed.entry],
                "overbooked": False,
            }
            for id_, (placed, server) in by_uuid.items()
        ],
    )
    these = _holds.c.uuid.in_(by_uuid)
    keys = txn.session.execute(sa.select(_holds.c.uuid, _holds.c.id).where(these))
    _book(txn, [(key, claim_key, by_uuid[id_][0].amounts) for id_, key in keys])
    if any(needs):
        _note_generations(txn, these)


def record_needs(txn: Transaction, claim_key: int, shapes: list[Shape]) -> None:
    """Give a claim's holds the needs of their shapes."""
    by_entry = collections.defaultdict(list)
    for stored in of_claims(txn.session, [claim_key]):
        if shapes[stored.hold.entry].needs and not stored.has_needs:
            by_entry[stored.hold.entry].append(stored.hold)
    changed = [hold for those in by_entry.values() for hold in those]
    txn.touch(providers_of(changed))
    for entry, those in by_entry.items():
        update(txn, those, needs=_needs(shapes[entry]))
    _note_generations(txn, _holds.c.id.in_(_keys(changed)))


def flag(txn: Transaction, stored: Stored, why: Flag | None) -> None:
    since = txn.now if why == "ineligible" else None
    update(txn, [stored.hold], overbooked=bool(why), ineligible_at=since)
    if why:
        events.record(txn.session, [stored.event("overbooked", reason=why)])


def move(txn: Transaction, moves: list[tuple[Hold, int, str, Amounts]]) -> None:
    """Put each (hold, claim key) on a node, with new amounts."""
    _unbook(txn, [hold for hold, *_ in moves])
    for hold, _, node, _ in moves:
        update(
            txn,
            [hold],
            node=node,
            server_id=hold.server_id,
            overbooked=False,
            ineligible_at=None,
            displaced_reason=None,
            displaced_at=None,
        )
    _book(
        txn,
        [(hold.serial, claim_key, amounts) for hold, claim_key, _, amounts in moves],
    )
    _note_generations(txn, _holds.c.id.in_(_keys(hold for hold, *_ in moves)))


def displace(txn: Transaction, stored: Stored, reason: str) -> None:
    _unbook(txn, [stored.hold])
    events.record(txn.session, [stored.event("displaced", reason=reason)])
    update(
        txn,
        [stored.hold],
        server_id=None,
        overbooked=False,
        ineligible_at=None,
        displaced_reason=reason,
        displaced_at=txn.now,
    )


def unbind(txn: Transaction, servers: set[str]) -> None:
    """Erase bindings that have ended, so that no allocation revives one."""
    # Reading first spares the gap locks of an update that matches nothing.
    stale = list(
        txn.session.scalars(
            sa.select(_holds.c.id).where(_holds.c.server_id.in_(servers))
        )
    )
    if stale:
        txn.session.execute(
            _holds.update()
            .where(_holds.c.id.in_(stale), _holds.c.server_id.in_(servers))
            .values(server_id=None)
        )


def drop(txn: Transaction, holds: list[Hold]) -> None:
    if holds:
        _unbook(txn, holds)
        txn.session.execute(_holds.delete().where(_holds.c.id.in_(_keys(holds))))


def retire(session: orm.Session, claim_key: int) -> None:
    """Empty an ended claim's holds. Their ids stay, to tell a create what happened."""
    # No provider is locked. This waits for a move or a growth, and sees its result.
    its_own = sa.select(_holds.c.id).where(_holds.c.claim_id == claim_key)
    keys = list(session.scalars(its_own.with_for_update()))
    session.execute(_amounts.delete().where(_amounts.c.hold_id.in_(keys)))
    session.execute(
        _holds.update()
        .where(_holds.c.id.in_(keys))
        .values(
            node=_RETIRED,
            server_id=None,
            drains=None,
            for_server=None,
            overbooked=False,
        )
    )


def purge(session: orm.Session, claim_keys: Collection[int]) -> None:
    keys = session.scalars(
        sa.select(_holds.c.id).where(_holds.c.claim_id.in_(claim_keys))
    ).all()
    for start in range(0, len(keys), _PURGED_AT_ONCE):
        some = keys[start : start + _PURGED_AT_ONCE]
        session.execute(_holds.delete().where(_holds.c.id.in_(some)))


def update(txn: Transaction, holds: list[Hold], **values: Any) -> None:
    live = _holds.update().where(
        _holds.c.id.in_(_keys(holds)), _holds.c.node != _RETIRED
    )
    if holds and transaction.changed(txn.session, live.values(values)) < len(holds):
        # Its claim has just ended, which takes none of this transaction's locks.
        raise db_exc.RetryRequest(errors.unavailable("The ledger"))


def providers_of(holds: Iterable[Hold]) -> set[str]:
    return {provider for hold in holds for provider in hold.amounts}


def lacking(session: orm.Session, booked: Iterable[Amounts]) -> tuple[int, str] | None:
    """After booking these amounts: the index and class of the first that overbooks."""
    booked = list(booked)
    by_provider = inventories.read(
        session, {provider for amounts in booked for provider in amounts}
    )
    for index, amounts in enumerate(booked):
        for provider, name, _ in resources.each(amounts):
            if (
                name not in by_provider[provider]
                or by_provider[provider][name].room < 0
            ):
                return index, name
    return None


def _needs(shape: Shape) -> Any:
    return msgspec.to_builtins(shape.needs) if shape.needs else None


def _note_generations(txn: Transaction, which: Any) -> None:
    """Make stale every judgement of the nodes on which these holds were just put."""
    txn.session.execute(
        _holds.update()
        .where(which, _holds.c.needs.is_not(None))
        .values(generation=arrivals.generation_of(_holds.c.node))
    )


def _book(txn: Transaction, booked: list[tuple[int, int, Amounts]]) -> None:
    rows = [
        {
            "hold_id": key,
            "claim_id": claim_key,
            "provider": provider,
            "resource_class": name,
            "amount": amount,
        }
        for key, claim_key, amounts in booked
        for provider, name, amount in resources.each(amounts)
    ]
    if rows:
        txn.touch(str(row["provider"]) for row in rows)
        txn.session.execute(_amounts.insert(), rows)


def _unbook(txn: Transaction, holds: list[Hold]) -> None:
    if holds:
        txn.require(providers_of(holds))
        txn.session.execute(
            _amounts.delete().where(_amounts.c.hold_id.in_(_keys(holds)))
        )


def _keys(holds: Iterable[Hold]) -> list[int]:
    return [hold.serial for hold in holds]
