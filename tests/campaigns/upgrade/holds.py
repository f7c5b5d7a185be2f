"""The claims that the old release stores, and the attempts to take their room."""

import uuid

from tests.campaigns.load import cloud
from tests.campaigns.load.findings import Rule
from tests.campaigns.load.invariants import Invariants
from tests.campaigns.load.records import Records
from tests.campaigns.load.tenant import ROOT
from tests.campaigns.upgrade import workers
from tests.campaigns.upgrade.rules import UpgradeRule

#: A hold fills each large node. A scheduler that cannot read the ledger takes those
#: for the emptiest, so only the guard keeps its ordinary creates out of them.
NODES = ("3x8:16384:100", "6x4:8192:100")
#: One hold is available, one is full, and one has a server of 2 vCPUs.
HELD_CPUS = {0, 6, 8}


class Holds:
    def __init__(self, sandbox, findings, servers):
        """Book two claims, and put a server in a hold of each."""
        self._sandbox, self._findings, self._servers = sandbox, findings, servers
        self._records = Records(sandbox)
        self._invariants = Invariants(sandbox, findings)
        self.owner, self.outsider = map(sandbox.caller, ("tenant-a", "tenant-b"))
        #: Fits in what is held on two of the large nodes, and nowhere else.
        self.large_flavor = cloud.add_flavor(sandbox, 6)
        self._flavor = cloud.add_flavor(sandbox, 8)

        spread = {"flavor": self._flavor, "count": 2, "spread": True}
        self.claim, self._server = self._store(self.owner, spread, self._flavor)
        raw = {"cpus": 8, "memory": 16384, "disk": 1, "count": 1}
        second_owner = sandbox.caller("admin").new_user()
        second, _ = self._store(second_owner, raw, cloud.add_flavor(sandbox, 2))
        self.stored = {claim: self._holds(claim) for claim in (self.claim, second)}

    def check(self):
        """Try for held room through Nova and Placement, then read the ledger."""
        for _ in range(workers.COUNT):
            self._create_as_outsider()
        for response in workers.from_each(self._allocate_as_outsider):
            self._findings.check(
                UpgradeRule.HELD,
                response.status == 409,
                f"Placement answered an allocation with {response.status}",
            )
        self._invariants.look()
        for claim, stored in self.stored.items():
            found = self._holds(claim)
            self._findings.check(
                UpgradeRule.KEPT, found == stored, f"{stored} became {found}"
            )

    def create_as_owner(self, *, mixed):
        """Create a server that fits only in the available hold. Say if it was built.

        :param mixed: the scheduler may be unable to read the ledger, and so to use it
        """
        with self._servers.temporary(self.owner, self._flavor) as (server_id, server):
            built = server.state == "active"
            if built or not mixed:
                self._check_consumed(self.claim, server_id, server)
        return built

    def check_hold_comes_back(self):
        """Delete a server that the old release put in a hold."""
        self._servers.delete(self.owner, self._server)
        shown = self.owner.compute.get(f"{ROOT}/claims/{self.claim}").ok()["claim"]
        counts = shown["counts"]
        self._findings.check(Rule.RETURNED, counts["available"] == 2, f"{counts}")

    def _store(self, owner, shape, flavor):
        body = {"claim": {"name": "stored", "expires_in": 7200, "shapes": [shape]}}
        claim = owner.compute.post(f"{ROOT}/claims", body).ok()["claim"]["id"]
        server_id, server = self._servers.create(owner, flavor)
        self._check_consumed(claim, server_id, server)
        return claim, server_id

    def _holds(self, claim):
        return sorted(self._records.holds(claim))

    def _check_consumed(self, claim, server_id, server):
        consumers = [hold.server for hold in self._holds(claim)]
        consumed = server.state == "active" and server_id in consumers
        self._findings.check(Rule.HELD_CREATE, consumed, f"{server_id} {server}")

    def _create_as_outsider(self):
        with self._servers.temporary(self.outsider, self.large_flavor) as (_, server):
            refused = (server.fault or "").startswith("No valid host")
            self._findings.check(UpgradeRule.HELD, refused, f"a create: {server}")

    def _allocate_as_outsider(self):
        """Write as a forced move would, with no scheduler to steer it away."""
        (node,) = (hold.node for hold in self.stored[self.claim] if not hold.server)
        query = "SELECT uuid FROM resource_providers WHERE name = :node"
        ((provider,),) = self._records.rows(query, node=node)
        body = {
            "allocations": {provider: {"resources": {"VCPU": 1}}},
            "project_id": self.outsider.project_id,
            "user_id": self.outsider.user_id,
            "consumer_generation": None,
            "consumer_type": "INSTANCE",
        }
        placement = self._sandbox.caller("nova").placement
        path = f"/allocations/{uuid.uuid4()}"
        response = placement.put(path, body)
        if response.status == 204:
            self._invariants.look()
            placement.delete(path).ok()
        return response
