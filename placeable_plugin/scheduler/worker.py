"""The plugin in one scheduler worker: its RPC endpoint, steering and upkeep."""

import os
from collections.abc import Callable
from typing import Any

import oslo_messaging as messaging

from placeable_plugin.conf import CONF
from placeable_plugin.core.model.refusal import Refusal
from placeable_plugin.core.protocol import report_calls, wire
from placeable_plugin.core.protocol import scheduler_calls as calls
from placeable_plugin.core.protocol.ledger_calls import Written
from placeable_plugin.nova_adapter.calls import faults
from placeable_plugin.nova_adapter.context import Context
from placeable_plugin.nova_adapter.hosts.host_cache import HostCache
from placeable_plugin.nova_adapter.scheduling.request import (
    SchedulingRequest,
    Selections,
)
from placeable_plugin.scheduler import booking, dry_run
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.scheduler.governor import Governor, GovernorLimits
from placeable_plugin.scheduler.reports import headroom, nodes
from placeable_plugin.scheduler.steering import create
from placeable_plugin.scheduler.upkeep.passes import Upkeep

Handlers = dict[type[wire.SchedulerCall[Any]], Callable[[Context, Any], Any]]


class Worker:
    def __init__(self, hosts: HostCache) -> None:
        self._name = f"{CONF.host}:{os.getpid()}"
        self._governor = Governor(_limits)
        self._cloud = Cloud(hosts, self._governor.give_way)
        self.endpoint: object = Endpoint(
            {
                calls.PingScheduler: lambda context, call: None,
                calls.DryRun: self._dry_run,
                calls.Book: self._book,
                calls.CheckCreate: self._check_create,
                report_calls.ReportNodes: self._report_nodes,
                report_calls.CountHeadroom: self._count_headroom,
            }
        )
        Upkeep(self._cloud, self._name).start()

    def schedule(self, request: SchedulingRequest) -> Selections:
        with self._governor.create():
            return create.schedule(self._cloud, self._governor, request)

    def _dry_run(self, context: Context, call: calls.DryRun) -> calls.Answer:
        with self._governor.slot(call.project_id, dry_run=True):
            return dry_run.dry_run(self._cloud, context, call)

    def _book(self, context: Context, call: calls.Book) -> Written:
        with self._governor.slot(call.write.project_id, dry_run=False):
            written = booking.book(self._cloud, context, call)
        self._cloud.may_have_claims = True
        return written

    def _check_create(
        self, context: Context, call: calls.CheckCreate
    ) -> Refusal | None:
        # It is part of a create, and those never wait for a slot.
        return dry_run.check_create(self._cloud, context, call)

    def _report_nodes(
        self, context: Context, call: report_calls.ReportNodes
    ) -> report_calls.NodeReport:
        # It takes no slot: it does not walk, and must answer when none is free.
        return nodes.report(self._cloud, context, self._name, self._governor.readout())

    def _count_headroom(
        self, context: Context, call: report_calls.CountHeadroom
    ) -> list[report_calls.Headroom | None]:
        with self._governor.slot(call.project_id, dry_run=True):
            return headroom.count(self._cloud, context, call)


class Endpoint:
    """Serves the protocol's calls on the scheduler's own RPC topic."""

    target = messaging.Target(
        namespace=wire.SchedulerCall.NAMESPACE, version=wire.SchedulerCall.RPC_VERSION
    )

    def __init__(self, handlers: Handlers) -> None:
        self._handlers = handlers
        self._by_name = {kind.call_name: kind for kind in handlers}

    def serve(self, context: Context, name: str, body: str) -> str:
        def answer(call: wire.SchedulerCall[Any]) -> Any:
            try:
                return self._handlers[type(call)](context, call)
            except Exception as exc:
                raise faults.as_error(
                    context, "scheduler", f"answer {name}", exc
                ) from None

        return wire.serve(self._by_name.get(name), body, answer)[1].decode()


def _limits() -> GovernorLimits:
    options = CONF.placeable
    return GovernorLimits(
        options.max_walks, options.max_waiting_walks, options.max_walk_wait
    )
