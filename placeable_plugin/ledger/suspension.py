"""Suspending the guard's refusals, for repairs that must not be refused."""

import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.ledger import tables, transaction

_suspensions = tables.suspensions


def until(session: orm.Session) -> datetime.datetime | None:
    """When the suspension in force ends, if there is one."""
    end = _suspensions.c.until
    return session.scalar(sa.select(sa.func.max(end)).where(end > tables.Now()))


def suspend(context: Any, duration: datetime.timedelta) -> datetime.datetime:
    def job(txn: transaction.Transaction) -> datetime.datetime:
        txn.session.execute(_suspensions.delete())
        txn.session.execute(_suspensions.insert().values(until=txn.now + duration))
        return txn.now + duration

    return transaction.write(context, job)


def resume(context: Any) -> None:
    transaction.write(context, lambda txn: txn.session.execute(_suspensions.delete()))
