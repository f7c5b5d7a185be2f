"""Upkeep's writes to holds. Any number of schedulers may make them at once."""

from typing import Any

import msgspec
from oslo_log import log as logging

from placeable_plugin.core import errors
from placeable_plugin.core.admission import quota
from placeable_plugin.core.model.claim import booked
from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.core.protocol.allocation_key import UNJUDGED
from placeable_plugin.ledger.db import (
    claims,
    events,
    holds,
    overages,
    tables,
    transaction,
)
from placeable_plugin.ledger.db.room import arrivals, consumers
from placeable_plugin.ledger.db.transaction import Transaction
from placeable_plugin.ledger.guard import following

LOG = logging.getLogger(__name__)


def relocate(context: Any, call: upkeep_calls.RelocateHolds) -> None:
    def job(txn: Transaction) -> None:
        ids = [*(move.hold_id for move in call.moves), *call.flags, *call.drained]
        found = holds.by_id(txn.session, ids)
        txn.require(
            holds.providers_of(stored.hold for stored in found.values()).union(
                *(move.to.amounts for move in call.moves if move.to)
            )
        )
        judged = {
            move.to.node: call.judged.get(move.to.node, UNJUDGED)
            for move in call.moves
            if move.to and move.hold_id in found and found[move.hold_id].has_needs
        }
        if arrivals.stale(txn.session, judged, booking=True):
            raise _stale()
        holds.drop(txn, [found[id_].hold for id_ in call.drained if id_ in found])
        for id_, flag in call.flags.items():
            if id_ in found and found[id_].hold.flag != flag:
                holds.flag(txn, found[id_], flag)
        for move in call.moves:
            _move(txn, found.get(move.hold_id), move)
        if holds.lacking(
            txn.session, (move.to.amounts for move in call.moves if move.to)
        ):
            raise _stale()

    transaction.write(context, job)


def record_needs(context: Any, call: upkeep_calls.RecordNeeds) -> None:
    def job(txn: Transaction) -> None:
        this = tables.claims.c.uuid == call.claim_id
        row = txn.session.execute(claims.SELECT.where(this)).first()
        if row and row.active and row.updated_at == call.as_of:
            txn.require(project_id=row.project_id)
            holds.record_needs(txn, row.id, call.shapes)
            txn.session.execute(
                tables.claims.update()
                .where(this)
                .values(shapes=msgspec.to_builtins(call.shapes), has_needs=True)
            )

    transaction.write(context, job)


def follow(context: Any, call: upkeep_calls.FollowServer) -> bool:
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


def enforce_quota(context: Any, call: upkeep_calls.EnforceQuota) -> None:
    def job(txn: Transaction) -> list[str]:
        displaced: list[str] = []
        # Nova's figures are a moment old, and count shelved servers or both ends
        # of a move. A hold is lost only if the allocations agree with them.
        allocated = quota.of_size(
            *consumers.usage(txn.session, call.project_id, migrations=False)
        )
        limits = {
            name: quota.Allowance(figures.limit, min(figures.used, allocated[name]))
            for name, figures in call.quota.items()
        }
        theirs = list(booked(claims.of_projects(txn.session, [call.project_id])))
        over = [item.hold.id for item in quota.surplus(limits, theirs)]
        if not overages.has_lasted(
            txn, call.project_id, call.grace, is_over=bool(over)
        ):
            return displaced
        for stored in holds.by_id(txn.session, over).values():
            # Not before now, so that a pass that finds nothing writes nothing.
            txn.require(project_id=call.project_id)
            holds.displace(txn, stored, "over_quota")
            displaced.append(stored.hold.id)
        return displaced

    for hold_id in transaction.write(context, job):
        LOG.info("Hold %s is displaced: %s is over quota", hold_id, call.project_id)


def _move(
    txn: Transaction, stored: holds.Stored | None, move: upkeep_calls.Relocation
) -> None:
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
