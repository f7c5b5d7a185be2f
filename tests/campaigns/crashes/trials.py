"""Operations that stop at one step to be crashed, and what must be true afterwards.

Each has a project and a zone of its own, with just enough room, so a hold that is
doubled or leaked shows as a refusal.
"""

import time
import uuid

from placeable_plugin.core.protocol import wire
from placeable_plugin.sandbox.nodes import Node, Resident
from tests.campaigns.crashes.proxy import Trap, When
from tests.campaigns.load import cloud
from tests.campaigns.load.findings import Rule
from tests.campaigns.load.timing import until

CPUS = 2
FLAVOR = f"cpus-{CPUS}"
SHAPE = {"cpus": CPUS, "memory": 2048 * CPUS, "disk": 1}
#: The seconds that Nova gets to finish, once its services are back.
PATIENCE = 20


class Trial:
    """``run`` is called in a thread, and goes on through the crash to the checks."""

    node_count = 1

    def __init__(self, what, when=None, call=None, skip=0, pause=None):
        """:param pause: a step of the hypervisor's to stop at, in place of a call"""
        self.name = f"{self.kind}, {f'{when.value} ' if when else ''}{what}"
        self.when, self._call, self._skip, self._pause = when, call, skip, pause

    def join(self, round_, tenant, zone):
        """Take part in a round, and return the nodes that it needs."""
        self._round, self._tenant, self._zone = round_, tenant, zone
        self._records = round_.records
        self.claim = str(uuid.uuid4())
        self.trap = self.when and Trap(self.when, self._call, self._skip)
        self._hosts = [f"{zone}-{n}" for n in range(self.node_count)]
        return [
            Node(host, *SHAPE.values(), zone=zone, residents=self._residents(host))
            for host in self._hosts
        ]

    def is_caught(self):
        if self.trap:
            return self.trap.caught.is_set()
        return self._round.sandbox.computes.paused(self._hosts[0])

    def resume(self):
        if self._pause:
            self._round.sandbox.computes.resume(self._hosts[0], self._pause)

    def _residents(self, host):
        return []

    def _arm(self):
        if self.trap:
            self._tenant.request_id = self.trap.request_id = f"req-{uuid.uuid4()}"
            self._round.proxy.set(self.trap)
        else:
            self._round.sandbox.computes.pause(self._hosts[0], self._pause)

    def _book(self, **keys):
        shape = SHAPE | {"availability_zone": self._zone} | keys
        claim = {"id": self.claim, "name": "c", "expires_in": 3600, "shapes": [shape]}
        answer = self._tenant.call("POST", "/claims", {"claim": claim}, refusals=[507])
        self._hold_ids = [hold["id"] for hold in answer.body.get("holds", ())]
        return answer

    def _hold(self):
        """The claim's one hold, which must be the one that was acknowledged."""
        holds = self._records.holds(self.claim)
        whole = [hold.id for hold in holds if not hold.displaced] == self._hold_ids
        self._check(Rule.WHOLE, whole and len(holds) == 1, holds)
        return holds[0]

    def _settle(self, server):
        """Wait for Nova, which a crash can leave stuck for good."""
        found = self._records.settle(
            server, lambda: time.monotonic() > self._round.recovered_at + PATIENCE
        )
        self._tenant.check_fault(found.fault)
        return found

    def _check_once(self, type_):
        events = self._records.events(self.claim, type_)
        self._check(Rule.ONCE, len(events) == 1, events)

    def _check(self, rule, holds, detail):
        detail = f"{self._round.fault} at {self.name}: {detail}"
        self._round.findings.check(rule, holds, detail)


class Booking(Trial):
    kind = "booking"

    def run(self):
        self._arm()
        answer = self._book()
        self._round.recovered.wait()
        self._check(Rule.ONCE, answer.ok, answer)
        if answer.ok:
            self._hold()
            self._check_once("booked")
        return f"{answer.status} when sent again" if answer.repeated else answer.status


