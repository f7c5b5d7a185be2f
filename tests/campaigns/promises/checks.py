"""Holds the product to its promise: looks at every hold, and uses those that it can."""

import collections
import functools
import re

from tests.campaigns.promises.rules import Promise

#: Nothing in the campaign forces a host, shrinks one or takes one out of service.
_GOOD_REASONS = ("ineligible", "followed_server")
_OUR_ERROR = re.compile(
    r"^.* (?:ERROR|CRITICAL) placeable_plugin\S* \[.*$", re.MULTILINE
)


class Checks:
    def __init__(self, findings, tenants, admin, ledger, servers, diagnosis):
        self._findings, self._admin, self._ledger = findings, admin, ledger
        self._servers, self._diagnosis = servers, diagnosis
        self._tenants = {tenant.project_id: tenant for tenant in tenants}
        #: The hold, hints and server of each create that has yet to be judged.
        self._built = []

    def usable_holds(self):
        """Judge every hold's flag, and return the holds that promise a create."""
        holds = self._ledger.holds()
        for hold in holds:
            self._check(Promise.UNSPOILT, hold.flag != "overbooked", hold, "flagged")
            if hold.flag == "ineligible":
                suits = self._admin.surely_suits(hold.host, hold.flavor, hold.zone)
                self._check(Promise.ELIGIBLE, not suits, hold, "flagged")
        return [hold for hold in holds if hold.state == "available" and not hold.flag]

    def creates(self, rng, holds):
        """One job for each hold, which creates its shape.

        Creates of one shape could take each other's holds, so they choose alike: all of
        a project's are plain, or else all of a claim's name it, or all name a hold.
        """
        is_plain = collections.defaultdict(lambda: rng.random() < 0.5)
        names_claim = collections.defaultdict(lambda: rng.random() < 0.5)

        def hints(hold):
            shape = hold.flavor.name, hold.zone
            if is_plain[hold.project, shape]:
                return {}
            if names_claim[hold.claim, shape]:
                return {"placeable:claim": hold.claim}
            return {"placeable:hold": hold.id}

        return [functools.partial(self._create, hold, hints(hold)) for hold in holds]

    def judge_bindings(self):
        """Check that each new server has a hold, and the right one. Return them."""
        taken = {hold.server: hold for hold in self._ledger.holds()}
        built, self._built = self._built, []
        for hold, hints, server in built:
            got = taken.get(server.id)
            right = got and set(hints.values()) <= {got.id, got.claim}
            problem = f"server {server.id} with {hints} is ACTIVE in {got or 'no hold'}"
            self._check(Promise.USABLE, right, hold, problem, server)
        return [server for _, _, server in built]

    def judge_events(self):
        for event in self._ledger.new_events():
            if event["type"] in ("moved", "displaced", "overbooked"):
                reason = event["details"].get("reason")
                self._findings.count(f"event: {event['type']}", reason)
                self._findings.check(Promise.UNSPOILT, reason in _GOOD_REASONS, event)

    def judge_logs(self, sandbox):
        """After a fault the plugin schedules as stock Nova would, which may hide it."""
        for service in ("scheduler", "placement"):
            for path in sandbox.log_files(service):
                errors = _OUR_ERROR.findall(self._diagnosis.new_log(path))
                self._findings.check(Promise.QUIET, not errors, errors[:3])

    def _create(self, hold, hints, rng):
        tenant = self._tenants[hold.project]
        server, fault = self._servers.create(tenant, hold.flavor, hold.zone, hints)
        self._findings.count("checking create", next(iter(hints), "plain"))
        kinds = hold.flavor.kinds + ["zone"] * bool(hold.zone)
        for kind in kinds or ["nothing special"]:
            self._findings.count("needs of checking creates", kind)
        if not fault:
            self._built.append((hold, hints, server))
            return
        self._findings.count("failed checking create", hold.flavor.name)
        self._check(Promise.USABLE, False, hold, f"with {hints}: {fault}", server)
        if server:
            self._servers.remove(server)

    def _check(self, rule, holds, hold, problem, server=None):
        if not self._findings.check(rule, holds, f"{hold}: {problem}"):
            self._diagnosis.describe(hold, server and server.id)
