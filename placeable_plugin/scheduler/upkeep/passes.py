"""The periodic pass that expires claims and moves holds off nodes that left service.

A lease has one worker make the passes. Nothing depends on that, since the ledger checks
each write again.
"""

import itertools
from collections.abc import Callable
from typing import Any

from nova import context as nova_context
from oslo_log import log as logging
from oslo_service import loopingcall

from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.calls import faults, ledger
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.model.claim import Booked, booked
from placeable_plugin.core.model.providers import Inventory
from placeable_plugin.scheduler import health
from placeable_plugin.scheduler.upkeep import relocation
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.scheduler.upkeep.orphans import Leaks
from placeable_plugin.scheduler.upkeep.notifications import Notifications
from placeable_plugin.scheduler.upkeep.overages import Trimming

LOG = logging.getLogger(__name__)

#: How often a pass plans again when others change the holds or the room under it.
_ATTEMPTS = 3
#: It purges in one pass out of this many.
_PURGE_EVERY = 4
#: How many intervals a lease lasts.
_LEASE = 2


class Upkeep:
    def __init__(self, cloud: Cloud, worker: str) -> None:
        self._cloud, self._worker = cloud, worker
        #: Whether the last pass met trouble that another worker might not.
        self._struggling = False
        self._ledger_was_down = False
        self._passes = itertools.count()
        self._leaks = Leaks()
        self._trimming = Trimming()
        self._notifications = Notifications()

    def start(self) -> None:
        timer = loopingcall.FixedIntervalLoopingCall(self.run)
        timer.start(CONF.placeable.upkeep_interval, stop_on_exception=False)

    def run(self) -> None:
        context = nova_context.get_admin_context()
        try:
            swept = self._sweep(context)
        except errors.Error as error:
            LOG.warning("Upkeep skips a pass: %s", error)
            self._ledger_was_down = True
            return
        self._cloud.may_have_claims = bool(swept.projects)
        if not swept.leased:
            return
        self._struggling = False
        self._notifications.send(context, swept.unsent)
        steps: list[Callable[[Any, calls.Swept], None]] = [
            self._leaks.free,
            self._tend_nodes,
            self._end_drains,
            self._trimming.run,
        ]
        for step in steps:
            try:
                step(context, swept)
            except Exception as exc:
                self._struggling, name = True, step.__qualname__
                why = faults.as_error(context, "scheduler", f"finish {name}", exc)
                LOG.warning("Upkeep leaves %s to its next pass: %s", name, why)

    def _sweep(self, context: Any) -> calls.Swept:
        options = CONF.placeable
        if self._ledger_was_down:
            # What kept it from answering may have stopped heartbeats too.
            _note_outage(context)
            self._ledger_was_down = False
        lease = 0 if self._struggling else _LEASE * options.upkeep_interval
        retention = None if next(self._passes) % _PURGE_EVERY else options.retention
        return ledger.call(
            context, calls.Sweep(self._worker, lease, options.expiry_notice, retention)
        )

    def _tend_nodes(self, context: Any, swept: calls.Swept) -> None:
        if not swept.projects:
            return
        snapshot = self._cloud.snapshot(context, ahead="nodes", every_cell=True)
        out, outage = health.assess(snapshot, recovering=swept.recovering)
        if outage:
            self._struggling = True
            _note_outage(context)
        troubled = set(swept.troubled)
        for uuid, provider in snapshot.providers.by_uuid.items():
            if (
                provider.strands_a_hold
                or (uuid in out and (provider.available or provider.consumed))
                or any(map(_lacks_room, provider.inventories.values()))
            ):
                troubled.add(uuid)
        if not troubled:
            return
        suspects = list(booked(ledger.call(context, calls.FindHolds(sorted(troubled)))))
        evacuated = self._follow_evacuations(
            context, [i for i in suspects if i.hold.node in out]
        )
        if suspects:
            in_doubt = (outage or swept.recovering) and health.DOWN in out.values()
            self._replace(context, suspects, out, evacuated, may_displace=not in_doubt)

    def _follow_evacuations(self, context: Any, stranded: list[Booked]) -> set[str]:
        """Move holds after their servers, and return those that could not go."""
        holds = {
            item.hold.server_id: item.hold for item in stranded if item.hold.server_id
        }
        servers = cells.servers(context, holds)[0] if holds else {}
        return {
            holds[id_].id
            for id_, server in servers.items()
            if server.node not in (None, holds[id_].node)
            and not (server.task_state or server.deleted)
            and not ledger.call(
                context, calls.Follow(holds[id_].id, id_, str(server.node))
            )
        }

    def _replace(
        self,
        context: Any,
        suspects: list[Booked],
        out: dict[str, str],
        evacuated: set[str],
        *,
        may_displace: bool,
    ) -> None:
        leaving = {
            node: reason for node, reason in out.items() if reason != health.DOWN
        }
        projects = {item.claim.project_id for item in suspects}
        ids = {item.hold.id for item in suspects}
        in_cells = {item.shape.cell for item in suspects}
        for attempt in range(1, _ATTEMPTS + 1):
            snapshot = self._cloud.snapshot(context, projects, cells=in_cells)
            tend = relocation.plan(
                snapshot, ids, leaving, evacuated, may_displace=may_displace
            )
            try:
                if tend.moves or tend.overbooked:
                    ledger.call(context, tend)
                return
            except errors.Error as error:
                if error.reason != "stale" or attempt == _ATTEMPTS:
                    raise

    def _end_drains(self, context: Any, swept: calls.Swept) -> None:
        if not swept.draining:
            return
        drains = list(booked(ledger.call(context, calls.FindHolds(drains=True))))
        servers, complete = cells.servers(
            context, [str(item.shape.drains) for item in drains]
        )

        def has_left(item: Booked) -> bool:
            if server := servers.get(str(item.shape.drains)):
                return bool(server.deleted) or server.host != item.claim.drain_host
            return complete

        if drained := [item.hold.id for item in drains if has_left(item)]:
            ledger.call(context, calls.Tend(drained=drained))


def _lacks_room(inventory: Inventory) -> bool:
    return bool(inventory.overbooked_by or (inventory.held and inventory.room < 0))


def _note_outage(context: Any) -> None:
    ledger.call(context, calls.NoteOutage(CONF.placeable.silence_grace_period))
