"""Begins a pass of upkeep: takes its lease, expires, purges, and says what is left."""

import dataclasses
import datetime
from typing import Any

import sqlalchemy as sa

from placeable_plugin.core import times
from placeable_plugin.core.model.event import Event
from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import (
    attempts,
    claims,
    events,
    faults,
    holds,
    leases,
    suspension,
    tables,
    transaction,
)
from placeable_plugin.ledger.db.room import arrivals
from placeable_plugin.ledger.db.transaction import Transaction

_claims, _holds, _amounts = tables.claims, tables.holds, tables.amounts
_handovers = tables.handovers
#: Rows of each kind that one pass ends or purges, to keep its locks short.
_BATCH = 500

_CLASSES = sa.select(private.classes.c.name).where(
    private.classes.c.id.in_(
        sa.select(private.inventories.c.resource_class_id).distinct()
    )
)
_BOOKED_ON = sa.select(_amounts.c.provider).distinct().subquery()
_TROUBLED = sa.union(
    sa.select(_BOOKED_ON.c.provider).where(
        ~sa.exists().where(private.providers.c.uuid == _BOOKED_ON.c.provider)
    ),
    sa.select(_holds.c.node).where(_holds.c.overbooked == sa.true()),
)
_PERSONAL = sa.select(
    sa.exists().where(_holds.c.drains.is_not(None))
    | sa.exists().where(_holds.c.for_server.is_not(None))
)

_WITHOUT_NEEDS = sa.select(_claims.c.uuid).where(
    tables.ACTIVE, _claims.c.has_needs.is_not(True)
)


def begin(context: Any, call: upkeep_calls.BeginUpkeep) -> upkeep_calls.UpkeepWork:
    def lease(txn: Transaction) -> upkeep_calls.UpkeepWork:
        leased = leases.take(txn, leases.UPKEEP, call.worker, call.lease)
        projects = claims.quota_settings(txn.session)
        return upkeep_calls.UpkeepWork(projects, leased, txn.now)

    if not (work := transaction.write(context, lease)).leased:
        return work
    with faults.contained(context, "end the claims that have expired"):
        transaction.write(context, lambda txn: _expire(txn, call.expiry_notice))
    if (retention := call.retention) is not None:
        with faults.contained(context, "purge old records"):
            transaction.write(context, lambda txn: _purge(txn, retention))
            events.put_in_order(context)  # So that no reader finds a long backlog.
    with faults.contained(context, "take the unsent events"):
        unsent = transaction.write(context, events.take_unsent)
        work = dataclasses.replace(work, unsent=unsent)
    with transaction.read(context) as session:
        return dataclasses.replace(
            work,
            classes=list(session.scalars(_CLASSES)),
            troubled=list(session.scalars(_TROUBLED)),
            has_personal_holds=bool(session.scalar(_PERSONAL)),
            without_needs=list(session.scalars(_WITHOUT_NEEDS)),
            recovering=bool(suspension.until(session, suspension.SILENCE)),
            over_quota=list(session.scalars(sa.select(tables.overages.c.project_id))),
        )


def note_outage(context: Any, call: upkeep_calls.NoteOutage) -> None:
    suspension.suspend(
        context, datetime.timedelta(seconds=call.grace), suspension.SILENCE
    )


def _expire(txn: Transaction, notice: int) -> None:
    soon = txn.now + datetime.timedelta(seconds=notice)
    for row in txn.session.execute(
        sa.select(
            _claims.c.id, _claims.c.uuid, _claims.c.project_id, _claims.c.expires_at
        )
        .where(
            _claims.c.ended_at.is_(None),
            _claims.c.expires_at <= soon,
            sa.or_(~_claims.c.expiry_noted, _claims.c.expires_at <= txn.now),
        )
        .limit(_BATCH)
    ).all():
        if row.expires_at <= txn.now:
            claims.end(txn, row, "expired")
            continue
        unnoted = _claims.update().where(
            _claims.c.id == row.id,
            _claims.c.expires_at == row.expires_at,
            ~_claims.c.expiry_noted,
        )
        if transaction.changed(txn.session, unnoted.values(expiry_noted=True)):
            details = {"expires_at": times.iso(row.expires_at)}
            events.record(
                txn.session,
                [Event(events.EXPIRING, row.project_id, row.uuid, details=details)],
            )


def _purge(txn: Transaction, retention: int) -> None:
    cutoff = txn.now - datetime.timedelta(seconds=retention)
    allocated = sa.exists().where(
        private.allocations.c.consumer_id == _handovers.c.migration_id
    )
    for table, old in (
        (_claims, _claims.c.ended_at < cutoff),
        (tables.events, tables.events.c.at < cutoff),
        # The guard does not see a migration's allocation go by DELETE.
        (_handovers, ~allocated),
    ):
        if keys := txn.session.scalars(
            sa.select(table.c.id).where(old).limit(10 * _BATCH)
        ).all():
            txn.session.execute(table.delete().where(table.c.id.in_(keys)))
            if table is _claims:
                holds.purge(txn.session, keys)
    attempts.purge(txn)
    arrivals.purge(txn.session)
    locks = tables.locks
    unused = sa.select(locks.c.name).where(
        locks.c.name.not_in([tables.CLOUD, tables.EVENT_ORDER]),
        ~sa.exists().where(_claims.c.project_id == locks.c.name),
    )
    if names := txn.session.scalars(unused.limit(_BATCH)).all():
        txn.session.execute(locks.delete().where(locks.c.name.in_(names)))
