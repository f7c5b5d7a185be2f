"""Operations on real servers."""

import dataclasses
import threading
import time

from tests.campaigns.load.claims import Claim
from tests.campaigns.load.findings import Rule
from tests.campaigns.load.tenant import Tenant
from tests.campaigns.load.timing import until

#: The seconds that Nova gets for one operation. An outage can leave one stuck.
_PATIENCE = {False: 120, True: 25}
_MOVES = (
    ({"migrate": None}, {"confirmResize": None}),
    ({"migrate": None}, {"revertResize": None}),
    ({"os-migrateLive": {"host": None, "block_migration": "auto"}},),
)


@dataclasses.dataclass(eq=False)
class Server:
    id: str
    tenant: Tenant
    #: The standing claim that kept a hold free for it.
    claim: Claim | None
    #: Whether it must still have that hold. A move may leave a hold behind.
    bound: bool = False


class Servers:
    def __init__(self, admin, records, findings, hosts, *, outages):
        self._admin, self._records, self._findings = admin, records, findings
        self._hosts, self._outages = hosts, outages
        self._lock = threading.Lock()
        #: Those that no operation is using.
        self.idle = []

    def create_held(self, rng, claim):
        """Create a server that is sure of a hold. False if none can be promised."""
        began, upsets = time.monotonic(), self._upsets(claim)
        before = self._records.holds(claim.id)
        with claim.lock:
            if claim.spoken_for + sum(h.displaced for h in before) >= claim.promised:
                return False
            claim.spoken_for += 1
        hints = rng.choice(({}, {}, {"placeable:claim": claim.id}))
        flavor = rng.choice(("cpus-1", "cpus-2", "cpus-2"))
        server, built, why = self._create(claim.tenant, flavor, hints, claim)
        after = self._records.holds(claim.id)
        bound = bool(server) and server.id in (hold.server for hold in after)
        # A hold promises room, and not a node that stays in service.
        excused = not (built and bound) and (
            self._outages
            or self._upsets(claim) != upsets
            or self._hosts.disabled_since(began) & {h.node for h in (*before, *after)}
        )
        if not excused:
            detail = f"{server and server.id} on {claim.id}: {why}; {after}"
            self._findings.check(Rule.HELD_CREATE, built and bound, detail)
        missed = "outage" if self._outages else "its hold's node was disabled"
        self._findings.count("create: held", missed if excused else why)
        if server:
            server.bound = built and bound
            self._keep(server, built)
        elif not self._outages:
            self._hand_back(claim)
        return True

    def create_other(self, tenant, claim):
        """Create from free room, or from a claim that may be ending meanwhile."""
        hints = {"placeable:claim": claim.id} if claim else {"placeable:hold": "none"}
        server, built, why = self._create(tenant, "cpus-1", hints, None)
        self._findings.count("create: other", why.partition(" ")[0])
        if server:
            self._keep(server, built)

    def move(self, rng, server):
        server.bound = False
        found = None
        for action in rng.choice(_MOVES):
            if found and found.state != "resized":
                break
            path = f"/servers/{server.id}/action"
            server.tenant.nova("POST", path, action, caller=self._admin)
            found = self._settle(server)
        self._findings.count("move", found.move)
        self._keep(server, found.settled and found.state == "active")

    def delete(self, rng, server):
        if server.bound and self._records.server(server.id).state == "active":
            holds = self._records.holds(server.claim.id)
            kept = server.id in (hold.server for hold in holds)
            self._findings.check(Rule.WHOLE, kept, f"{server.id} lost its hold")
        self._findings.count("delete: server", self._remove(server))

    def take(self, rng):
        with self._lock:
            return self.idle.pop(rng.randrange(len(self.idle))) if self.idle else None

    def _create(self, tenant, flavor, hints, claim):
        """Returns the server if there is one, whether it was built, and the outcome."""
        response = tenant.create(flavor, hints)
        if response.status != 202:
            if self._outages and claim:
                fits = response.status != 507
                self._findings.check(Rule.OUTAGE, fits, f"a create: {response.text}")
            return None, False, f"{response.status} {response.text}"
        server = Server(response.json["server"]["id"], tenant, claim)
        found = self._settle(server)
        if self._outages and claim:
            tenant.check_fault(found.fault)
        built = found.state == "active" and found.settled
        return server, built, f"{found.state} {found.fault or ''}".strip()

    def _settle(self, server):
        deadline = time.monotonic() + _PATIENCE[self._outages]
        found = self._records.settle(server.id, lambda: time.monotonic() > deadline)
        if not self._outages:
            self._findings.check(Rule.SETTLES, found.settled, f"{server.id}: {found}")
        return found

    def _keep(self, server, usable):
        if usable:
            with self._lock:
                self.idle.append(server)
        else:
            self._remove(server)

    def _remove(self, server):
        def is_gone():
            return self._records.server(server.id).deleted and not (
                self._records.allocated_on(server.id)
            )

        accepted = server.tenant.nova("DELETE", f"/servers/{server.id}").status == 204
        gone = accepted and until(is_gone, _PATIENCE[self._outages])
        if not self._outages:
            self._findings.check(Rule.RETURNED, gone, f"{server.id} is still there")
        if gone and server.claim:
            self._hand_back(server.claim)
        return "gone" if gone else "stuck"

    def _upsets(self, claim):
        """How often upkeep has moved or displaced one of the claim's holds."""
        events = self._records.events(claim.id, "moved", "displaced")
        return sum(not event.server_id for event in events)

    @staticmethod
    def _hand_back(claim):
        with claim.lock:
            claim.spoken_for -= 1
