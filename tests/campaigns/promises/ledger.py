"""The holds and events of all projects, as the API shows them to an admin."""

import collections
import datetime
import threading
import uuid
from typing import NamedTuple

from tests.campaigns.load.tenant import ROOT
from tests.campaigns.load.timing import until
from tests.campaigns.promises.hardware import FLAVORS, Flavor

_REMEMBERED = 500
#: Short, so that the very next pass of upkeep ends a marker.
_MARKER_LIFE = datetime.timedelta(seconds=0.3)


class Hold(NamedTuple):
    id: str
    claim: str
    project: str
    flavor: Flavor
    zone: str | None
    state: str
    host: str | None
    server: str | None
    flag: str | None

    def is_twin_of(self, other):
        """Whether a plain create of one's shape could take the other."""
        mine, theirs = ((h.project, h.flavor, h.zone) for h in (self, other))
        return mine == theirs

    def __str__(self):
        parts = (self.flavor.name, self.zone, self.state, self.server, self.flag)
        return f"hold {self.id} on {self.host}: {' '.join(filter(None, parts))}"


class Ledger:
    def __init__(self, sandbox):
        self._compute = sandbox.caller("admin").compute
        self._lock = threading.Lock()
        self._marker, self._unread = "", []
        self._latest = collections.deque(maxlen=_REMEMBERED)

    def holds(self):
        claims = self._get("/claims?all_projects=true")["claims"]
        return [_hold(claim, hold) for claim in claims for hold in claim["holds"]]

    def new_events(self):
        """The events that this method has not yet returned."""
        with self._lock:
            self._read_events()
            unread, self._unread = self._unread, []
        return unread

    def latest_events(self):
        with self._lock:
            self._read_events()
            return list(self._latest)

    def await_passes(self, count):
        """Wait until upkeep has made this many whole passes since now.

        A pass begins by ending expired claims, so each marker shows that one has begun.
        """
        for _ in range(count + 1):
            path = f"/events?claim_id={self._book_marker()}"

            def has_ended(path=path):
                return "ended" in (e["type"] for e in self._get(path)["events"])

            if not until(has_ended, 120):
                raise RuntimeError("upkeep has made no pass for two minutes")

    def _book_marker(self):
        """Book a claim that has no shapes, and so needs no room."""
        for doublings in range(8):
            end = datetime.datetime.now(datetime.UTC) + _MARKER_LIFE * 2**doublings
            claim = {
                "name": uuid.uuid4().hex,
                "limits": {"disk": 0},
                "expires_at": end.isoformat(),
            }
            answer = self._compute.post(f"{ROOT}/claims", {"claim": claim})
            # On a busy machine the time may have passed before the API reads it.
            if answer.status != 400:
                break
        return answer.ok()["claim"]["id"]

    def _read_events(self):
        while page := self._get(f"/events?all_projects=true{self._marker}")["events"]:
            self._marker = f"&marker={page[-1]['id']}"
            self._unread += page
            self._latest += page

    def _get(self, path):
        return self._compute.get(ROOT + path).ok()


def _hold(claim, hold):
    shape = claim["shapes"][hold["entry"]]
    return Hold(
        hold["id"],
        claim["id"],
        claim["project_id"],
        FLAVORS[shape["flavor"]],
        shape.get("availability_zone"),
        hold["state"],
        hold["host"],
        hold["server_id"],
        # The first release has no ``flag``, and only one reason for one.
        hold.get("flag", "overbooked") if hold["overbooked"] else None,
    )
