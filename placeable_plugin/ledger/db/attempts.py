"""Keeps a change from being written once its caller has been told that it failed."""

import datetime

import sqlalchemy as sa

from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.ledger.db import tables
from placeable_plugin.ledger.db.transaction import Transaction

_cancellations = tables.cancellations


def cancel(txn: Transaction, attempt: calls.Attempt) -> None:
    if not txn.session.scalar(sa.select(_is_cancelled(attempt))):
        txn.session.execute(
            _cancellations.insert().values(
                attempt=attempt.id, deadline=attempt.deadline
            )
        )


def check(txn: Transaction, attempt: calls.Attempt | None) -> None:
    """Call just before the commit of a write that has its project's lock."""
    if attempt:
        state = sa.select(_is_cancelled(attempt), tables.Now())
        cancelled, now = txn.session.execute(state).one()
        if cancelled or now >= attempt.deadline:
            raise errors.Error(
                503,
                "unavailable",
                "The request took too long, and changed nothing. Try again shortly.",
                transient=True,
            )


def purge(txn: Transaction) -> None:
    # The hour allows for a database clock that is put back.
    over = _cancellations.c.deadline < txn.now - datetime.timedelta(hours=1)
    if ids := txn.session.scalars(
        sa.select(_cancellations.c.attempt).where(over)
    ).all():
        txn.session.execute(
            _cancellations.delete().where(_cancellations.c.attempt.in_(ids))
        )


def _is_cancelled(attempt: calls.Attempt) -> sa.Exists:
    return sa.exists().where(_cancellations.c.attempt == attempt.id)
