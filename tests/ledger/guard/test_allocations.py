"""The guard's corners, one at a time."""

import dataclasses
import datetime

import testtools

from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import registry, upkeep_calls, wire
from placeable_plugin.core.protocol.allocation_key import KEY
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import suspension, tables
from placeable_plugin.ledger.handlers import routes
from tests.ledger.placement import LONG_AGO, Placement, new_id, shape


class GuardTestCase(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.cloud = Placement()
        self.node, self.other = (self.cloud.provider(VCPU=4) for _ in range(2))
        self.server = new_id()

    def cpus(self, amount, node=None):
        return {node or self.node: {"VCPU": amount}}

    def assert_done(self, response):
        self.assertEqual(204, response.status_code, response.text)

    def assert_refused(self, response, code):
        self.assertEqual(409, response.status_code, response.text)
        self.assertEqual(code, response.json["errors"][0]["code"])

    def states(self, claim):
        return [hold.state for hold in self.cloud.show(claim).holds]

    def book_spread(self):
        """A claim with one spread hold on each node."""
        return self.cloud.write_claim(
            self.cloud.book("a").id,
            "a",
            shapes=[shape({"VCPU": 1}, count=2, spread=True)],
            placed=[
                calls.Placed(0, n, self.cpus(1, n)) for n in (self.node, self.other)
            ],
        ).claim

    def consume(self, claim, amounts):
        self.assert_done(self.cloud.put(self.server, "a", amounts, [claim.holds[0].id]))

    def move(self, source, destination):
        migration = new_id()
        self.assert_done(self.cloud.hand_over(self.server, migration, "a", source))
        self.assert_done(self.cloud.put(self.server, "a", destination))
        self.assert_done(self.cloud.put(migration, "a", {}))


class TestGuard(GuardTestCase):
    def test_every_microversion_is_guarded(self):
        self.cloud.book("a", self.cpus(3))
        wanted = {"resources": {"VCPU": 2}}
        owner = {"project_id": "b", "user_id": "user"}
        listed = {"allocations": [{"resource_provider": {"uuid": self.node}, **wanted}]}
        keyed = {"allocations": {self.node: wanted}, **owner}
        latest = {**keyed, "consumer_generation": None, "consumer_type": "INSTANCE"}
        for method, version, body in (
            ("PUT", "1.0", listed),
            ("PUT", "1.8", listed | owner),
            ("PUT", "1.12", keyed),
            ("PUT", "1.38", latest),
            ("POST", "1.13", {self.server: keyed}),
            ("POST", "1.38", {self.server.upper(): latest}),
        ):
            path = "/allocations" + (f"/{self.server}" if method == "PUT" else "")
            response = self.cloud.request(method, path, body, version)
            self.assertEqual(409, response.status_code, version)
            self.assertIn("held by a claim", response.text)

    def test_a_bad_write_gets_the_answer_of_stock_placement(self):
        self.cloud.book("a", self.cpus(3), limits={"cpus": 4})
        good = self.cloud.part(self.server, "b", self.cpus(1))
        bodies = [b"", b"{", b"\xff", [], 7, "text", {}, {"allocations": None}]
        bodies += [good | {"project_id": value} for value in (None, [], {}, "")]
        bodies += [
            good | {"allocations": {provider: {"resources": size}}}
            for provider, size in (
                (self.node, {"VCPU": "1"}),
                (self.node, {"VCPU": -1}),
                (self.node, {"CUSTOM_NONE": 1}),
                (self.node, [1]),
                (new_id(), {"VCPU": 1}),
                ("node", {"VCPU": 1}),
            )
        ]
        keys = None, 1, {"holds": []}, {"holds": ["x"], "required": False}
        bodies += [good | {KEY: key} for key in keys]
        requests = [("PUT", f"/allocations/{new_id()}", body) for body in bodies]
        requests += [("POST", "/allocations", {new_id(): b}) for b in bodies[3:]]
        requests += [("PUT", "/allocations/nobody", good)]
        dump = self.cloud.dump()
        guarded = [self.cloud.request(*one).status_code for one in requests]
        self.assertEqual(dump, self.cloud.dump())
        self.cloud.application = self.cloud.unguarded
        stock = [self.cloud.request(*one).status_code for one in requests]
        self.assertEqual(stock, guarded)
        self.assertEqual({400}, set(guarded))

    def test_two_spellings_of_one_consumer_cannot_hide_an_allocation(self):
        self.cloud.book("a", self.cpus(4))
        server = "a" + self.server[1:]
        body = {
            server.upper(): self.cloud.part(server, "b", self.cpus(4)),
            server: self.cloud.part(server, "b", self.cpus(1, self.other)),
        }
        response = self.cloud.request("POST", "/allocations", body)
        self.assertEqual(400, response.status_code)
        self.assertIn("given twice", response.text)

    def test_an_unguarded_worker_rejects_a_key(self):
        (hold,) = self.cloud.book("a", self.cpus(2)).holds
        self.cloud.application = self.cloud.unguarded
        response = self.cloud.put(self.server, "a", self.cpus(2), [hold.id])
        self.assertEqual(400, response.status_code)

    def test_a_key_binds_only_the_projects_own_hold_on_that_node(self):
        theirs = self.cloud.book("b", self.cpus(1)).holds[0].id
        claim = self.cloud.book("a", self.cpus(1, self.other), self.cpus(1))
        elsewhere, mine = (hold.id for hold in claim.holds)
        useless = [theirs, elsewhere, new_id()]
        response = self.cloud.put(self.server, "a", self.cpus(1), useless)
        self.assert_refused(response, "placeable.hold_unavailable")
        self.assertIn("listed holds", response.text)
        self.assert_done(self.cloud.put(new_id(), "a", self.cpus(1), useless, False))
        self.assertEqual(["available", "available"], self.states(claim))
        self.assert_done(
            self.cloud.put(self.server, "a", self.cpus(1), [*useless, mine])
        )
        self.assertEqual(["available", "consumed"], self.states(claim))

    def test_a_small_server_leaves_the_rest_of_its_hold_booked(self):
        self.consume(self.cloud.book("a", self.cpus(4)), self.cpus(1))
        response = self.cloud.put(new_id(), "a", self.cpus(1))
        self.assert_refused(response, "placeable.room_held")

    def test_a_deleted_server_does_not_get_its_hold_back_unasked(self):
        claim = self.cloud.book("a", self.cpus(2))
        self.consume(claim, self.cpus(2))
        self.cloud.ok("DELETE", f"/allocations/{self.server}")
        self.assert_done(self.cloud.put(self.server, "a", self.cpus(2)))
        self.assertEqual(["available"], self.states(claim))

    def test_a_hold_follows_only_where_there_is_room_for_all_of_it(self):
        claim = self.cloud.book("a", self.cpus(4))
        self.consume(claim, self.cpus(1))
        self.move(self.cpus(1), self.cpus(1, self.other))
        self.assertEqual(self.other, self.cloud.show(claim).holds[0].node)
        self.assert_done(self.cloud.put(new_id(), "b", self.cpus(1)))
        self.move(self.cpus(1, self.other), self.cpus(1))
        (hold,) = self.cloud.show(claim).holds
        self.assertEqual(("available", self.other), (hold.state, hold.node))

    def test_a_spread_hold_does_not_follow_onto_its_siblings_node(self):
        claim = self.book_spread()
        self.consume(claim, self.cpus(1))
        self.move(self.cpus(1), self.cpus(1, self.other))
        self.assertEqual(claim.holds, self.cloud.show(claim).holds)

    def test_a_hold_left_behind_never_overbooks_shared_storage(self):
        storage = self.cloud.provider(DISK_GB=10)
        self.cloud.share(storage, self.node, self.other)
        disk = {storage: {"DISK_GB": 4}}
        claim = self.cloud.book("a", self.cpus(4) | {storage: {"DISK_GB": 8}})
        neighbour = self.cloud.book(
            "b", self.cpus(3, self.other) | {storage: {"DISK_GB": 2}}
        )
        self.consume(claim, self.cpus(1) | disk)
        self.move(self.cpus(1) | disk, self.cpus(1, self.other) | disk)
        self.assertEqual("no_room", self.cloud.show(claim).holds[0].displaced.reason)
        self.assertEqual(["available"], self.states(neighbour))

    def test_ground_truth_is_never_refused(self):
        claim = self.cloud.book("a", self.cpus(4), self.cpus(4, self.other))
        self.cloud.set_total(self.node, "VCPU", 2)
        self.cloud.ok("DELETE", f"/resource_providers/{self.other}")
        self.consume(claim, self.cpus(2))
        self.assertEqual(
            [self.other],
            self.cloud.call(upkeep_calls.BeginUpkeep("worker", 0, 0, 60)).troubled,
        )

    def test_a_reshape_may_put_allocations_in_held_room(self):
        self.cloud.book("a", self.cpus(4))
        self.assert_done(self.cloud.put(self.server, "b", self.cpus(2, self.other)))
        stock = self.cloud.ok("GET", f"/resource_providers/{self.node}/inventories")
        moved = {self.server: self.cloud.part(self.server, "b", self.cpus(2))}
        body = {"inventories": {self.node: stock}, "allocations": moved}
        self.assert_done(self.cloud.request("POST", "/reshaper", body))

    def test_a_suspension_ends_by_itself(self):
        self.cloud.book("a", self.cpus(4))
        suspension.suspend(private.offline_context(), datetime.timedelta(hours=1))
        self.assert_done(self.cloud.put(new_id(), "b", self.cpus(1)))
        self.cloud.execute(tables.suspensions.update().values(until=LONG_AGO))
        response = self.cloud.put(new_id(), "b", self.cpus(1))
        self.assert_refused(response, "placeable.room_held")

    def test_an_outage_and_a_suspended_guard_leave_each_other_alone(self):
        self.cloud.book("a", self.cpus(4))
        self.cloud.call(upkeep_calls.NoteOutage(3600))
        response = self.cloud.put(new_id(), "b", self.cpus(1))
        self.assert_refused(response, "placeable.room_held")
        suspension.resume(private.offline_context())
        self.assertTrue(
            self.cloud.call(upkeep_calls.BeginUpkeep("worker", 0, 0, 60)).recovering
        )

    def test_every_call_of_the_protocol_has_a_route_and_other_versions_have_none(self):
        self.assertEqual(set(registry.TO_THE_LEDGER), set(routes.HANDLERS))
        for path in ("/placeable/ping", f"/placeable/v{wire.VERSION + 1}/ping"):
            self.assertEqual(404, self.cloud.request("POST", path, {}).status_code)

    def test_only_a_service_or_an_admin_may_call_the_ledger(self):
        for call in routes.HANDLERS:
            path = call.path()
            response = self.cloud.request("POST", path, {}, roles="member,reader")
            self.assertEqual(403, response.status_code, path)
            for role in ("service", "admin"):
                response = self.cloud.request("POST", path, [], roles=role)
                self.assertEqual(503, response.status_code, path)

    def test_a_purge_leaves_no_row_of_an_ended_claim(self):
        claim = self.cloud.book("a", self.cpus(2))
        self.consume(claim, self.cpus(2))
        self.cloud.hand_over(self.server, migration := new_id(), "a", self.cpus(2))
        self.cloud.ok("DELETE", f"/allocations/{migration}")
        self.cloud.call(calls.EndClaim(claim.id))
        self.cloud.call(upkeep_calls.BeginUpkeep("worker", 0, 0, 3600))
        self.assertEqual(1, len(self.cloud.rows("SELECT * FROM placeable_claims")))
        self.cloud.call(upkeep_calls.BeginUpkeep("worker", 0, 0, -1))
        lasting = {"placeable_leases", "placeable_locks"}
        locks = self.cloud.rows("SELECT name FROM placeable_locks")
        self.assertEqual([(tables.EVENT_ORDER.encode(),)], locks)
        for name in tables.METADATA.tables.keys() - lasting:
            self.assertEqual([], self.cloud.rows(f"SELECT * FROM {name}"), name)


class TestFloors(GuardTestCase):
    def test_a_floor_keeps_room_on_no_node_in_particular(self):
        self.cloud.book("a", limits={"cpus": 5})
        self.assert_done(self.cloud.put(new_id(), "b", self.cpus(3)))
        response = self.cloud.put(new_id(), "b", self.cpus(1, self.other))
        self.assert_refused(response, "placeable.room_promised")
        self.assertIn("Unable to allocate cpus", response.text)
        error = self.assertRaises(errors.Error, self.cloud.book, "b", self.cpus(1))
        self.assertEqual("capacity_guard", error.fields["stage"])
        self.assert_done(self.cloud.put(new_id(), "a", self.cpus(4, self.other)))
        self.assert_done(self.cloud.put(new_id(), "a", self.cpus(1)))

    def test_a_plain_move_passes_the_floors_and_a_growing_resize_does_not(self):
        self.assert_done(self.cloud.put(self.server, "b", self.cpus(2)))
        self.cloud.book("a", limits={"cpus": 6})
        self.assert_done(self.cloud.hand_over(self.server, new_id(), "b", self.cpus(2)))
        response = self.cloud.put(self.server, "b", self.cpus(3, self.other))
        self.assert_refused(response, "placeable.room_promised")
        self.assert_done(self.cloud.put(self.server, "b", self.cpus(2, self.other)))
        self.assertEqual(-2, self.cloud.call(calls.ReadFloors()).spare("cpus"))

    def test_a_disabled_node_covers_no_floor(self):
        self.cloud.put_part(self.other, "traits", ["COMPUTE_STATUS_DISABLED"])
        self.assertRaises(errors.Error, self.cloud.book, "a", limits={"cpus": 5})
        self.cloud.book("a", limits={"cpus": 4})

    def test_growing_and_shrinking_does_not_raise_a_grant(self):
        claim = self.cloud.book("a", self.cpus(1), limits={"cpus": 2})
        one = shape({"VCPU": 1})
        grown = self.cloud.write_claim(
            claim.id,
            "a",
            shapes=[dataclasses.replace(one, count=4)],
            placed=[calls.Placed(0, self.node, self.cpus(1))] * 3,
        )
        self.assertEqual({"cpus": 4}, grown.claim.limits)
        shrunk = self.cloud.write_claim(claim.id, "a", shapes=[one])
        self.assertEqual({"cpus": 2}, shrunk.claim.limits)

    def test_writes_take_no_cloud_wide_lock_while_no_claim_has_limits(self):
        claim = self.cloud.book("a", limits={"cpus": 1})
        self.cloud.call(calls.EndClaim(claim.id))
        locks = self.cloud.rows("SELECT * FROM placeable_locks")
        self.assert_done(self.cloud.put(new_id(), "b", self.cpus(1)))
        self.assertEqual(locks, self.cloud.rows("SELECT * FROM placeable_locks"))
