"""One crash, with operations stopped at their steps when it comes."""

import concurrent.futures
import contextlib
import math
import threading
import time

import sqlalchemy as sa

from placeable_plugin.sandbox import mariadb
from placeable_plugin.sandbox.nodes import Node
from tests.campaigns.crashes import aftermath, trials
from tests.campaigns.crashes.proxy import When
from tests.campaigns.load import cloud
from tests.campaigns.load.invariants import Invariants
from tests.campaigns.load.records import Records
from tests.campaigns.load.tenant import Tenant
from tests.campaigns.load.timing import until

#: In place of a service to kill: every call that is being held loses its connection.
CUT = "cut"
_PATIENCE = 120
_WAITING = """SELECT COUNT(*) FROM information_schema.processlist
    WHERE user = 'placement' AND command = 'Query' AND time_ms > 200"""


class Round:
    def __init__(self, sandbox, proxy, findings, fault):
        self.sandbox, self.proxy, self.findings = sandbox, proxy, findings
        self.fault = fault
        self.records = Records(sandbox)
        self.recovered, self.recovered_at = threading.Event(), math.inf

    def play(self, steps, callers):
        """:param callers: more of them than steps, each in a project of its own"""
        bystander, *tenants = (Tenant(c, self.findings, outages=True) for c in callers)
        nodes = [Node("spare", *trials.SHAPE.values(), zone="spare")]
        for number, trial in enumerate(steps):
            nodes += trial.join(self, tenants[number], f"zone-{number}")
        self.sandbox.reset(nodes)
        cloud.add_flavor(self.sandbox, trials.CPUS)
        invariants = Invariants(self.sandbox, self.findings)
        with (
            concurrent.futures.ThreadPoolExecutor(len(steps) + 2) as pool,
            invariants.watching(pool),
        ):
            try:
                running = self._start(pool, steps)
                self._crash(steps)
                asking = pool.submit(self._ask, bystander)
                self._recover(steps)
            finally:
                self._release(steps)
                self.recovered_at = time.monotonic()
                self.recovered.set()
            for trial, outcome in running.items():
                self.findings.count(trial.kind, outcome.result())
            asking.result()
        invariants.audit()
        aftermath.delete_servers(self.sandbox, self.findings)
        for trial, tenant in zip(steps, tenants, strict=False):
            tenant.check_holds_are_back(trial.claim)

    def _start(self, pool, steps):
        running = {}
        for trial in steps:
            running[trial] = pool.submit(trial.run)
            # One at a time, so that no call times out for want of CPU.
            until(lambda t=trial: t.is_caught() or running[t].done(), _PATIENCE)
            if not trial.is_caught():
                outcome = running[trial].result(0)
                raise AssertionError(f"{trial.name} was not reached: {outcome}")
        return running

    def _crash(self, steps):
        traps = [trial.trap for trial in steps if trial.trap]
        with self._uncommitted([trap for trap in traps if trap.when is When.DURING]):
            if self.fault != CUT:
                self.sandbox.kill(self.fault)
            if self.fault in (CUT, "placement"):
                for trap in traps:
                    trap.cut()
        self._release(steps)

    @contextlib.contextmanager
    def _uncommitted(self, traps):
        """Let these calls write, and keep them from committing."""
        url = self.sandbox.backend.database.url("placement", mariadb.ADMIN)
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        connection = engine.connect()
        try:
            connection.exec_driver_sql("BACKUP STAGE START")
            connection.exec_driver_sql("BACKUP STAGE BLOCK_COMMIT")
            for trap in traps:
                trap.released.set()
            waiting = sa.text(_WAITING)
            if not until(lambda: connection.scalar(waiting) >= len(traps), _PATIENCE):
                raise AssertionError("the writes did not reach the database")
            yield
        finally:
            # The server may be dead, and otherwise unblocks when this is closed.
            connection.invalidate()

    def _recover(self, steps):
        if self.fault != "computes":
            for trial in steps:
                trial.resume()
        if self.fault != CUT:
            aftermath.restart(self.sandbox, self.fault)

    @staticmethod
    def _release(steps):
        for trial in steps:
            if trial.trap:
                trial.trap.released.set()

    @staticmethod
    def _ask(tenant):
        """There is room, so the answer must be that it fits, or that a part is down."""
        shapes = [trials.SHAPE | {"availability_zone": "spare"}]
        tenant.call("POST", "/placement", {"shapes": shapes})
