"""Upkeep and the list of events, with several schedulers and Placement workers."""

import contextlib
import uuid

from tests.functional import operated
from tests.functional.plugin import shape


class TestLease(operated.OperatedTestCase):
    def sql(self, statement):
        return self.sandbox.sql("placement", statement)

    def holder(self):
        """The host of the scheduler that has the lease."""
        hosts = self.sandbox.site.settings.scheduler_hosts
        rows = self.sql("SELECT holder FROM placeable_leases")
        return next((host for host in hosts if host in str(rows)), None)

    def test_another_scheduler_takes_over_upkeep_from_one_that_is_killed(self):
        self.nodes("2x4:8192:100")
        with self.only_on("node-1"):
            claim = self.book(self.p, shape(4, 8))
        first = self.wait_for(self.holder)
        self.sandbox.kill(first)
        self.update_service("node-1", status="disabled")
        self.await_holds(claim, ("available", "node-2"))
        self.wait_for(lambda: self.holder() not in (None, first))
        ((left,),) = self.sql(
            "SELECT MAX(TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(6), `until`))"
            " FROM placeable_leases"
        )
        self.assertLessEqual(left, 2)

    def test_no_scheduler_does_upkeep_while_the_lease_is_anothers(self):
        self.nodes("2x4:8192:100")
        with self.only_on("node-1"):
            claim = self.book(self.p, shape(4, 8))
        self.wait_for(self.holder)
        self.sql(
            "UPDATE placeable_leases"
            " SET holder = 'elsewhere', `until` = UTC_TIMESTAMP(6) + INTERVAL 1 HOUR"
        )
        self.let_an_interval_go_by()  # A pass that has begun may end.
        self.update_service("node-1", status="disabled")
        self.let_an_interval_go_by()
        self.assert_holds(claim, ("available", "node-1"))
        self.sql("UPDATE placeable_leases SET `until` = UTC_TIMESTAMP(6)")
        self.await_holds(claim, ("available", "node-2"))

    def let_an_interval_go_by(self):
        claim = self.book(
            self.admin, project_id=self.q.project_id, limits={"disk": 0}, expires_in=2
        )
        self.wait_for(lambda: self.show(claim)["state"] == "expired")


class TestPollingEvents(operated.OperatedTestCase):
    def test_a_reader_misses_no_event_that_commits_after_a_later_one(self):
        self.nodes("8:16384:100")
        seen = []

        def poll():
            marker = {"marker": seen[-1]["id"]} if seen else {}
            seen.extend(self.events(self.p, **marker))
            return len(seen)

        self.book(self.p, shape(1, 1))
        self.wait_for(poll)
        slow, project = str(uuid.uuid4()), self.p.project_id
        insert = (
            "INSERT INTO placeable_events (uuid, at, type, project_id, details) VALUES"
            f" ('{slow}', UTC_TIMESTAMP(6), 'hold_missed', '{project}', '{{}}')"
        )
        with self.session("placement", insert):
            booking = self.pool.submit(self.book, self.p, shape(1, 1))
            # The ledger may show the later event now, or keep it back.
            with contextlib.suppress(self.failureException):
                self.wait_for(lambda: poll() == 2, timeout=5)
        booking.result()
        self.wait_for(lambda: poll() >= 3, timeout=operated.PROMPTLY)
        self.assertIn(slow, [event["id"] for event in seen])
        self.assertEqual(self.events(self.p), seen)
