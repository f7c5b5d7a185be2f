"""Lets a create wait for the holds of servers that are being deleted.

Nova shows a server as gone some seconds before its compute frees the allocation.
"""

import time

from oslo_log import log as logging

from placeable_plugin.conf import CONF
from placeable_plugin.core.model.claim import Claim, booked
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.walk import best_fit
from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.calls import faults, ledger
from placeable_plugin.nova_adapter.scheduling.request import SchedulingRequest
from placeable_plugin.scheduler.governor import Governor

LOG = logging.getLogger(__name__)

#: The seconds between looks at the ledger.
_PAUSE = 0.5


class Wait:
    """One request's waiting, however many times it finds no host."""

    def __init__(self, request: SchedulingRequest, governor: Governor) -> None:
        self._request, self._governor = request, governor
        self._deadline: float | None = None

    def for_a_hold(self, claims: list[Claim]) -> bool:
        """Return whether a hold has come back, so that another try is worth making.

        :param claims: the project's, as the run that failed saw them
        """
        self._deadline = (
            self._deadline or time.monotonic() + CONF.placeable.max_hold_wait
        )
        try:
            return self._wait(self._leaving(claims), self._deadline)
        except Exception as exc:  # The refusal stands, with its own explanation.
            job = f"wait for a hold for {self._request.servers}"
            faults.as_error(self._request.context, "scheduler", job, exc)
            return False

    def _leaving(self, claims: list[Claim]) -> set[str]:
        """The departing servers whose holds would serve the request."""
        request = self._request
        consumed = [
            i for i in best_fit.chosen(claims, request.choice) if i.hold.server_id
        ]
        if not consumed:
            return set()
        shape = request.shape(claims)
        serving = (i for i in consumed if not best_fit.misfit(i, shape, request.choice))
        return cells.leaving(request.context, [str(i.hold.server_id) for i in serving])

    def _wait(self, servers: set[str], deadline: float) -> bool:
        if not servers or time.monotonic() >= deadline:
            return False
        if self._has_freed(servers):
            return True
        most, request = CONF.placeable.max_waiting_creates, self._request
        with self._governor.waiting_create(request.project_id, most) as may_go_on:
            LOG.debug("Waiting for the holds of %s", sorted(servers))
            while may_go_on() and time.monotonic() < deadline:
                time.sleep(_PAUSE)
                if self._has_freed(servers):
                    return True
        return False

    def _has_freed(self, servers: set[str]) -> bool:
        call = calls.FindHolds(servers=sorted(servers))
        found = booked(ledger.call(self._request.context, call), "consumed")
        return not servers <= {item.hold.server_id for item in found}
