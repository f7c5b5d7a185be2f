"""A project's calls, which know what an answer may be."""

import re
import time
import uuid
from typing import NamedTuple

import urllib3

from placeable_plugin.sandbox.clients import Response
from placeable_plugin.sandbox.site import IMAGE_ID
from tests.campaigns.load.findings import Rule

ROOT = "/os-placeable"
#: How long a request is sent again for.
_PATIENCE = 180
_NO_ANSWER = Response(0, "no answer", {})
_NO_ROOM = re.compile(r"stage=|(was found|not enough hosts available)\.\s*$")


class Answer(NamedTuple):
    status: int
    #: The claim, the error, or the result of a dry run.
    body: dict
    etag: str | None
    #: Whether an earlier try, whose outcome is unknown, may have taken effect.
    repeated: bool
    #: Between these two times the request took effect, if it did.
    sent: float
    received: float

    @property
    def ok(self):
        return 200 <= self.status < 300

    @property
    def outcome(self):
        return self.status if self.ok else self.body.get("reason", self.status)


class Tenant:
    def __init__(self, caller, findings, *, outages):
        """:param outages: whether parts are failing on a cloud where all would fit"""
        self.project_id = caller.project_id
        #: Nova passes this on with every call that it makes for the tenant.
        self.request_id = f"req-{uuid.uuid4()}"
        self._caller, self._findings, self._outages = caller, findings, outages

    def call(self, method, path, body=None, *, etag=None, refusals=()):
        """Call the plugin as its manual says to: again, until the outcome is known."""
        sent, repeated = time.monotonic(), False
        while True:
            response = self._send(method, ROOT + path, body, etag)
            status = response.status
            unknown = status in (0, 503)
            allowed = 200 <= status < 300 or status in (429, *refusals)
            self._findings.check(
                Rule.ANSWER,
                allowed or (unknown and self._outages),
                f"{method} {path}: {status} {response.text}",
            )
            if not (unknown or status == 429) or time.monotonic() > sent + _PATIENCE:
                break
            self._findings.count("request sent again", status or "no answer")
            repeated |= unknown
            time.sleep(0.5)
        self._findings.check(Rule.SETTLES, not unknown, f"{method} {path}: {status}")
        content = response.json or {}
        content = content.get("claim") or content.get("error") or content
        if self._outages:
            refused = "stage" in content
            self._findings.check(Rule.OUTAGE, not refused, f"{path}: {content}")
        etag = response.headers.get("ETag")
        return Answer(status, content, etag, repeated, sent, time.monotonic())

    def nova(self, method, path, body=None, *, caller=None):
        """Call Nova, once. In an outage it has 500s of its own."""
        response = self._send(method, path, body, caller=caller)
        if not self._outages:
            self._findings.check(
                Rule.ANSWER,
                0 < response.status < 500 or response.status == 507,
                f"{method} {path}: {response.status} {response.text}",
            )
        return response

    def create(self, flavor, hints=None, **fields):
        server = {"name": "s", "imageRef": IMAGE_ID, "networks": "none", **fields}
        body = {"server": {**server, "flavorRef": flavor}}
        return self.nova("POST", "/servers", body | {"os:scheduler_hints": hints or {}})

    def check_holds_are_back(self, claim):
        counts = self.call("GET", f"/claims/{claim}").body["counts"]
        self._findings.check(
            Rule.RETURNED, not counts["consumed"], f"{claim}: {counts}"
        )

    def check_fault(self, fault):
        """Nova's first words must stay, so an outage has to say what it is."""
        no_room = _NO_ROOM.search(fault or "")
        self._findings.check(Rule.OUTAGE, not no_room, f"a server's fault: {fault}")

    def _send(self, method, path, body, etag=None, caller=None):
        headers = {"X-OpenStack-Request-Id": self.request_id}
        if etag:
            headers["If-Match"] = etag
        try:
            return (caller or self._caller).compute.request(method, path, body, headers)
        except urllib3.exceptions.HTTPError:
            return _NO_ANSWER
