"""Frees the holds of servers that Nova gave up on, but left their allocations.

Nova's conductor does that when a create fails its second quota check. Such a
server is in error, has never had a host, and can only be deleted.
"""

from collections.abc import Collection
from typing import Any

from nova.scheduler.client import report
from oslo_log import log as logging

from placeable_plugin.compute import cells, ledger
from placeable_plugin.core import ledger_calls as calls
from placeable_plugin.core.claim import booked

LOG = logging.getLogger(__name__)

#: How many of each cell's failed servers a pass looks at, newest first.
_NEWEST = 200


class Leaks:
    def __init__(self, host_manager: Any) -> None:
        self._host_manager = host_manager
        #: None of these has a hold, or can ever take one.
        self._cleared: set[str] = set()

    def run(self, context: Any, swept: calls.Swept) -> None:
        failed = self._never_built(context, swept.projects)
        self._cleared &= failed
        for server in failed - self._cleared:
            found = ledger.call(context, calls.FindHolds(server_id=server))
            if any(booked(found, "consumed")):
                LOG.info("Freeing the hold of %s, which was never built", server)
                report.report_client_singleton().delete_allocation_for_instance(
                    context, server, force=True
                )
            else:
                self._cleared.add(server)

    def _never_built(self, context: Any, projects: Collection[str]) -> set[str]:
        if not projects:
            return set()
        known = self._host_manager.cells.values()
        found = cells.never_built(context, known, projects, newest=_NEWEST)
        return {row.uuid for row in found.rows()}
