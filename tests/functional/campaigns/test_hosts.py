"""The hosts campaign, on a few of Nova's and Placement's own tests."""

import collections

import testtools

from tests.campaigns.hosts import comparison
from tests.campaigns.hosts.selection import NOVA

PROBES = "tests.campaigns.hosts.probes.Probes"
CELLS = f"{NOVA}.test_scheduler.MultiCellSchedulerTestCase"


class TestHosts(testtools.TestCase):
    def test_they_pass_through_the_plugin_and_a_fall_back_is_a_failure(self):
        found = comparison.compare(
            [
                PROBES,
                f"{CELLS}.test_migrate_within_cell",
                "placement.tests.functional.test_api.allocations-post",
            ]
        )
        (fallen,) = [one for one, _ in found if one.test.endswith("test_falling_back")]
        self.assertEqual(
            [(fallen, comparison.DIFFERS)],
            [pair for pair in found if pair[1] != comparison.SUCCEEDS],
        )
        self.assertEqual("success", fallen.status)
        self.assertIn("The plugin had no part in one of the schedulings", fallen.lapses)
        seen = collections.defaultdict(set)
        for one, _ in found:
            seen[one.test.partition(".")[0]].update(one.seen)
        self.assertEqual({"allocation writes"}, seen["placement"])
        self.assertEqual(
            {"API requests", "schedulings", "allocation writes"}, seen["nova"]
        )
