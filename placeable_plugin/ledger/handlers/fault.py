"""Counts the faults of every part, and tells the ledger's own from outages."""

from typing import Any

from oslo_log import log as logging

from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import wire
from placeable_plugin.ledger.db import faults, transaction

LOG = logging.getLogger(__name__)


def count(context: Any, call: calls.CountFault) -> None:
    transaction.write(context, lambda txn: faults.count(txn, call.part))


def as_error(context: Any, call: wire.Call[Any], exc: Exception) -> errors.Error:
    """Log what kept the ledger from answering, and count it unless it is an outage."""
    if transaction.is_outage(exc):
        LOG.warning("The database did not answer %s: %s", call.call_name, exc)
        return wire.unanswered(call, "Placement's database")
    faults.report(context, f"answer {call.call_name}", exc)
    return errors.internal(context.global_id)