class HeldCreate(Trial):
    kind = "held create"

    def run(self):
        self._book()
        self._arm()
        server = self._create()
        self._round.recovered.wait()
        self._settle(server)
        time.sleep(2)  # A build that lost its database is ACTIVE just before ERROR.
        found = self._settle(server)
        if found.state == "active":
            self._check_built(server)
            return "built"
        # A server that failed before it had a host must give the hold back unasked.
        if found.host or not found.settled:
            self._tenant.nova("DELETE", f"/servers/{server}")
        until(lambda: not self._records.holds(self.claim)[0].server, PATIENCE)
        self._check(Rule.RETURNED, not self._hold().server, found)
        again = self._create()
        until(lambda: self._records.server(again).settled, 3 * PATIENCE)
        self._check_built(again)
        return f"{'failed' if found.settled else 'stuck'}, and a second was built"

    def _create(self):
        response = self._tenant.create(FLAVOR, availability_zone=self._zone)
        return response.ok()["server"]["id"]

    def _check_built(self, server):
        found, hold = self._records.server(server), self._hold()
        has_it = found.state == "active" and hold.server == server
        self._check(Rule.HELD_CREATE, has_it, (found, hold))


class Move(Trial):
    kind = "move"
    node_count = 2

    def run(self):
        query = "SELECT uuid FROM instances WHERE host = :host"
        [[(server,)]] = self._records.read("nova_cell1", query, host=self._hosts[0])
        self._book(servers=[server])
        self._arm()
        found = self._act(server, {"migrate": {"host": self._hosts[1]}})
        if found.state == "resized":
            if not self._skip:
                self._round.recovered.wait()
            found = self._act(server, {"confirmResize": None})
        self._round.recovered.wait()
        # Wherever the crash left the server's allocation, the hold is with it.
        hold = self._hold()
        if self._records.allocated_on(server):
            self._check(Rule.WHOLE, hold.server == server, (found, hold))
        return found.move if found.settled else "stuck"

    def _residents(self, host):
        resident = Resident(*SHAPE.values(), project=self._tenant.project_id)
        return [resident] if host == self._hosts[0] else []

    def _act(self, server, action):
        admin = self._round.sandbox.caller("admin")
        self._tenant.nova("POST", f"/servers/{server}/action", action, caller=admin)
        return self._settle(server)


class Upkeep(Trial):
    """A scheduler makes one pass at a time, so a round can have only one of these."""

    kind = "upkeep"

    def _arm(self):
        self._round.proxy.set(self.trap)


class Expiry(Upkeep):
    def join(self, *args):
        self._is_due = False
        return super().join(*args)

    def is_caught(self):
        return self._is_due

    def run(self):
        self._book()
        self._arm()
        if not self.trap.caught.wait(3 * PATIENCE):
            return "no pass of upkeep began"
        self._tenant.call("PUT", f"/claims/{self.claim}", {"claim": {"expires_in": 1}})
        self._is_due = until(lambda: not self._records.holds(self.claim), PATIENCE)
        self._round.recovered.wait()
        until(lambda: self._records.events(self.claim, "ended"), PATIENCE)
        self._check_once("ended")
        return "ended"


class Replacement(Upkeep):
    node_count = 2

    def run(self):
        self._book()
        origin = self._hold().node
        self._arm()
        # The crash may come before Nova has answered.
        cloud.set_status(self._round.sandbox, origin, "disabled")
        self._round.recovered.wait()
        until(lambda: self._records.holds(self.claim)[0].node != origin, PATIENCE)
        self._check(Rule.WHOLE, self._hold().node != origin, "it is on a disabled node")
        self._check_once("moved")
        return "moved"


def _around(trial, what, call, skip=0):
    return [trial(what, when, call, skip) for when in When]


_LEDGER, _ALLOCATION = f"POST /placeable/v{wire.VERSION}/", "PUT /allocations/"
#: These run side by side, so that one crash catches them all.
TOGETHER = [
    Expiry("the sweep", When.DURING, _LEDGER + "sweep"),
    Booking("the snapshot", When.AFTER, _LEDGER + "read_snapshot"),
    *_around(Booking, "the write", _LEDGER + "write_claim"),
    HeldCreate("reading the claims", When.AFTER, _LEDGER + "list_claims"),
    HeldCreate("the snapshot", When.AFTER, _LEDGER + "read_snapshot"),
    *_around(HeldCreate, "the allocation", _ALLOCATION),
    HeldCreate("in the hypervisor", pause="build"),
    *_around(Move, "the hand-over", "POST /allocations"),
    Move("the snapshot", When.AFTER, _LEDGER + "read_snapshot"),
    *_around(Move, "claiming the destination", _ALLOCATION),
    Move("in the hypervisor", pause="migrate"),
    *_around(Move, "releasing the source", _ALLOCATION, skip=1),
]
#: Each of these needs a crash to itself.
ALONE = _around(Replacement, "moving holds off a node", _LEDGER + "tend")
