"""Events, which are also the outbox of notifications."""

import datetime
import uuid
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core.model.event import Event
from placeable_plugin.ledger.db import tables, transaction

#: A notification only: it records no change, so it is not listed.
EXPIRING = "expiring"
#: It has been undone. Its row stays, since a reader may have it as a marker.
RETRACTED = "retracted"

_events = tables.events
LISTED = _events.c.type.not_in([EXPIRING, RETRACTED])
_INSERT = _events.insert().values(at=tables.Now(), notify_at=tables.Now())
#: How long a scheduler has to send the events that it took.
_LEASE = datetime.timedelta(seconds=60)
_SENT_AT_ONCE = 1000
ORDER = [_events.c.batch, _events.c.id]
_UNORDERED = (
    sa.select(_events.c.id).where(_events.c.batch.is_(None)).order_by(_events.c.id)
)
_ORDERED_AT_ONCE = 5000


def record(session: orm.Session, events: Iterable[Event]) -> None:
    rows = [
        {
            "uuid": str(uuid.uuid4()),
            "type": event.type,
            "project_id": event.project_id,
            "claim_id": event.claim_id,
            "hold_id": event.hold_id,
            "server_id": event.server_id,
            "details": event.details,
        }
        for event in events
    ]
    if rows:
        session.execute(_INSERT, rows)


def put_in_order(context: Any) -> None:
    """Give the events that have been committed their places at the end of the list.

    Ids are not in the order of commits, so a reader who went by them would miss an
    event that commits after a later one. Batches are made one at a time.
    """

    def job(txn: transaction.Transaction) -> int:
        ids = txn.session.scalars(_UNORDERED.limit(_ORDERED_AT_ONCE)).all()
        last = txn.session.scalar(sa.select(sa.func.max(_events.c.batch))) or 0
        txn.session.execute(
            _events.update().where(_events.c.id.in_(ids)).values(batch=last + 1)
        )
        return len(ids)

    with transaction.read(context) as session:
        more = session.scalar(_UNORDERED.limit(1)) is not None
    while more:
        done = transaction.write(context, job, lock=tables.EVENT_ORDER)
        more = done == _ORDERED_AT_ONCE


def take_unsent(txn: transaction.Transaction) -> list[Event]:
    due = _events.c.notify_at <= txn.now
    rows = txn.session.execute(
        sa.select(_events)
        .where(due)
        .order_by(_events.c.notify_at, _events.c.id)
        .limit(_SENT_AT_ONCE)
    ).all()
    if not rows:
        return []
    lease = (
        _events.update()
        .where(_events.c.id.in_([row.id for row in rows]), due)
        .values(notify_at=txn.now + _LEASE)
    )
    # If another scheduler got some first, the rest come again after the lease.
    mine = transaction.changed(txn.session, lease) == len(rows)
    return [from_row(row) for row in rows if mine]


def from_row(row: sa.Row[Any]) -> Event:
    return Event(
        row.type,
        row.project_id,
        row.claim_id,
        row.hold_id,
        row.server_id,
        row.details,
        row.uuid,
        row.at,
    )
