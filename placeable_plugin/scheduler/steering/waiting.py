"""Lets a create that found no host wait for a hold that is on its way back.

Nova shows a server as gone some seconds before its compute frees the allocation. If
it had lately moved, a periodic task frees its cells and devices later still.
"""

import functools
import time
from collections.abc import Callable

from oslo_log import log as logging

from placeable_plugin.conf import CONF
from placeable_plugin.core.model.claim import Booked, Claim, booked
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.walk import best_fit
from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.calls import faults, ledger
from placeable_plugin.nova_adapter.scheduling.request import SchedulingRequest
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.scheduler.governor import Governor

LOG = logging.getLogger(__name__)

#: The seconds between looks at the ledger, and at a node's hardware.
_PAUSE, _LONG_PAUSE = 0.5, 2

#: The seconds between a compute's counts of its resources, by Nova's default.
_PERIOD = 60


class Wait:
    """One request's waiting, however many times it finds no host."""

    def __init__(
        self, cloud: Cloud, governor: Governor, request: SchedulingRequest
    ) -> None:
        self._cloud, self._governor, self._request = cloud, governor, request
        self._began: float | None = None

    def for_a_hold(self, claims: list[Claim]) -> bool:
        """Return whether another try is worth making.

        :param claims: the project's, as the run that failed saw them
        """
        try:
            return self._wait(self._serving(claims))
        except Exception as exc:  # The refusal stands, with its own explanation.
            job = f"wait for a hold for {self._request.servers}"
            faults.as_error(self._request.context, "scheduler", job, exc)
            return False

    def _serving(self, claims: list[Claim]) -> list[Booked]:
        """The holds that would serve the request, whatever their state."""
        choice = self._request.choice
        if not (items := best_fit.chosen(claims, choice)):
            return []
        shape = self._request.shape(claims)
        by_entry = {(item.claim.id, item.hold.entry): item for item in items}
        misfits = {
            k for k, item in by_entry.items() if best_fit.misfit(item, shape, choice)
        }
        return [i for i in items if (i.claim.id, i.hold.entry) not in misfits]

    def _wait(self, serving: list[Booked]) -> bool:
        is_first, patience = self._began is None, CONF.placeable.max_hold_wait
        self._began = began = self._began or time.monotonic()
        servers = [item.hold.server_id for item in serving if item.hold.server_id]
        if leaving := cells.leaving(self._request.context, servers):
            has_freed = functools.partial(self._has_freed, leaving)
            if self._until(has_freed, began + patience, _PAUSE):
                return True
        nodes = {
            i.hold.node
            for i in serving
            if i.shape.needs and i.hold.state == "available"
        }
        if not (nodes and patience):
            return False
        if lagging := self._lagging(nodes):
            deadline = began + patience + _PERIOD
            return self._until(
                lambda: self._lagging(lagging) != lagging, deadline, _LONG_PAUSE
            )
        return is_first  # A compute may have caught up since the run.

    def _until(
        self, is_over: Callable[[], bool], deadline: float, pause: float
    ) -> bool:
        if time.monotonic() >= deadline:
            return False
        if is_over():
            return True
        most, request = CONF.placeable.max_waiting_creates, self._request
        with self._governor.waiting_create(request.project_id, most) as may_go_on:
            LOG.debug("Servers %s wait for a hold to come back", request.servers)
            while may_go_on() and time.monotonic() < deadline:
                time.sleep(pause)
                if is_over():
                    return True
        return False

    def _has_freed(self, servers: set[str]) -> bool:
        call = calls.FindHolds(servers=sorted(servers))
        found = booked(ledger.call(self._request.context, call), "consumed")
        return not servers <= {item.hold.server_id for item in found}

    def _lagging(self, nodes: set[str]) -> set[str]:
        request = self._request
        snapshot = self._cloud.snapshot(
            request.context, only=nodes, ahead="nodes", cells=[request.cell]
        )
        return set(filter(snapshot.hardware.lags, nodes))
