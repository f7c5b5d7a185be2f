"""A short run of ``tools/campaign caution``."""

import collections

import fixtures
import testtools

from placeable_plugin.core.walk.hardware import departures
from tests.campaigns.caution import __main__ as campaign
from tests.campaigns.caution import trial


class TestCaution(testtools.TestCase):
    def verdicts(self, seeds):
        return sum(
            (campaign.summary(trial.run(s)) for s in seeds), collections.Counter()
        )

    def test_no_unsafe_placement_is_admitted_and_nearly_all_safe_ones_are(self):
        found = self.verdicts(range(12))
        self.assertEqual(0, found["unsafe, admitted"], found)
        self.assertLess(10, found["unsafe, refused"], found)
        self.assertLessEqual(campaign.LEAST_ADMITTED, campaign.admitted_share(found))

    def test_it_notices_a_proof_that_admits_everything(self):
        self.useFixture(fixtures.MockPatchObject(departures, "risk", return_value=None))
        self.assertLess(0, self.verdicts(range(3))["unsafe, admitted"])
