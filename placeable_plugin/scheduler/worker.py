"""The plugin in one scheduler worker: its RPC endpoint, steering and upkeep."""

import os
from collections.abc import Callable
from typing import Any

import oslo_messaging as messaging
from nova.scheduler import utils as scheduler_utils

from placeable_plugin.nova_adapter import disabled_cells, private
from placeable_plugin.nova_adapter.calls import faults
from placeable_plugin.conf import CONF
from placeable_plugin.scheduler import governor
from placeable_plugin.core.protocol import report_calls, wire
from placeable_plugin.core.protocol import scheduler_calls as calls
from placeable_plugin.scheduler import booking, dry_run
from placeable_plugin.scheduler.reports import headroom, nodes
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.scheduler.steering.create import Create
from placeable_plugin.nova_adapter.scheduling.request import Request
from placeable_plugin.scheduler.upkeep.passes import Upkeep


class Worker:
    def __init__(self, manager: Any) -> None:
        disabled_cells.spare_novas_own_reads(manager.host_manager)
        self._name = f"{CONF.host}:{os.getpid()}"
        self._governor = governor.Governor(_limits)
        self._cloud = Cloud(manager.host_manager, self._governor.give_way)
        self._upkeep = Upkeep(self._cloud, self._name)
        self.endpoint = Endpoint(
            {
                calls.Ping: lambda context, call: None,
                calls.DryRun: self._dry_run,
                calls.Book: self._book,
                calls.CheckCreate: self._check_create,
                report_calls.ReadSurvey: self._survey,
                report_calls.CountHeadroom: self._headroom,
            }
        )
        self._upkeep.start()

    def select_destinations(
        self, context: Any, spec: Any, servers: list[str], schedule: private.Schedule
    ) -> Any:
        with self._governor.create():
            if scheduler_utils.request_is_rebuild(spec):
                return schedule(spec, None)  # It stays where it is, and claims nothing.
            request = Request(context, spec, servers)
            return Create(self._cloud, request, schedule).run()

    def _dry_run(self, context: Any, call: calls.DryRun) -> calls.Answer:
        with self._governor.slot(call.project_id, dry_run=True):
            return dry_run.dry_run(self._cloud, context, call)

    def _book(self, context: Any, call: calls.Book) -> Any:
        with self._governor.slot(call.write.project_id, dry_run=False):
            written = booking.book(self._cloud, context, call)
        self._cloud.may_have_claims = True
        return written

    def _check_create(self, context: Any, call: calls.CheckCreate) -> Any:
        # It is part of a create, and those never wait for a slot.
        return dry_run.check_create(self._cloud, context, call)

    def _survey(self, context: Any, call: report_calls.ReadSurvey) -> Any:
        # It takes no slot: it does not walk, and must answer when none is free.
        readout = self._governor.readout()
        return nodes.survey(self._cloud, context, self._name, readout)

    def _headroom(self, context: Any, call: report_calls.CountHeadroom) -> Any:
        with self._governor.slot(call.project_id, dry_run=True):
            return headroom.count(self._cloud, context, call)


class Endpoint:
    target = messaging.Target(namespace=calls.NAMESPACE, version=calls.VERSION)

    def __init__(
        self, handlers: dict[type[wire.Call], Callable[[Any, Any], Any]]
    ) -> None:
        self._handlers = {
            kind.call_name: (kind, handle) for kind, handle in handlers.items()
        }

    def serve(self, context: Any, name: str, body: str) -> str:
        kind, handle = self._handlers[name]

        def guarded(call: Any) -> Any:
            try:
                return handle(context, call)
            except Exception as exc:
                raise faults.as_error(
                    context, "scheduler", f"answer {name}", exc
                ) from None

        return wire.serve(kind, body, guarded)[1].decode()


def _limits() -> governor.Limits:
    options = CONF.placeable
    return governor.Limits(
        options.max_walks, options.max_waiting_walks, options.max_walk_wait
    )
