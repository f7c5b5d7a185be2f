"""Counts the faults of every part, so that any worker reports the same totals."""

import contextlib
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from oslo_log import log as logging
from sqlalchemy import orm

from placeable_plugin.core import errors
from placeable_plugin.ledger.db import tables, transaction

LOG = logging.getLogger(__name__)

_faults = tables.faults


def count(txn: transaction.Transaction, part: str) -> None:
    one_more = (
        _faults.update().where(_faults.c.part == part).values(total=_faults.c.total + 1)
    )
    if not transaction.changed(txn.session, one_more):
        txn.session.execute(_faults.insert().values(part=part, total=1))


def totals(session: orm.Session) -> dict[str, int]:
    return dict(session.execute(sa.select(_faults.c.part, _faults.c.total)).all())


def report(context: Any, job: str, exc: Exception) -> None:
    """Log and count a fault of the ledger's own.

    :param job: completes "Placeable could not"
    """
    LOG.error("Placeable could not %s", job, exc_info=exc)
    try:
        transaction.write(context, lambda txn: count(txn, "ledger"))
    except Exception as uncounted:
        LOG.warning("The fault could not be counted: %s", uncounted)


@contextlib.contextmanager
def contained(context: Any, job: str) -> Iterator[None]:
    """Let a fault end this one job and no more. An outage ends them all."""
    try:
        yield
    except Exception as exc:
        if isinstance(exc, errors.Error) or transaction.is_outage(exc):
            raise
        report(context, job, exc)
