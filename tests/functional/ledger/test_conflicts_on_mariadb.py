"""Writes that meet in the database, at the worst moment."""

import concurrent.futures
import contextlib

import msgspec
import sqlalchemy as sa

from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.ledger.db import connections
from tests.functional.ledger import test_ledger_on_mariadb as mariadb


class TestConflicts(mariadb.MariaDBTestCase):
    def setUp(self):
        super().setUp()
        self.placement = self.service.placement
        self.node = self.add_provider("node", VCPU=4)
        self.pool = concurrent.futures.ThreadPoolExecutor(2)
        self.addCleanup(self.pool.shutdown)

    @contextlib.contextmanager
    def rival(self, *statements):
        with self.sandbox.backend.engine("placement").begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)
            yield connection

    def blocked_at(self, statement, request, *args):
        """Send a request, and wait until it has come to this statement."""
        answer = self.pool.submit(request, *args)
        self.wait_for(
            lambda: any(
                (row.Info or "").startswith(statement) and row.Time
                for row in self.sql("SHOW PROCESSLIST")
            )
        )
        return answer

    def call(self, call):
        path = call.path()
        return self.placement.post(path, msgspec.json.encode(call))

    def test_a_hold_does_not_move_once_its_claim_has_ended(self):
        other = self.add_provider("other", VCPU=4)
        claim = self.hold(self.node, 1).ok()["result"]["claim"]
        to = calls.Placed(0, other, {other: {"VCPU": 1}})
        tend = upkeep_calls.RelocateHolds(
            [upkeep_calls.Relocation(claim["holds"][0]["id"], self.node, "x", to)]
        )
        with self.rival("SELECT * FROM placeable_events FOR UPDATE"):
            ending = self.blocked_at(
                "INSERT INTO placeable_events", self.call, calls.EndClaim(claim["id"])
            )
            moving = self.blocked_at("DELETE FROM placeable_amounts", self.call, tend)
        self.assertEqual([200, 409], [ending.result().status, moving.result().status])
        self.assertEqual([], self.sql("SELECT * FROM placeable_amounts"))

    def test_a_trait_that_loses_a_race_with_a_booking_gets_a_409(self):
        path = f"/resource_providers/{self.node}/traits"
        body = self.placement.get(path).ok() | {"traits": ["COMPUTE_STATUS_DISABLED"]}
        with self.rival("UPDATE resource_providers SET generation = generation + 1"):
            answer = self.blocked_at(
                "INSERT INTO resource_provider_traits", self.placement.put, path, body
            )
        self.assertEqual(409, answer.result().status, answer.result().text)

    def test_a_delete_that_deadlocks_is_made_again(self):
        server = mariadb.new_id()
        self.allocate(self.node, 1, server).ok()
        # InnoDB rolls back whichever transaction has written less.
        writes = ["UPDATE inventories SET total = total + 1"] * 100
        with self.rival(*writes, "SELECT * FROM consumers FOR UPDATE") as rival:
            answer = self.blocked_at(
                "DELETE FROM consumers", self.placement.delete, f"/allocations/{server}"
            )
            rival.exec_driver_sql("SELECT * FROM allocations FOR UPDATE")
            self.assertEqual(1, len(self.sql("SELECT * FROM allocations")))
        self.assertEqual(204, answer.result().status, answer.result().text)
        self.assertEqual([], self.sql("SELECT * FROM consumers"))

    def test_connections_wait_for_the_other_nodes_of_a_cluster(self):
        engine = sa.create_engine(self.sandbox.backend.database_url("placement"))
        self.addCleanup(engine.dispose)
        engine.connect().close()
        connections.configure(engine)
        with engine.connect() as connection:
            self.assertEqual(3, connection.scalar(sa.text("SELECT @@wsrep_sync_wait")))
