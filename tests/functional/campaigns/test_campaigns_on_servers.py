"""Short runs of the race and crash campaigns."""

import os
import time

import testtools

from tests.campaigns.crashes import campaign as crashes
from tests.campaigns.crashes import trials
from tests.campaigns.crashes.proxy import When
from tests.campaigns.crashes.rounds import CUT
from tests.campaigns.load import cloud
from tests.campaigns.load.findings import Findings, Rule
from tests.campaigns.load.invariants import Invariants
from tests.campaigns.load.timing import at_once
from tests.campaigns.races import campaign as races


@testtools.skipUnless(
    os.environ.get("PLACEABLE_TEST_SERVERS") == "1",
    "needs MariaDB and RabbitMQ: run tools/test --servers",
)
class TestCampaigns(testtools.TestCase):
    def test_races_and_crashes_break_no_rule(self):
        """Both are in one test because starting the cloud costs as much as either."""
        findings = Findings(say=lambda text: None)
        mix = races.MIX | {"create_held": 60, "move": 20, "disable": 10}
        steps = [
            trial
            for trial in trials.TOGETHER
            if trial.when in (When.DURING, When.AFTER)
            and trial.name.endswith(("sweep", "write", "allocation"))
        ]
        with cloud.directory() as root, crashes.behind_proxy(root, seed=0) as running:
            races.race(
                running[0], findings, 80, 5, seed=0, nodes=3, projects=3, mix=mix
            )
            crashes.crash(*running, findings, [CUT, "placement"], steps)
            statuses = self.ask_with_no_broker(running[0])
            noticed = self.noticed_in_a_damaged_ledger(running[0])
        self.assertEqual({Rule.ROOM, Rule.WHOLE, Rule.AUDIT}, noticed)
        self.assertEqual({503}, statuses)
        self.assertEqual([], findings.broken)
        self.assertEqual(set(), set(Rule) - {Rule.EXPIRY} - findings.checked.keys())

    def noticed_in_a_damaged_ledger(self, sandbox):
        findings = Findings(say=lambda text: None)
        sandbox.kill("scheduler")  # Its upkeep would mend this.
        sandbox.sql("placement", "UPDATE placeable_amounts SET amount = amount + 100")
        invariants = Invariants(sandbox, findings)
        invariants.look()
        invariants.audit()
        return {rule for rule, _ in findings.broken}

    def ask_with_no_broker(self, sandbox):
        """So many at once that they use every old connection to it, and new ones."""
        compute = sandbox.caller("tenant-a").compute
        sandbox.kill("rabbitmq")
        # A heartbeat then finds the old ones dead, and locks them until it is back.
        time.sleep(11)
        answers = at_once([lambda: compute.get("/os-placeable")] * 20)
        return {answer.status for answer in answers}
