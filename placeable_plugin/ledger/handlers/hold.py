"""Upkeep's writes to holds. Any number of schedulers may make them at once."""

from typing import Any

import sqlalchemy as sa

from placeable_plugin.core import errors
from placeable_plugin.core.admission import quota
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.model.claim import booked
from placeable_plugin.ledger.db import claims, events, holds, tables, transaction
from placeable_plugin.ledger.db.room import consumers
from placeable_plugin.ledger.guard import following
from placeable_plugin.ledger.db.transaction import Transaction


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
        if call.node not in allocation:
            return True  # It has moved again since upkeep saw it there.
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
        if not _grace_is_spent(txn, call, is_over=bool(over)):
            return
        for stored in holds.by_id(txn.session, over).values():
            # Not before now, so that a pass that finds nothing writes nothing.
            txn.require(project_id=call.project_id)
            holds.displace(txn, stored, "over_quota")

    transaction.write(context, job)


def _grace_is_spent(txn: Transaction, call: calls.Trim, *, is_over: bool) -> bool:
    """Keep the time since which a project is over quota, until that is settled."""
    overages = tables.overages
    its_row = overages.c.project_id == call.project_id
    since = txn.session.scalar(sa.select(overages.c.since).where(its_row))
    spent = is_over and (txn.now - (since or txn.now)).total_seconds() >= call.grace
    if since and (spent or not is_over):
        txn.session.execute(overages.delete().where(its_row))
    elif is_over and not (since or spent):
        txn.session.execute(
            overages.insert().values(project_id=call.project_id, since=txn.now)
        )
    return spent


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
