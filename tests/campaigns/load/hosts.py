"""Takes hosts out of service for a moment."""

import math
import threading
import time

from tests.campaigns.load import cloud
from tests.campaigns.load.findings import Rule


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

    def _set(self, host, status):
        response = cloud.set_status(self._sandbox, host, status)
        self._findings.check(Rule.ANSWER, response.status == 200, response.text)
        return response.status
