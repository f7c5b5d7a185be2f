"""The plugin in one scheduler worker: its RPC endpoint, steering and upkeep."""

from collections.abc import Callable
from typing import Any

import oslo_messaging as messaging
from nova.scheduler import utils as scheduler_utils
from oslo_log import log as logging

from placeable_plugin.compute import private
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors, governor, report_calls, wire
from placeable_plugin.core import scheduler_calls as calls
from placeable_plugin.scheduler import booking, dry_run, headroom, survey
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.scheduler.creates import Create
from placeable_plugin.scheduler.request import Request
from placeable_plugin.scheduler.upkeep import Upkeep

LOG = logging.getLogger(__name__)


class Worker:
    def __init__(self, manager: Any) -> None:
        self._governor = governor.Governor(_limits)
        self._cloud = Cloud(manager.host_manager, self._governor.give_way)
        self._upkeep = Upkeep(self._cloud)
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
            return Create(self._cloud, request, schedule, self._upkeep.watch).run()

    def _dry_run(self, context: Any, call: calls.DryRun) -> calls.Answer:
        with self._governor.slot(call.project_id, dry_run=True):
            return dry_run.dry_run(self._cloud, context, call)

    def _book(self, context: Any, call: calls.Book) -> Any:
        with self._governor.slot(call.write.project_id, dry_run=False):
            written = booking.book(self._cloud, context, call)
        # Nova's figures miss a server that took a hold while this request waited.
        self._upkeep.watch(call.write.project_id)
        return written

    def _check_create(self, context: Any, call: calls.CheckCreate) -> Any:
        # It is part of a create, and those never wait for a slot.
        return dry_run.check_create(self._cloud, context, call)

    def _survey(self, context: Any, call: report_calls.ReadSurvey) -> Any:
        # It takes no slot: it does not walk, and must answer when none is free.
        readout = self._governor.readout()
        return survey.survey(self._cloud, context, readout)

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
            except errors.Error:
                raise
            except Exception as exc:
                # Its text could name hosts, so it goes only to the log.
                LOG.exception("Could not answer %s", name)
                raise errors.unavailable("The scheduler") from exc

        return wire.serve(kind, body, guarded)[1].decode()


def _limits() -> governor.Limits:
    options = CONF.placeable
    return governor.Limits(
        options.max_walks, options.max_waiting_walks, options.max_walk_wait
    )
