"""Many tenants' operations at once, drawn from a seeded mix."""

import concurrent.futures
import random
import statistics
import threading

from tests.campaigns.load import cloud
from tests.campaigns.load.claims import Claims
from tests.campaigns.load.hosts import Hosts
from tests.campaigns.load.invariants import Invariants
from tests.campaigns.load.records import Records
from tests.campaigns.load.servers import Servers
from tests.campaigns.load.tenant import Tenant
from tests.campaigns.load.writers import Writers

#: No claim is ended while less than this share of the vCPUs is used or held.
_NEARLY_FULL = 0.8


class Workload:
    """Each method that a mix names makes one operation, or returns False."""

    def __init__(self, sandbox, findings, nodes, *, projects, seed, outages=False):
        """Empty the cloud, and give each project a standing claim.

        :param outages: parts will fail, and the nodes have room for everything
        """
        self._findings, self._seed, self._outages = findings, seed, outages
        names = [node.name for node in sandbox.reset(nodes)]
        for cpus in (1, 2, 4):
            cloud.add_flavor(sandbox, cpus)
        admin, records = sandbox.caller("admin"), Records(sandbox)
        self.records = records
        self.invariants = Invariants(sandbox, findings)
        self.claims = Claims(records, findings)
        self._hosts = Hosts(sandbox, findings, names)
        self._servers = Servers(admin, records, findings, self._hosts, outages=outages)
        self._writers = Writers(sandbox.caller("nova"), records, findings)
        self.tenants = [
            Tenant(admin.new_user(), findings, outages=outages) for _ in range(projects)
        ]
        rng = random.Random(seed)
        self.standing = [self.claims.book(rng, t, standing=True) for t in self.tenants]
        self._lock = threading.Lock()
        self.done = 0

    def run(self, mix, threads, is_over):
        """:param mix: each kind of operation, with its weight"""

        def work(rng):
            try:
                while not (is_over() or failed.is_set()):
                    (kind,) = rng.choices(list(mix), list(mix.values()))
                    if getattr(self, kind)(rng) is not False and kind != "allocate":
                        self._note_one()
            except BaseException:
                failed.set()
                raise

        failed = threading.Event()
        rngs = [random.Random(f"{self._seed} {self.done} {n}") for n in range(threads)]
        with (
            concurrent.futures.ThreadPoolExecutor(threads + 1) as pool,
            self.invariants.watching(pool, self._check_displaced),
        ):
            try:
                list(pool.map(work, rngs))
            finally:
                failed.set()
        self.claims.verify_all()
        self._hosts.check_upsets(self.records)

    def clear_away(self):
        """Delete the servers, after which every standing hold must be free."""
        rng = random.Random(self._seed)
        self._writers.delete_all()
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: self.delete(rng), list(self._servers.idle)))
        self.check_holds_are_back()

    def check_holds_are_back(self):
        for claim in self.standing:
            claim.tenant.check_holds_are_back(claim.id)

    def book(self, rng):
        self.claims.book(rng, rng.choice(self.tenants))

    def reshape(self, rng):
        return self._on_a_claim(rng, self.claims.mend_or_reshape, standing=True)

    def renew(self, rng):
        return self._on_a_claim(rng, self.claims.renew, standing=True)

    def release(self, rng):
        return self._may_end() and self._on_a_claim(rng, self.claims.release)

    def expire(self, rng):
        return self._may_end() and self._on_a_claim(rng, self.claims.expire)

    def ask(self, rng):
        body = {"shapes": [{"flavor": "cpus-2", "count": 2}]}
        answer = rng.choice(self.tenants).call("POST", "/placement", body)
        self._findings.count("dry run", answer.outcome)

    def create_held(self, rng):
        # Favour the projects with a create under way, whose holds it will contest.
        weights = [1 + 3 * claim.spoken_for for claim in self.standing]
        return self._servers.create_held(rng, rng.choices(self.standing, weights)[0])

    def create_other(self, rng):
        self._servers.create_other(*self._tenant_and_claim(rng))

    def delete(self, rng):
        return self._on_a_server(rng, self._servers.delete)

    def move(self, rng):
        return self._on_a_server(rng, self._servers.move)

    def disable(self, rng):
        return self._hosts.disable(rng)

    def allocate(self, rng):
        tenant, claim = self._tenant_and_claim(rng)
        self._writers.write(rng, tenant.project_id, claim)

    def _check_displaced(self):
        self._hosts.check_displaced(self.records)

    def _may_end(self):
        return self._outages or self.invariants.fullness[-1] >= _NEARLY_FULL

    def _tenant_and_claim(self, rng):
        """Half of the time, a claim that others are free to change or end."""
        claims = [claim for claim in list(self.claims.idle) if not claim.standing]
        if claims and rng.random() < 0.5:
            claim = rng.choice(claims)
            return claim.tenant, claim
        return rng.choice(self.tenants), None

    def _on_a_claim(self, rng, operation, standing=False):
        with self.claims.taken(rng, standing=standing) as claim:
            return bool(claim) and operation(rng, claim)

    def _on_a_server(self, rng, operation):
        server = self._servers.take(rng)
        return bool(server) and operation(rng, server)

    def _note_one(self):
        with self._lock:
            self.done += 1
            if self.done % 500 == 0:
                full = statistics.fmean(self.invariants.fullness)
                self._findings.say(
                    f"{self.done:,} operations, {full:.0%} full on average, "
                    f"{len(self._findings.broken)} checks broken"
                )
