"""A change is written only while its attempt is neither cancelled nor late."""

import datetime

from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.ledger.db import tables
from tests.ledger.guard.test_allocations import GuardTestCase
from tests.ledger.placement import LONG_AGO, new_id


class TestAttempts(GuardTestCase):
    def attempt(self, seconds=60):
        now = self.cloud.call(calls.ReadClock())
        return calls.Attempt(new_id(), now + datetime.timedelta(seconds=seconds))

    def assert_nothing_is_written(self, attempt):
        claim = self.cloud.book("a", self.cpus(1))
        before = self.cloud.dump()
        for change in (
            lambda: self.cloud.book("a", self.cpus(1), attempt=attempt),
            lambda: self.cloud.write_claim(
                claim.id, "a", expires_in=9, attempt=attempt
            ),
            lambda: self.cloud.call(calls.EndClaim(claim.id, attempt=attempt)),
        ):
            error = self.assertRaises(errors.Error, change)
            self.assertEqual(
                (503, True, {}), (error.code, error.transient, error.fields)
            )
            self.assertEqual(before, self.cloud.dump())

    def test_one_past_its_deadline_writes_nothing(self):
        self.assert_nothing_is_written(self.attempt(-1))

    def test_one_that_was_cancelled_writes_nothing(self):
        attempt = self.attempt()
        for _ in range(2):
            self.cloud.call(calls.CancelAttempt("a", attempt))
        self.cloud.call(upkeep_calls.BeginUpkeep("worker", 0, 0, -1))
        self.assert_nothing_is_written(attempt)

    def test_cancelling_leaves_other_attempts_and_what_was_written(self):
        first, second = self.attempt(), self.attempt()
        claim = self.cloud.book("a", self.cpus(1), attempt=first)
        self.cloud.call(calls.CancelAttempt("a", first))
        self.assertEqual(["available"], self.states(claim))
        self.assertIsNotNone(self.cloud.book("a", self.cpus(1), attempt=second))

    def test_a_cancellation_is_purged_long_after_its_deadline(self):
        self.cloud.call(calls.CancelAttempt("a", calls.Attempt(new_id(), LONG_AGO)))
        self.cloud.call(upkeep_calls.BeginUpkeep("worker", 0, 0, 3600))
        self.assertEqual([], self.cloud.rows(f"SELECT * FROM {tables.cancellations}"))
