"""The settings campaign, on two cases and hosts that are drawn from a seed."""

import dataclasses
import random

import fixtures
import testtools

from tests.campaigns.settings import cases, findings, introspection
from tests.campaigns.settings.campaign import Campaign
from tests.campaigns.settings.case import SHARED
from tests.campaigns.settings.cases import filters, request_filters
from tests.functional.asking import REPOSITORY

SEED = 1


class TestCases(testtools.TestCase):
    def test_each_of_novas_settings_has_one_case_and_a_new_one_is_noticed(self):
        found = introspection.settings()
        self.assertEqual(sorted(found), sorted(case.name for case in cases.SETTINGS))
        self.assertEqual(["NewFilter"], cases.missing({*found, "NewFilter"}))


class TestCampaign(testtools.TestCase):
    def test_every_check_passes_and_fails_once_the_cloud_is_sabotaged(self):
        """It is one test because starting the two clouds is much of its cost."""
        # The scheduler has to import the saboteur.
        self.useFixture(fixtures.EnvironmentVariable("PYTHONPATH", str(REPOSITORY)))
        # The sabotage needs a case whose holds cannot be on the large host.
        drawn = random.Random(SEED).choice(
            [c for c in cases.SETTINGS if c.start == SHARED and c.takes == (0, 2, 1)]
        )
        # Groups rest on state that the scheduler keeps, and this option reads an
        # image that a shape need not have.
        group = dataclasses.replace(
            filters.anti_affinity, options=request_filters.image_type.options
        )
        # This claims what a plain scene gives, and so that its setting does nothing.
        pointless = dataclasses.replace(drawn, takes=(2, 2, 1))

        with Campaign(self.useFixture(fixtures.TempDir()).path, SEED) as campaign:
            for case, found in campaign.run([drawn, group]):
                self.assertEqual([], found.failures, case.name)
                self.assertEqual(set(findings.CHECKS), set(found.made), case.name)
            # With the same cases the stock cloud needs no restart.
            _, found = next(campaign.run([pointless, group], sabotaged=True))

        self.assertEqual([], [failure for failure in found.failures if failure.error])
        failed = {failure.check for failure in found.failures}
        self.assertEqual(set(findings.CHECKS), failed)
