"""A damaged row fails the calls about its own claim, and no others."""

import msgspec

from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import report_calls, upkeep_calls
from placeable_plugin.core.protocol.allocation_key import FAULT
from placeable_plugin.ledger.db import tables
from tests.ledger.guard.test_allocations import GuardTestCase


class TestDamagedClaim(GuardTestCase):
    def setUp(self):
        super().setUp()
        self.damaged, self.sound = (self.cloud.book(p, self.cpus(1)) for p in "ab")
        row = tables.claims.update().where(tables.claims.c.uuid == self.damaged.id)
        self.cloud.execute(row.values(shapes=[{"flavor": 7}]))

    def test_reading_it_is_a_fault_that_is_counted(self):
        show = calls.ListClaims(id=self.damaged.id)
        for _ in range(2):
            response = self.cloud.request(
                "POST", show.path(), msgspec.json.encode(show)
            )
        error = response.json["error"]
        self.assertEqual(
            (500, "internal_error", False),
            (response.status_code, error["reason"], error["transient"]),
        )
        self.assertIn(error["request_id"], error["message"])
        census = self.cloud.call(report_calls.ReportLedger())
        self.assertEqual({"ledger": 2}, census.faults)

    def test_the_reads_of_upkeep_go_on_without_it_and_its_room_stays_held(self):
        snapshot = self.cloud.call(calls.ReadRoom([], [self.node], ["a", "b"]))
        for claims in (snapshot.claims, self.cloud.call(calls.FindHolds([self.node]))):
            self.assertEqual([self.sound.id], [claim.id for claim in claims])
        self.assertEqual(2, snapshot.changed[0].inventories["VCPU"].held)


class TestFaultsBesideCalls(GuardTestCase):
    def faults(self):
        return self.cloud.call(report_calls.ReportLedger()).faults

    def test_the_guard_counts_its_own_and_names_it_in_the_code(self):
        self.cloud.book("a", self.cpus(1))
        damage = tables.claims.update().values(limited=True, limits={"cpus": "many"})
        self.cloud.execute(damage)
        response = self.cloud.put(self.server, "b", self.cpus(1))
        self.assertEqual(500, response.status_code, response.text)
        self.assertEqual(FAULT, response.json["errors"][0]["code"])
        self.cloud.execute(tables.claims.update().values(limited=False, limits=None))
        self.assertEqual({"ledger": 1}, self.faults())
        self.assert_done(self.cloud.put(self.server, "b", self.cpus(4, self.other)))

    def test_a_pass_of_upkeep_goes_on_when_its_purge_fails(self):
        self.cloud.book("a", self.cpus(1))
        beyond_any_date = 10**15
        work = self.cloud.call(upkeep_calls.BeginUpkeep("one", 60, 0, beyond_any_date))
        self.assertEqual((["VCPU"], 1), (work.classes, len(work.unsent)))
        self.assertEqual({"ledger": 1}, self.faults())
