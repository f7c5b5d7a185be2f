"""What the guard locks, and when it starts again. Races are tested on MariaDB."""

import sqlalchemy as sa
from oslo_db import exception as db_exc

from placeable_plugin.ledger import private
from placeable_plugin.ledger.guard import allocations
from tests.ledger.guard.test_allocations import GuardTestCase
from tests.ledger.placement import new_id


class TestLocks(GuardTestCase):
    def setUp(self):
        super().setUp()
        #: For each attempt at a write: the providers that it locked.
        self.locked = []
        #: How many more times writing an allocation will deadlock.
        self.deadlocks = 0
        listener = self.cloud.engine, "before_execute", self.before_execute
        sa.event.listen(*listener)
        self.addCleanup(sa.event.remove, *listener)

    def before_execute(self, connection, statement, many, parameters, options):
        if getattr(statement, "_for_update_arg", None) is not None:
            self.locked.append(set(parameters["ids"]))
        inserts = getattr(statement, "is_insert", False)
        if self.deadlocks and inserts and statement.table is private.allocations:
            self.deadlocks -= 1
            raise db_exc.DBDeadlock()

    def assert_locked(self, *providers):
        ids = dict(self.cloud.rows("SELECT uuid, id FROM resource_providers"))
        self.assertEqual({ids[provider] for provider in providers}, self.locked[-1])

    def test_a_write_locks_what_its_server_has_and_asks_for_and_its_hold(self):
        storage = self.cloud.provider(DISK_GB=1)
        self.consume(
            self.cloud.book("a", self.cpus(1) | {storage: {"DISK_GB": 1}}), self.cpus(1)
        )
        self.cloud.hand_over(self.server, new_id(), "a", self.cpus(1))
        self.assert_done(self.cloud.put(self.server, "a", self.cpus(1, self.other)))
        self.assert_locked(self.node, self.other, storage)

        self.assert_done(self.cloud.put(unheld := new_id(), "a", self.cpus(1)))
        self.assert_locked(self.node)
        self.assert_done(self.cloud.put(unheld, "a", self.cpus(1, self.other)))
        self.assert_locked(self.node, self.other)

    def test_a_write_takes_the_cloud_wide_lock_while_a_claim_has_limits(self):
        self.cloud.book("a", limits={"cpus": 1})
        locks = self.cloud.rows("SELECT * FROM placeable_locks")
        self.assert_done(self.cloud.put(self.server, "b", self.cpus(1)))
        self.assertNotEqual(locks, self.cloud.rows("SELECT * FROM placeable_locks"))

    def test_a_write_that_is_forbidden_or_malformed_locks_nothing(self):
        path = f"/allocations/{self.server}"
        body = self.cloud.part(self.server, "a", self.cpus(1))
        response = self.cloud.request("PUT", path, body, roles="member")
        self.assertEqual(403, response.status_code)
        body["allocations"]["nowhere"] = {"resources": {"VCPU": 1}}
        self.assertEqual(400, self.cloud.request("PUT", path, body).status_code)
        self.assertEqual([], self.locked)

    def test_a_deadlock_is_retried_from_the_locks_and_binds_one_hold(self):
        claim = self.cloud.book("a", self.cpus(1), self.cpus(1))
        self.deadlocks, self.locked = 2, []
        holds = [hold.id for hold in claim.holds]
        self.assert_done(self.cloud.put(self.server, "a", self.cpus(1), holds))
        self.assertEqual(3, len(self.locked))
        self.assertEqual(["consumed", "available"], self.states(claim))

    def test_placement_keeps_its_own_retries_for_any_other_request(self):
        self.assertIs(False, allocations.is_guarded(private.offline_context()))

    def test_a_write_that_placement_refuses_leaves_the_old_allocation(self):
        self.assert_done(self.cloud.put(self.server, "a", self.cpus(1)))
        dump = self.cloud.dump()
        response = self.cloud.put(self.server, "a", self.cpus(5))
        self.assert_refused(response, "placement.undefined_code")
        self.assertEqual(dump, self.cloud.dump())
