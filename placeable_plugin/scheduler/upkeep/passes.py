"""The timer of upkeep, and the steps of one pass.

A lease has one worker make the passes. Nothing depends on that, since the ledger checks
each write again.
"""

import itertools
from collections.abc import Callable

from oslo_log import log as logging
from oslo_service import loopingcall

from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.protocol.upkeep_calls import BeginUpkeep, UpkeepWork
from placeable_plugin.nova_adapter import context as contexts
from placeable_plugin.nova_adapter.calls import faults, ledger
from placeable_plugin.nova_adapter.context import Context
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.scheduler.upkeep import needs, personal, stranded
from placeable_plugin.scheduler.upkeep.inspection import Inspection
from placeable_plugin.scheduler.upkeep.notifications import Outbox
from placeable_plugin.scheduler.upkeep.orphans import Orphans
from placeable_plugin.scheduler.upkeep.overages import QuotaChecks

LOG = logging.getLogger(__name__)

#: It purges in one pass out of this many.
_PURGE_EVERY = 4
#: How many intervals a lease lasts.
_LEASE = 2


class Upkeep:
    def __init__(self, cloud: Cloud, worker: str) -> None:
        self._cloud, self._worker = cloud, worker
        self._outbox, self._orphans, self._quotas = Outbox(), Orphans(), QuotaChecks()
        self._inspection = Inspection(cloud)
        self._passes = itertools.count()
        self._ledger_was_down = False
        #: Whether the last pass met trouble that another worker might not.
        self._struggling = False

    def start(self) -> None:
        timer = loopingcall.FixedIntervalLoopingCall(self.run)
        timer.start(CONF.placeable.upkeep_interval, stop_on_exception=False)

    def run(self) -> None:
        """Make one pass, if this worker has the lease. Each step fails alone."""
        context = contexts.of_new_job()
        if not (work := self._begin(context)):
            return
        self._struggling = False
        self._outbox.send(context, work.unsent)
        self._step(self._orphans.free_holds, context, work)
        self._step(needs.record, context, work)
        self._step(personal.end_needless, context, work)
        self._step(self._relocate_holds, context, work)
        self._step(self._quotas.enforce, context, work)

    def _begin(self, context: Context) -> UpkeepWork | None:
        """Have the ledger expire and purge, and learn what else there is to do."""
        options = CONF.placeable
        lease = 0 if self._struggling else _LEASE * options.upkeep_interval
        retention = None if next(self._passes) % _PURGE_EVERY else options.retention
        try:
            if self._ledger_was_down:
                # What kept it from answering may have stopped heartbeats too.
                stranded.note_outage(context)
                self._ledger_was_down = False
            work = ledger.call(
                context,
                BeginUpkeep(self._worker, lease, options.expiry_notice, retention),
            )
        except errors.Error as error:
            LOG.warning("Upkeep skips a pass: %s", error)
            self._ledger_was_down |= error.transient
            return None
        self._cloud.may_have_claims = bool(work.projects)
        return work if work.leased else None

    def _relocate_holds(self, context: Context, work: UpkeepWork) -> None:
        # If most nodes look down, this worker's own clock may be the cause.
        self._struggling |= stranded.relocate(
            self._cloud, self._inspection, context, work
        )

    def _step(
        self,
        step: Callable[[Context, UpkeepWork], None],
        context: Context,
        work: UpkeepWork,
    ) -> None:
        try:
            step(context, work)
        except Exception as exc:
            self._struggling, name = True, step.__qualname__
            why = faults.as_error(context, "scheduler", f"finish {name}", exc)
            LOG.warning("Upkeep leaves %s to its next pass: %s", name, why)
