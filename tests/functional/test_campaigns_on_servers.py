"""Short runs of the race and crash campaigns."""

import os
from concurrent import futures

import testtools

from tests.campaigns.crashes import campaign as crashes
from tests.campaigns.crashes import trials
from tests.campaigns.crashes.proxy import When
from tests.campaigns.crashes.rounds import CUT
from tests.campaigns.load import cloud
from tests.campaigns.load.findings import Findings, Rule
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
        self.assertEqual({503}, statuses)
        self.assertEqual([], findings.broken)
        self.assertEqual(set(), set(Rule) - {Rule.EXPIRY} - findings.checked.keys())

    def ask_with_no_broker(self, sandbox):
        """So many at once that some need a new connection to it."""
        compute = sandbox.caller("tenant-a").compute
        sandbox.kill("rabbitmq")
        with futures.ThreadPoolExecutor(20) as pool:
            asked = [pool.submit(compute.get, "/os-placeable") for _ in range(20)]
            # oslo.messaging may keep one on an old connection until the broker is back.
            answered, _ = futures.wait(asked, timeout=20)
            sandbox.kill("api")
        return {one.result().status for one in answered}
