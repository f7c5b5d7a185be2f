"""The periodic pass that expires claims and moves holds off nodes that left service.

No worker's pass depends on another's: the ledger checks each write again.
"""

import collections
import itertools
from collections.abc import Callable
from typing import Any

import oslo_messaging as messaging
from nova import context as nova_context
from nova import rpc
from oslo_log import log as logging
from oslo_service import loopingcall

from placeable_plugin.compute import cells, ledger, quota
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors, views
from placeable_plugin.core import ledger_calls as calls
from placeable_plugin.core.claim import Booked, booked
from placeable_plugin.scheduler import health, replacing
from placeable_plugin.scheduler.snapshot import Cloud, Snapshot

LOG = logging.getLogger(__name__)

#: Projects whose quota a pass checks in turn, besides those that it is watching.
_ROUTINE_CHECKS = 2
#: Nova counts a new server only some time after scheduling it.
_PASSES_WATCHED = 3


class Upkeep:
    def __init__(self, cloud: Cloud, servicegroup: Any) -> None:
        self._cloud = cloud
        self._health = health.Health(servicegroup)
        self._watched: dict[str, int] = {}
        self._turns = itertools.count(step=_ROUTINE_CHECKS)

    def start(self) -> None:
        timer = loopingcall.FixedIntervalLoopingCall(self.run)
        timer.start(CONF.placeable.upkeep_interval, stop_on_exception=False)

    def watch(self, project_id: str) -> None:
        """Check a project's quota in the next passes, without waiting for its turn."""
        self._watched[project_id] = _PASSES_WATCHED

    def run(self) -> None:
        context = nova_context.get_admin_context()
        options = CONF.placeable
        try:
            swept = ledger.call(
                context, calls.Sweep(options.expiry_notice, options.retention)
            )
        except errors.Error as error:
            LOG.warning("Upkeep skips a pass: %s", error)
            return
        steps: list[Callable[[Any, calls.Swept], None]] = [
            self._tend_nodes,
            self._end_drains,
            self._trim,
            self._notify,
        ]
        for step in steps:
            try:
                step(context, swept)
            except errors.Error as error:
                LOG.warning(
                    "Upkeep leaves %s to its next pass: %s", step.__name__, error
                )
            except Exception:
                LOG.exception("Upkeep failed in %s", step.__name__)

    def _tend_nodes(self, context: Any, swept: calls.Swept) -> None:
        if not swept.projects:
            return
        snapshot = self._cloud.snapshot(context)
        out = self._health.out_of_service(snapshot)
        troubled = set(swept.troubled)
        for uuid, provider in snapshot.providers.by_uuid.items():
            if (uuid in out and (provider.available or provider.consumed)) or any(
                inventory.room < 0 for inventory in provider.inventories.values()
            ):
                troubled.add(uuid)
        if not troubled:
            return
        suspects = list(booked(ledger.call(context, calls.FindHolds(sorted(troubled)))))
        evacuated = self._follow_evacuations(
            context, [i for i in suspects if i.hold.node in out]
        )
        if suspects:
            self._replace(context, suspects, out, evacuated)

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
    ) -> None:
        leaving = {
            node: reason for node, reason in out.items() if reason != health.DOWN
        }
        for last in (False, False, True):
            snapshot: Snapshot = self._cloud.snapshot(
                context, (i.claim.project_id for i in suspects)
            )
            tend = replacing.plan(
                snapshot, {i.hold.id for i in suspects}, leaving, evacuated
            )
            try:
                return (
                    ledger.call(context, tend)
                    if tend.moves or tend.overbooked
                    else None
                )
            except errors.Error as error:
                if error.reason != "stale" or last:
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

    def _trim(self, context: Any, swept: calls.Swept) -> None:
        watched = collections.Counter(self._watched.copy())
        self._watched = dict(watched - collections.Counter(watched.keys()))
        if not swept.projects:
            return
        turn = next(self._turns)
        routine = {
            swept.projects[(turn + i) % len(swept.projects)]
            for i in range(_ROUTINE_CHECKS)
        }
        for project_id in routine | watched.keys() & swept.projects:
            if figures := quota.read(context, project_id, swept.classes):
                ledger.call(context, calls.Trim(project_id, figures))

    def _notify(self, context: Any, swept: calls.Swept) -> None:
        if not swept.unsent:
            return
        notifier = messaging.Notifier(
            rpc.NOTIFICATION_TRANSPORT, f"placeable:{CONF.host}", retry=1
        )
        for event in swept.unsent:
            notifier.info(context, f"placeable.{event.type}", views.event(event))
        ledger.call(context, calls.Notified([str(event.id) for event in swept.unsent]))
