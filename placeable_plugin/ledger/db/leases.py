"""Has one worker do a job that is safe, but wasteful, for several to do."""

import datetime

import sqlalchemy as sa

from placeable_plugin.ledger.db import tables, transaction

UPKEEP = "upkeep"

_leases = tables.leases


def take(txn: transaction.Transaction, name: str, holder: str, seconds: float) -> bool:
    """Take or renew a lease, unless another holder's still runs."""
    this = _leases.c.name == name
    free = sa.or_(_leases.c.holder == holder, _leases.c.until <= txn.now)
    values = {"holder": holder, "until": txn.now + datetime.timedelta(seconds=seconds)}
    is_free = txn.session.scalar(sa.select(free).where(this))
    if is_free is None:
        txn.session.execute(_leases.insert().values(name=name, **values))
        return True
    renewal = _leases.update().where(this, free).values(values)
    return bool(is_free and transaction.changed(txn.session, renewal))
