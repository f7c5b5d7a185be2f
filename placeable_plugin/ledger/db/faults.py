"""Counts the faults of every part, so that any worker reports the same totals."""

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.ledger.db import tables, transaction

_faults = tables.faults


def count(txn: transaction.Transaction, part: str) -> None:
    one_more = (
        _faults.update().where(_faults.c.part == part).values(total=_faults.c.total + 1)
    )
    if not transaction.changed(txn.session, one_more):
        txn.session.execute(_faults.insert().values(part=part, total=1))


def totals(session: orm.Session) -> dict[str, int]:
    return dict(session.execute(sa.select(_faults.c.part, _faults.c.total)).all())
