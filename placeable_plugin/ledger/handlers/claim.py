"""Books, lists and ends claims."""

from typing import Any

import sqlalchemy as sa

from placeable_plugin.core import errors
from placeable_plugin.core.model.claim import Claim
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.ledger.booking import write
from placeable_plugin.ledger.db import (
    attempts,
    claims,
    holds,
    paging,
    tables,
    transaction,
)

_claims, _holds = tables.claims, tables.holds


def write_claim(context: Any, call: calls.WriteClaim) -> calls.Written:
    return transaction.write(context, lambda txn: write.write(txn, call))


def list_claims(context: Any, call: calls.ListClaims) -> list[Claim]:
    scope = [] if call.project_id is None else [_claims.c.project_id == call.project_id]
    if not call.drains:
        scope.append(_claims.c.drain_host.is_(None))
    query = claims.SELECT.where(~_claims.c.deleted, *scope)
    for column, value in (
        (_claims.c.uuid, call.id),
        (_claims.c.name, call.name),
        (_claims.c.fingerprint, call.fingerprint),
    ):
        if value is not None:
            query = query.where(column == value)
    if call.hold_id is not None:
        owner = sa.select(_holds.c.claim_id).where(_holds.c.uuid == call.hold_id)
        query = query.where(_claims.c.id.in_(owner))
    if call.state:
        query = query.where(tables.ACTIVE if call.state == "active" else ~tables.ACTIVE)
    with transaction.read(context) as session:
        query = paging.page(
            session,
            query,
            [_claims.c.id],
            scope,
            call.limit,
            call.marker,
            newest_first=True,
        )
        if call.with_holds:
            return claims.load(session, query)
        return [claims.from_row(row) for row in session.execute(query)]


def find_holds(context: Any, call: calls.FindHolds) -> list[Claim]:
    amounts = tables.amounts.alias()
    wanted: list[Any] = []
    if call.providers:
        on_them = sa.select(amounts.c.hold_id).where(
            amounts.c.provider.in_(call.providers)
        )
        wanted.append(_holds.c.id.in_(on_them))
    if call.personal:
        wanted += [_holds.c.drains.is_not(None), _holds.c.for_server.is_not(None)]
    with transaction.read(context) as session:
        if call.servers:
            handovers = tables.handovers
            theirs = sa.select(handovers.c.migration_id).where(
                handovers.c.server_id.in_(call.servers)
            )
            wanted += [
                _holds.c.server_id.in_([*call.servers, *session.scalars(theirs)]),
                _holds.c.drains.in_(call.servers),
            ]
        found = holds.load(session, sa.or_(sa.false(), *wanted))
        return claims.with_only(session, found)


def end_claim(context: Any, call: calls.EndClaim) -> None:
    """Delete a claim. Its row stays, so that its id is never booked again."""
    present = claims.SELECT.where(_claims.c.uuid == call.id, ~_claims.c.deleted)
    with transaction.read(context) as session:
        found = session.execute(present).first()

    def job(txn: transaction.Transaction) -> None:
        if not (row := txn.session.execute(present).first()):
            raise errors.not_found("Claim", call.id)
        claims.matching(row, call.if_match)
        claims.end(txn, row, "deleted" if row.active else "expired")
        txn.session.execute(
            _claims.update().where(_claims.c.id == row.id).values(deleted=True)
        )
        attempts.check(txn, call.attempt)

    transaction.write(context, job, lock=found.project_id if found else None)
