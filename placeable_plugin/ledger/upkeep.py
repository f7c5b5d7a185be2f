"""The ledger's half of upkeep. Any number of schedulers may call it at once."""

import datetime
from typing import Any

import sqlalchemy as sa

from placeable_plugin.core import errors, quota, views
from placeable_plugin.core import ledger_calls as calls
from placeable_plugin.core.claim import Event, booked
from placeable_plugin.ledger import (
    claims,
    consumers,
    events,
    following,
    holds,
    private,
    providers,
    tables,
    transaction,
)
from placeable_plugin.ledger.transaction import Transaction

_claims, _holds, _amounts = tables.claims, tables.holds, tables.amounts
_handovers = tables.handovers
#: Rows of each kind that one pass ends or purges, to keep its locks short.
_BATCH = 500

_CLASSES = sa.select(private.classes.c.name).where(
    private.classes.c.id.in_(
        sa.select(private.inventories.c.resource_class_id).distinct()
    )
)
_BOOKED_ON = (
    sa.select(_amounts.c.provider, _amounts.c.resource_class).distinct().subquery()
)
_TROUBLED = sa.union(
    sa.select(_BOOKED_ON.c.provider).where(
        ~sa.exists()
        .select_from(providers.INVENTORIES)
        .where(
            private.providers.c.uuid == _BOOKED_ON.c.provider,
            private.classes.c.name == _BOOKED_ON.c.resource_class,
        )
    ),
    sa.select(_holds.c.node).where(_holds.c.overbooked == sa.true()),
)


def sweep(context: Any, call: calls.Sweep) -> calls.Swept:
    transaction.write(context, lambda txn: _expire(txn, call.expiry_notice))
    transaction.write(context, lambda txn: _purge(txn, call.retention))
    unsent = transaction.write(context, events.take_unsent)
    with transaction.read(context) as session:
        projects = sa.select(_claims.c.project_id).where(tables.ACTIVE).distinct()
        return calls.Swept(
            sorted(session.scalars(projects)),
            list(session.scalars(_CLASSES)),
            list(session.scalars(_TROUBLED)),
            bool(
                session.scalar(
                    sa.select(sa.exists().where(_holds.c.drains.is_not(None)))
                )
            ),
            unsent,
        )


def tend(context: Any, call: calls.Tend) -> None:
    def job(txn: Transaction) -> None:
        ids = [*(move.hold_id for move in call.moves), *call.overbooked, *call.drained]
        found = holds.by_id(txn.session, ids)
        txn.require(
            holds.providers_of(stored.hold for stored in found.values()).union(
                *(move.to.amounts for move in call.moves if move.to)
            )
        )
        holds.drop(txn, [found[id_].hold for id_ in call.drained if id_ in found])
        for id_, flag in call.overbooked.items():
            if id_ in found and found[id_].hold.overbooked != flag:
                holds.update(txn, [found[id_].hold], overbooked=flag)
                events.record(
                    txn.session, [found[id_].event("overbooked")] if flag else []
                )
        for move in call.moves:
            _move(txn, found.get(move.hold_id), move)
        if holds.lacking(
            txn.session, (move.to.amounts for move in call.moves if move.to)
        ):
            raise _stale()

    transaction.write(context, job)


def follow(context: Any, call: calls.Follow) -> bool:
    def job(txn: Transaction) -> bool:
        stored = holds.by_id(txn.session, [call.hold_id]).get(call.hold_id)
        if (
            not stored
            or stored.hold.server_id != call.server_id
            or stored.hold.node == call.node
        ):
            return True
        family = consumers.Family(txn.session, [call.server_id])
        if family.migrations(call.server_id):
            return True  # The write that releases the source will see to it.
        allocation = family.allocations[call.server_id]
        txn.require({*stored.hold.amounts, *allocation})
        return following.follow(txn, stored, [allocation], call.node)

    return transaction.write(context, job)


def trim(context: Any, call: calls.Trim) -> None:
    def job(txn: Transaction) -> None:
        # Nova's figures are a moment old, and count shelved servers or both ends
        # of a move. A hold is lost only if the allocations agree with them.
        allocated = quota.of_size(
            *consumers.usage(txn.session, call.project_id, migrations=False)
        )
        limits = {
            name: quota.Limit(figures.limit, min(figures.used, allocated[name]))
            for name, figures in call.quota.items()
        }
        items = list(booked(claims.of_projects(txn.session, [call.project_id])))
        spent = quota.of_holds(items)
        over = []
        for item in sorted(items, key=lambda item: -item.hold.serial):
            cost = quota.of_holds([item])
            if item.hold.state == "available" and quota.exceeded(
                limits, spent, by=cost
            ):
                spent.subtract(cost)
                over.append(item.hold.id)
        for stored in holds.by_id(txn.session, over).values():
            holds.displace(txn, stored, "over_quota")

    transaction.write(context, job, project_id=call.project_id)


def _move(txn: Transaction, stored: holds.Stored | None, move: calls.Move) -> None:
    if (
        not stored
        or stored.hold.state != "available"
        or stored.hold.node != move.origin
    ):
        raise _stale()
    if move.to is None:
        holds.displace(txn, stored, move.reason)
        return
    if move.to.node != move.origin and following.crowds(txn, stored, move.to.node):
        raise _stale()
    holds.move(txn, [(stored.hold, stored.claim_key, move.to.node, move.to.amounts)])
    events.record(txn.session, [stored.event("moved", reason=move.reason)])


def _stale() -> errors.Error:
    return errors.Error(409, "stale", "The holds or the room have changed.", True)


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
            details = {"expires_at": views.time(row.expires_at)}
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
    locks = tables.locks
    unused = sa.select(locks.c.name).where(
        locks.c.name != tables.CLOUD,
        ~sa.exists().where(_claims.c.project_id == locks.c.name),
    )
    if names := txn.session.scalars(unused.limit(_BATCH)).all():
        txn.session.execute(locks.delete().where(locks.c.name.in_(names)))
