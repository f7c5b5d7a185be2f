"""Sums over the whole ledger, for the reports."""

import collections
import datetime
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core.protocol import report_calls as calls
from placeable_plugin.ledger.db import (
    claims,
    events,
    faults,
    suspension,
    tables,
    transaction,
)
from placeable_plugin.ledger.db.room import floors, held

_claims, _holds, _amounts = tables.claims, tables.holds, tables.amounts
_events = tables.events

#: Events are purged, so a count of all of them would fall. A window's stays true.
_WINDOWS = {"5m": datetime.timedelta(minutes=5), "1h": datetime.timedelta(hours=1)}

# It is one column because the driver's cost for each value is most of the time.
_AMOUNTS = sa.select(
    sa.func.json_array(
        _holds.c.id,
        _holds.c.node,
        _amounts.c.claim_id,
        _amounts.c.resource_class,
        _amounts.c.amount,
        held.TAKEN,
    )
).select_from(held.AMOUNTS)
_CLAIMS = sa.select(
    _claims.c.id, _claims.c.project_id, _claims.c.uuid, _claims.c.name
).where(tables.ACTIVE)
_DISPLACED = (
    sa.select(
        _holds.c.uuid,
        _claims.c.uuid,
        _claims.c.project_id,
        _holds.c.node,
        _holds.c.displaced_reason,
        _holds.c.displaced_at,
    )
    .join_from(_holds, _claims, _claims.c.id == _holds.c.claim_id)
    .where(tables.ACTIVE, _holds.c.displaced_at.is_not(None))
    .order_by(_holds.c.id)
)
#: Since when each kind of upkeep's work has been waiting.
_WAITING = (
    sa.select(sa.func.min(_claims.c.expires_at)).where(_claims.c.ended_at.is_(None)),
    sa.select(sa.func.min(_events.c.at)).where(_events.c.notify_at.is_not(None)),
)


def report(context: Any, call: calls.ReportLedger) -> calls.LedgerReport:
    with transaction.read(context) as session:
        now = transaction.now(session)
        active = {key: rest for key, *rest in session.execute(_CLAIMS)}
        held_by: dict[tuple[str, int], collections.Counter[str]] = (
            collections.defaultdict(collections.Counter)
        )
        booked, consumed = set(), set()
        rows = map(msgspec.json.decode, session.connection().scalars(_AMOUNTS))
        for hold, node, claim, name, amount, taken in rows:
            booked.add(hold)
            if taken:
                consumed.add(hold)
            if amount > taken and claim in active:
                held_by[node, claim][name] += amount - taken
        displaced = [calls.Displaced(*row) for row in session.execute(_DISPLACED)]
        oldest = min(now, *(session.scalar(query) or now for query in _WAITING))
        return calls.LedgerReport(
            [
                calls.Holding(node, *active[claim], held=dict(size))  # type: ignore[misc]
                for (node, claim), size in sorted(held_by.items())
            ],
            displaced,
            floors.read(session),
            {id_: calls.Owner(project, name) for project, id_, name in active.values()},
            {
                "available": len(booked - consumed),
                "consumed": len(consumed),
                "displaced": len(displaced),
            },
            _count_events(session, now),
            (now - oldest).total_seconds(),
            suspension.until(session),
            faults.totals(session),
            list(claims.quota_settings(session).values()),
        )


def _count_events(
    session: orm.Session, now: datetime.datetime
) -> list[calls.EventCount]:
    stage = _events.c.details["stage"].as_string().label("stage")
    return [
        calls.EventCount(window, type_, name or "", count)
        for window, length in _WINDOWS.items()
        for type_, name, count in session.execute(
            sa.select(_events.c.type, stage, sa.func.count())
            .where(_events.c.at > now - length, events.LISTED)
            .group_by(_events.c.type, "stage")
        )
    ]
