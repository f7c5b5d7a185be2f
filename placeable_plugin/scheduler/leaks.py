"""Frees the holds of servers that Nova gave up on, but left their allocations.

Nova's conductor does that when a create fails its second quota check, or when the
scheduler's answer is lost. Such a server is in error, has never had a host, and can
only be deleted.
"""

from typing import Any

from oslo_log import log as logging

from placeable_plugin.compute import cells, ledger
from placeable_plugin.core import ledger_calls as calls
from placeable_plugin.core.claim import booked
from placeable_plugin.scheduler import doubt

LOG = logging.getLogger(__name__)

#: How many of each cell's failed servers a pass looks at, newest first.
_NEWEST = 200


def free(context: Any, swept: calls.Swept) -> None:
    if not swept.projects:
        return
    # Every pass looks again: a request that was given up on may still be served.
    failed = cells.never_built(context, swept.projects, newest=_NEWEST).rows()
    if not failed:
        return
    found = ledger.call(context, calls.FindHolds(servers=[row.uuid for row in failed]))
    for hold, _ in booked(found, "consumed"):
        LOG.info("Freeing the hold of %s, which was never built", hold.server_id)
        doubt.delete_allocation(context, str(hold.server_id))
