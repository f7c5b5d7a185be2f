"""Since when each project's available holds have been over its quota."""

import sqlalchemy as sa

from placeable_plugin.ledger.db import tables
from placeable_plugin.ledger.db.transaction import Transaction

_overages = tables.overages


def has_lasted(
    txn: Transaction, project_id: str, seconds: int, *, is_over: bool
) -> bool:
    """Record whether a project is over quota now, and say if it has been for so long.

    The record is removed once it is within quota, or its holds are about to go.
    """
    its_row = _overages.c.project_id == project_id
    since = txn.session.scalar(sa.select(_overages.c.since).where(its_row))
    lasted = is_over and (txn.now - (since or txn.now)).total_seconds() >= seconds
    if since and (lasted or not is_over):
        txn.session.execute(_overages.delete().where(its_row))
    elif is_over and not (since or lasted):
        txn.session.execute(
            _overages.insert().values(project_id=project_id, since=txn.now)
        )
    return lasted
