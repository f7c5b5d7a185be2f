"""The ledger's side of upkeep: its lease, and the grace of a project over quota."""

from placeable_plugin.core.admission.quota import Allowance
from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.ledger.db import tables
from tests.ledger.guard.test_allocations import GuardTestCase
from tests.ledger.placement import LONG_AGO


class UpkeepTestCase(GuardTestCase):
    def sweep(self, worker="one", lease=60):
        return self.cloud.call(upkeep_calls.BeginUpkeep(worker, lease, 0, None))


class TestLease(UpkeepTestCase):
    def test_its_holder_keeps_it_until_it_lapses(self):
        turns = [self.sweep(worker).leased for worker in ("one", "two", "one", "two")]
        self.assertEqual([True, False, True, False], turns)
        self.cloud.execute(tables.leases.update().values(until=LONG_AGO))
        self.assertEqual([True, False], [self.sweep(w).leased for w in ("two", "one")])

    def test_a_holder_can_make_a_pass_and_let_it_go(self):
        self.sweep("one")
        self.assertTrue(self.sweep("one", lease=0).leased)
        self.assertTrue(self.sweep("two").leased)

    def test_the_others_write_nothing_but_learn_that_there_are_claims(self):
        self.sweep("one")
        self.cloud.book("a", self.cpus(1))
        self.cloud.expire(self.cloud.book("b", self.cpus(1)).id)
        before = self.cloud.dump()
        work = self.sweep("two")
        self.assertEqual(upkeep_calls.UpkeepWork({"a": None}, False, work.now), work)
        self.assertEqual(before, self.cloud.dump())


class TestOverQuota(UpkeepTestCase):
    def trim(self, cores):
        self.cloud.call(
            upkeep_calls.EnforceQuota("a", {"cores": Allowance(cores, 0)}, grace=900)
        )

    def test_holds_go_only_once_it_has_lasted_the_whole_grace_period(self):
        claim = self.cloud.book("a", self.cpus(1), self.cpus(1))
        for _ in range(2):
            self.trim(1)
        self.assertEqual(["a"], self.sweep().over_quota)
        self.assertEqual(["available"] * 2, self.states(claim))
        self.cloud.execute(tables.overages.update().values(since=LONG_AGO))
        self.trim(1)
        self.assertEqual(["available", "displaced"], self.states(claim))
        self.assertEqual([], self.sweep().over_quota)

    def test_a_moment_within_quota_starts_the_grace_period_again(self):
        claim = self.cloud.book("a", self.cpus(2))
        self.trim(1)
        self.cloud.execute(tables.overages.update().values(since=LONG_AGO))
        self.trim(2)
        self.trim(1)
        self.assertEqual(["available"], self.states(claim))

    def test_a_projects_quota_settings_are_those_of_its_last_write(self):
        older = self.cloud.book("a", self.cpus(1), quota_settings="first")
        self.cloud.execute(tables.claims.update().values(updated_at=LONG_AGO))
        self.cloud.book("a", self.cpus(1), quota_settings="second")
        self.assertEqual({"a": "second"}, self.sweep().projects)
        self.cloud.execute(tables.claims.update().values(updated_at=LONG_AGO))
        self.cloud.write_claim(older.id, "a", expires_in=60, quota_settings="third")
        self.assertEqual({"a": "third"}, self.sweep().projects)
