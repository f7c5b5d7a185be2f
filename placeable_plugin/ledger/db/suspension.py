"""Rules that are set aside for a stated time."""

import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.ledger.db import tables, transaction

#: The guard's refusals, for repairs that must not be refused.
GUARD = "guard"
#: That silence moves holds, while nodes report again after an outage.
SILENCE = "silence"

_suspensions = tables.suspensions


def until(session: orm.Session, rule: str = GUARD) -> datetime.datetime | None:
    """When the suspension in force ends, if there is one."""
    end = _suspensions.c.until
    return session.scalar(
        sa.select(sa.func.max(end)).where(
            _suspensions.c.rule == rule, end > tables.Now()
        )
    )


def suspend(
    context: Any, duration: datetime.timedelta, rule: str = GUARD
) -> datetime.datetime:
    def job(txn: transaction.Transaction) -> datetime.datetime:
        end = txn.now + duration
        _lift(txn, rule)
        txn.session.execute(_suspensions.insert().values(rule=rule, until=end))
        return end

    return transaction.write(context, job)


def resume(context: Any) -> None:
    transaction.write(context, lambda txn: _lift(txn, GUARD))


def _lift(txn: transaction.Transaction, rule: str) -> None:
    txn.session.execute(_suspensions.delete().where(_suspensions.c.rule == rule))
