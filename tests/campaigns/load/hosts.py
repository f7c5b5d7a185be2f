"""Takes hosts out of service for a moment."""

import math
import threading
import time

from tests.campaigns.load import cloud
from tests.campaigns.load.findings import Rule

#: The seconds after a host is back in which a pass of upkeep may still act on it.
_LAG = 20
_DISPLACED = """
    SELECT h.uuid, p.name, TIMESTAMPDIFF(SECOND, h.displaced_at, UTC_TIMESTAMP())
    FROM placeable_holds h JOIN resource_providers p ON p.uuid = h.node
    WHERE h.displaced_at IS NOT NULL"""
#: A hold that follows its server has that server in its event.
_UPSETS = """
    SELECT hold_id, type, JSON_VALUE(details, '$.reason') AS reason
    FROM placeable_events WHERE type IN ('moved', 'displaced') AND server_id IS NULL"""


class Hosts:
    def __init__(self, sandbox, findings, names):
        self._sandbox, self._findings = sandbox, findings
        self._lock = threading.Lock()
        #: When each was last back in service.
        self._enabled_at = dict.fromkeys(names, -math.inf)

    def disable(self, rng):
        """Disable a host for about as long as upkeep takes to notice."""
        with self._lock:
            enabled = [host for host, at in self._enabled_at.items() if at < math.inf]
            if not enabled:
                return False
            host = rng.choice(enabled)
            self._enabled_at[host] = math.inf
        self._findings.count("disable", self._set(host, "disabled"))
        time.sleep(rng.uniform(0, 3))
        self._set(host, "enabled")
        self._enabled_at[host] = time.monotonic()
        return True

    def disabled_since(self, moment):
        return {host for host, at in self._enabled_at.items() if at >= moment}

    def check_displaced(self, records):
        """Only a node that was disabled at the time may lose a hold."""
        for hold, node, age in records.rows(_DISPLACED):
            had_to = node in self.disabled_since(time.monotonic() - age - _LAG)
            self._findings.check(
                Rule.WHOLE, had_to, f"{hold} was displaced from {node}"
            )

    def check_upsets(self, records):
        """The events also show what has since been booked again."""
        reasons = ["disabled"] if self.disabled_since(0) else []
        wrong = [row for row in records.rows(_UPSETS) if row.reason not in reasons]
        self._findings.check(Rule.WHOLE, not wrong, f"no node left service: {wrong}")

    def _set(self, host, status):
        response = cloud.set_status(self._sandbox, host, status)
        self._findings.check(Rule.ANSWER, response.status == 200, response.text)
        return response.status
