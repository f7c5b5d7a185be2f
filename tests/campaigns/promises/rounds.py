"""A run on one cloud: rounds of random operations, each followed by a check."""

import concurrent.futures
import functools
import random
import time

from tests.campaigns.load.tenant import Tenant
from tests.campaigns.promises.admin import Admin
from tests.campaigns.promises.audits import Audits
from tests.campaigns.promises.checks import Checks
from tests.campaigns.promises.claims import Claims
from tests.campaigns.promises.diagnosis import Diagnosis
from tests.campaigns.promises.ledger import Ledger
from tests.campaigns.promises.rules import Promise
from tests.campaigns.promises.servers import Servers

PROJECTS = 3
THREADS = 6
#: Upkeep notices a change within this many passes.
PASSES = 2
#: A run gives up after this many rounds in a row with no hold to check.
_MOST_EMPTY_ROUNDS = 5
#: The servers that a round leaves on a node, on average, so that room stays contested.
_SERVERS_A_NODE = 1.5


class Rounds:
    def __init__(self, sandbox, findings, nodes, seed, audit_period=None):
        """:param sandbox: an empty cloud of these nodes"""
        self._sandbox, self._findings, self._nodes = sandbox, findings, len(nodes)
        self._rng = random.Random(seed)
        callers = [sandbox.caller("admin").new_user() for _ in range(PROJECTS)]
        tenants = [Tenant(caller, findings, outages=False) for caller in callers]
        self._admin, self._ledger = Admin(sandbox, findings, nodes), Ledger(sandbox)
        self._claims = Claims(findings, tenants)
        self._audits = Audits(sandbox, self._admin.hosts, audit_period)
        self._servers = Servers(sandbox, findings, tenants, self._audits)
        diagnosis = Diagnosis(sandbox, findings, self._ledger)
        self._checks = Checks(
            findings, tenants, self._admin, self._ledger, self._servers, diagnosis
        )

    def run(self, creates):
        """Play rounds until they have made this many checking creates."""
        self._do(self._some(self._claims.book, 4), THREADS)
        made = empty = 0
        with self._audits.running():
            while made < creates and empty < _MOST_EMPTY_ROUNDS:
                self._churn()
                self._ledger.await_passes(PASSES)
                checked = self._check()
                made, empty = made + checked, 0 if checked else empty + 1
                self._findings.say(f"{made:,} of {creates:,} checking creates")
        self._findings.check(Promise.ENOUGH, made >= creates, f"it made {made}")
        self._checks.judge_logs(self._sandbox)

    def _churn(self):
        """Change the cloud in every way, several operations at a time."""
        rng, claims, servers, admin = (
            self._rng,
            self._claims,
            self._servers,
            self._admin,
        )
        holds = self._ledger.holds()
        available = [hold for hold in holds if hold.state == "available"]
        displaced = {hold.claim for hold in holds if hold.state == "displaced"}
        surplus = len(servers.pool) - int(_SERVERS_A_NODE * self._nodes)
        jobs = [
            *self._some(claims.book, 1.5),
            *self._some(claims.grow, 0.2),
            *[claims.release] * (len(claims.pool) // 4),
            *(functools.partial(claims.rebook, claim_id=id_) for id_ in displaced),
            *self._some(servers.create_unheld, 0.8),
            *(
                functools.partial(servers.create_smaller, hold=hold)
                for hold in rng.sample(available, min(2, len(available)))
            ),
            *self._some(servers.resize, 0.4),
            *self._some(servers.migrate, 0.2),
            *self._some(servers.finish_move, 0.2),
            *[servers.delete] * surplus,
            *self._some(self._stall, 0.3),
            rng.choice((admin.change_trait, admin.change_aggregate)),
            rng.choice((admin.change_trait, admin.change_flavor)),
        ]
        self._do(jobs, THREADS)
        if rng.random() < 0.25:
            host = rng.choice(admin.can_leave_zone())
            servers.empty(rng, host)
            admin.change_zone(host)

    def _check(self):
        """Create the shape of every usable hold, and return how many there were."""
        rng, servers = self._rng, self._servers
        holds = self._checks.usable_holds()
        # None of these may take a hold, or make one unusable.
        rivals = [
            *self._some(servers.create_unheld, 0.4),
            *self._some(self._claims.book, 0.3),
            *self._some(servers.migrate, 0.1),
            *self._some(servers.finish_move, 0.1),
        ]
        threads = rng.choice((1, 3, THREADS, 2 * THREADS))
        rivals += self._some(self._stall, 0.3) if threads > 1 else []
        self._do([*self._checks.creates(rng, holds), *rivals], threads)

        jobs = []
        for server in self._checks.judge_bindings():
            # Those that stay are resized, migrated and deleted in the next round.
            if rng.random() < 0.2:
                servers.keep(server)
            else:
                jobs.append(lambda rng, server=server: servers.remove(server))
        self._do(jobs, THREADS)
        self._checks.judge_events()
        return len(holds)

    def _stall(self, rng):
        """Keep a host's builds in flight: allocated, and not yet claimed."""
        host = rng.choice(self._admin.hosts)
        self._sandbox.computes.pause(host, "claim")
        time.sleep(rng.uniform(1, 3))
        self._sandbox.computes.resume(host, "claim")

    def _some(self, job, per_node):
        """A job, repeated this often for each node on average."""
        return [job] * int(per_node * self._nodes + self._rng.random())

    def _do(self, jobs, threads):
        """Run jobs in a random order, each with a generator of its own."""
        self._rng.shuffle(jobs)
        with concurrent.futures.ThreadPoolExecutor(threads) as pool:
            futures = [
                pool.submit(job, random.Random(self._rng.random())) for job in jobs
            ]
        for future in futures:
            future.result()
