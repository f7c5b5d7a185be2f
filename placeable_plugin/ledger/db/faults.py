"""Counts the faults of every part, so that any worker reports the same totals."""

from typing import Any

import sqlalchemy as sa
from oslo_log import log as logging
from sqlalchemy import orm

from placeable_plugin.core import errors
from placeable_plugin.core.protocol import wire
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.ledger.db import tables, transaction

LOG = logging.getLogger(__name__)

_faults = tables.faults


def count(context: Any, call: calls.CountFault) -> None:
    def job(txn: transaction.Transaction) -> None:
        one_more = (
            _faults.update()
            .where(_faults.c.part == call.part)
            .values(total=_faults.c.total + 1)
        )
        if not transaction.changed(txn.session, one_more):
            txn.session.execute(_faults.insert().values(part=call.part, total=1))

    transaction.write(context, job)


def totals(session: orm.Session) -> dict[str, int]:
    return dict(session.execute(sa.select(_faults.c.part, _faults.c.total)).all())


def as_error(context: Any, call: wire.Call[Any], exc: Exception) -> errors.Error:
    """Log what kept the ledger from answering, and count it unless it is an outage."""
    if transaction.is_outage(exc):
        LOG.warning("The database did not answer %s: %s", call.call_name, exc)
        return wire.unanswered(call, "Placement's database")
    LOG.error("Placeable could not answer %s", call.call_name, exc_info=exc)
    try:
        count(context, calls.CountFault("ledger"))
    except Exception as uncounted:
        LOG.warning("The fault could not be counted: %s", uncounted)
    return errors.internal(context.global_id)
