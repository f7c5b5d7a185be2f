"""Gives the API what it needs to make a 503 final."""

import datetime
from typing import Any

from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.ledger.db import attempts, transaction


def read_clock(context: Any, call: calls.ReadClock) -> datetime.datetime:
    with transaction.read(context) as session:
        return transaction.now(session)


def cancel(context: Any, call: calls.CancelAttempt) -> None:
    """Wait for the project's write in progress, if any, and bar a later one."""
    transaction.write(
        context, lambda txn: attempts.cancel(txn, call.attempt), lock=call.project_id
    )
