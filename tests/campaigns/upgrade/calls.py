"""Each call of the plugin's API, with what a correct answer to it is."""

import collections
import itertools
import uuid

from tests.campaigns.load.tenant import ROOT
from tests.campaigns.upgrade import workers
from tests.campaigns.upgrade.holds import HELD_CPUS
from tests.campaigns.upgrade.rules import UpgradeRule

_CAPABILITIES = {"placement-dry-run", "claim-shape-holds", "capacity-reports"}


class Calls:
    def __init__(self, admin, findings, holds, small_flavor):
        self._admin, self._findings, self._holds = admin, findings, holds
        self._small_flavor = small_flavor
        #: A project of its own, so that no create takes one of its holds.
        self._booker = admin.new_user()
        self._booked = []
        self._lifetimes = itertools.count(10_000, 1000)
        self._expiry = ""
        self._mixed, self._statuses = False, collections.Counter()

    def check(self, *, mixed):
        """Make each call of every API worker. Return how often each status came.

        :param mixed: the parts differ in version, so a call may be refused
        """
        self._mixed, self._statuses = mixed, collections.Counter()
        for call in (
            self._capabilities,
            self._dry_run_that_fits,
            self._dry_run_for_held_room,
            self._booking,
            self._list,
            self._show,
            self._renew,
            self._events,
            self._resources,
            self._headroom,
            self._metrics,
        ):
            list(workers.from_each(call))
        # One that is refused stays, for a later step to release.
        self._booked = [c for c in self._booked if self._release(c).status != 204]
        return self._statuses

    def _call(self, name, caller, method, path, body=None, *, status=200, correct):
        response = caller.compute.request(method, ROOT + path, body)
        content = response.json or response.text
        if response.status == 503 and self._mixed:
            allowed = _is_transient(response)
        else:
            allowed = response.status == status and correct(content)
        detail = f"{name}: {response.status} {response.text[:600]}"
        self._findings.check(UpgradeRule.CALL, allowed, detail)
        self._findings.count(name, response.status)
        self._statuses[response.status] += 1
        return response

    def _capabilities(self):
        def correct(answer):
            return set(answer["capabilities"]) >= _CAPABILITIES

        return self._call("capabilities", self._booker, "GET", "", correct=correct)

    def _dry_run_that_fits(self):
        return self._dry_run(self._small_flavor, fits=True, placed=1)

    def _dry_run_for_held_room(self):
        flavor = self._holds.large_flavor
        return self._dry_run(flavor, fits=False, blocked_by_holds=True)

    def _dry_run(self, flavor, **wanted):
        def correct(answer):
            return {key: answer.get(key) for key in wanted} == wanted

        caller, body = self._holds.outsider, {"shapes": [{"flavor": flavor}]}
        return self._call(
            "dry run", caller, "POST", "/placement", body, correct=correct
        )

    def _booking(self):
        def correct(answer):
            return answer["claim"]["counts"]["available"] == 1

        claim = str(uuid.uuid4())
        terms = {"expires_in": 3600, "shapes": [{"flavor": self._small_flavor}]}
        body = {"claim": {"id": claim, "name": claim, **terms}}
        response = self._call(
            "booking",
            self._booker,
            "POST",
            "/claims",
            body,
            status=201,
            correct=correct,
        )
        if response.status == 201:
            self._booked.append(claim)
        return response

    def _release(self, claim):
        def correct(answer):
            return not answer

        path = f"/claims/{claim}"
        return self._call(
            "release", self._booker, "DELETE", path, status=204, correct=correct
        )

    def _list(self):
        def correct(answer):
            return {claim["id"] for claim in answer["claims"]} == set(self._booked)

        return self._call("list", self._booker, "GET", "/claims", correct=correct)

    def _show(self):
        def correct(answer):
            shown = {h["id"]: h["server_id"] for h in answer["claim"]["holds"]}
            return shown == {h.id: h.server for h in holds.stored[holds.claim]}

        holds = self._holds
        path = f"/claims/{holds.claim}"
        return self._call("show", holds.owner, "GET", path, correct=correct)

    def _renew(self):
        def correct(answer):
            before, self._expiry = self._expiry, answer["claim"]["expires_at"]
            return self._expiry > before

        holds, body = self._holds, {"claim": {"expires_in": next(self._lifetimes)}}
        path = f"/claims/{holds.claim}"
        return self._call("renew", holds.owner, "PUT", path, body, correct=correct)

    def _events(self):
        def correct(answer):
            oldest = [event["type"] for event in answer["events"][:2]]
            return oldest == ["booked", "consumed"]

        path = f"/events?claim_id={self._holds.claim}"
        return self._call("events", self._holds.owner, "GET", path, correct=correct)

    def _resources(self):
        def correct(answer):
            cpus = [node["cpus"] for node in answer["nodes"]]
            return {one["held"] for one in cpus if one["capacity"] == 8} == HELD_CPUS

        return self._report("resources", correct)

    def _headroom(self):
        def correct(answer):
            fits = {flavor["id"]: flavor["fits"] for flavor in answer["flavors"]}
            return fits[self._small_flavor] and fits[self._holds.large_flavor] == 0

        return self._report("headroom", correct)

    def _metrics(self):
        return self._report("metrics", lambda text: "\nplaceable_" in text)

    def _report(self, name, correct):
        return self._call(name, self._admin, "GET", f"/{name}", correct=correct)


def _is_transient(response):
    error = (response.json or {}).get("error", {})
    return error.get("transient") is True and "Retry-After" in response.headers
