"""Frees the holds of servers that Nova gave up on, but left their allocations.

Nova's conductor does that when a create fails its second quota check, or when the
scheduler's answer is lost. Such a server is in error, has never had a host, and can
only be deleted.
"""

from oslo_log import log as logging

from placeable_plugin.core.model.claim import booked
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.context import Context
from placeable_plugin.nova_adapter.scheduling import allocations

LOG = logging.getLogger(__name__)

#: How many of each cell's failed servers are read at a time, newest first.
_PAGE = 200


class Orphans:
    def __init__(self) -> None:
        self._older = 0

    def free_holds(self, context: Context, work: upkeep_calls.UpkeepWork) -> None:
        failed = self._failed(context, list(work.projects)) if work.projects else []
        if not failed:
            return
        found = ledger.call(context, calls.FindHolds(servers=failed))
        for hold, _ in booked(found, "consumed"):
            LOG.info("Freeing the hold of %s, which was never built", hold.server_id)
            allocations.delete_allocation(context, str(hold.server_id))

    def _failed(self, context: Context, projects: list[str]) -> list[str]:
        """The newest page, and each older one in its turn.

        Passes look at them again, for a request that was given up on may yet be served.
        """

        def page(start: int) -> list[str]:
            return cells.never_built(context, projects, start=start, limit=_PAGE)

        newest = page(0)
        older = page(self._older + _PAGE) if len(newest) >= _PAGE else []
        self._older = self._older + _PAGE if len(older) >= _PAGE else 0
        return newest + older
