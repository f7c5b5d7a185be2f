"""Records and lists events."""

from typing import Any

import sqlalchemy as sa

from placeable_plugin.core.model.event import Event
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.ledger.db import events, paging, tables, transaction

_events = tables.events
_OF_A_DRAIN = sa.exists().where(
    tables.claims.c.uuid == _events.c.claim_id, tables.claims.c.drain_host.is_not(None)
)


def record_events(context: Any, call: calls.RecordEvents) -> None:
    transaction.write(context, lambda txn: events.record(txn.session, call.events))


def retract_consumed(context: Any, call: calls.RetractConsumed) -> None:
    latest = (
        sa.select(sa.func.max(_events.c.id))
        .where(_events.c.type == "consumed", _events.c.server_id.in_(call.servers))
        .group_by(_events.c.server_id)
    )

    def job(txn: transaction.Transaction) -> None:
        txn.session.execute(
            _events.update()
            .where(_events.c.id.in_(txn.session.scalars(latest).all()))
            .values(type=events.RETRACTED, notify_at=None)
        )

    transaction.write(context, job)


def list_events(context: Any, call: calls.ListEvents) -> list[Event]:
    scope = [] if call.project_id is None else [_events.c.project_id == call.project_id]
    if not call.drains:
        scope.append(~_OF_A_DRAIN)
    scope.append(_events.c.batch.is_not(None))
    query = sa.select(_events).where(events.LISTED, *scope)
    for column in ("claim_id", "server_id"):
        if (value := getattr(call, column)) is not None:
            query = query.where(_events.c[column] == value)
    events.put_in_order(context)
    with transaction.read(context) as session:
        query = paging.page(
            session,
            query,
            events.ORDER,
            scope,
            call.limit,
            call.marker,
            newest_first=False,
        )
        return [events.from_row(row) for row in session.execute(query)]


def mark_notified(context: Any, call: upkeep_calls.MarkNotified) -> None:
    sent = (
        _events.update().where(_events.c.uuid.in_(call.events)).values(notify_at=None)
    )
    transaction.write(context, lambda txn: txn.session.execute(sent))
