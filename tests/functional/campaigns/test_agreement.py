"""Dry runs against real creates, on seeded sets with groups, zones and traits."""

import random

from tests.functional import agreement
from tests.functional.base import Node

POLICIES = ("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")


class TestAgreement(agreement.AgreementTestCase):
    def test_creates_land_and_fail_as_the_dry_run_said(self):
        rng = random.Random(3)
        # No two hosts weigh the same, so the scheduler has no tie to break.
        self.start_cloud(
            *(
                Node(
                    f"n{i}", rng.randint(6, 10), rng.randint(8000, 16000), 90 + i, zone
                )
                for i, zone in enumerate("xxyy")
            )
        )
        for name in "n1", "n2":
            self.add_traits(name, "CUSTOM_FAST")
        groups = [self.group(policy) for policy in POLICIES]
        stages = []
        for turn in range(14):
            group = groups[turn % 5] if turn % 5 < len(groups) else None
            members = [
                agreement.Member(
                    rng.choice([512, 1024, 2048, 4096]),
                    rng.choice([1, 1, 2]),
                    rng.choice([None, None, "x", "y"]),
                    group,
                    rng.choice([None, None, None, "CUSTOM_FAST"]),
                )
                for _ in range(rng.randint(2, 3))
            ]
            predicted = self.predict(members)
            self.assertEqual(predicted, self.really_create(members), members)
            stages.append(predicted.stage)
        self.assertLessEqual(
            {None, "affinity_constraints", "sufficient_idle_memory"}, set(stages)
        )
