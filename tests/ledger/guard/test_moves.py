"""What the guard does with holds as their servers are built, moved and drained."""

from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import upkeep_calls
from tests.ledger.guard.test_allocations import GuardTestCase
from tests.ledger.placement import new_id, shape


class MovesTestCase(GuardTestCase):
    def hold(self, claim):
        """The node and the server of a claim's first hold."""
        hold = self.cloud.show(claim).holds[0]
        return hold.node, hold.server_id

    def events(self, type_):
        return [
            (event.hold_id, event.server_id, event.details)
            for event in self.cloud.call(calls.ListEvents(99))
            if event.type == type_
        ]

    def hand_over(self, amounts, migration=None):
        migration = migration or new_id()
        self.assert_done(self.cloud.hand_over(self.server, migration, "a", amounts))
        return migration

    def put(self, amounts, consumer=None):
        self.assert_done(self.cloud.put(consumer or self.server, "a", amounts))

    def handovers(self):
        return self.cloud.rows(
            "SELECT migration_id, server_id FROM placeable_handovers"
        )


class TestMoves(MovesTestCase):
    def setUp(self):
        super().setUp()
        self.here, self.there = self.cpus(2), self.cpus(2, self.other)
        self.claim = self.cloud.book("a", self.here)
        self.consume(self.claim, self.here)

    def test_a_hold_follows_an_evacuation_when_upkeep_says_where_it_went(self):
        self.put(self.here | self.there)
        follow = upkeep_calls.FollowServer(
            self.claim.holds[0].id, self.server, self.other
        )
        self.assertTrue(self.cloud.call(follow))
        self.assertEqual((self.other, self.server), self.hold(self.claim))

    def test_a_hold_does_not_follow_to_a_node_that_its_server_has_left_again(self):
        follow = upkeep_calls.FollowServer(
            self.claim.holds[0].id, self.server, self.other
        )
        self.assertTrue(self.cloud.call(follow))
        self.assertEqual((self.node, self.server), self.hold(self.claim))

    def test_a_hold_stays_put_until_the_source_is_released(self):
        migration = self.hand_over(self.here)
        self.put(self.there)
        self.assertEqual((self.node, self.server), self.hold(self.claim))
        self.put({}, migration)
        self.assertEqual((self.other, self.server), self.hold(self.claim))
        self.assertEqual([], self.handovers())
        about = self.claim.holds[0].id, self.server
        self.assertEqual([(*about, {})], self.events("consumed"))
        self.assertEqual(
            [(*about, {"reason": "followed_server"})], self.events("moved")
        )

    def test_a_reverted_move_leaves_no_trace(self):
        migration = self.hand_over(self.here)
        self.put(self.there)
        self.assert_done(self.cloud.hand_over(migration, self.server, "a", self.here))
        self.assertEqual((self.node, self.server), self.hold(self.claim))
        self.assertEqual([], self.handovers())

    def test_a_hold_follows_the_next_migration_of_a_server_that_has_moved_on(self):
        first = self.hand_over(self.here)
        self.put(self.there)
        second = self.hand_over(self.there)
        self.put(self.cpus(2, third := self.cloud.provider(VCPU=2)))
        self.put({}, first)
        self.assertEqual((self.other, self.server), self.hold(self.claim))
        self.put({}, second)
        self.assertEqual((third, self.server), self.hold(self.claim))

    def test_an_evacuation_moves_the_hold_when_the_source_returns(self):
        self.put(self.here | self.there)
        self.assertEqual((self.node, self.server), self.hold(self.claim))
        self.put(self.there)
        self.assertEqual((self.other, self.server), self.hold(self.claim))

    def test_an_emptied_server_gives_its_hold_back_for_good(self):
        self.put({})
        self.put(self.here)
        self.assertEqual((self.node, None), self.hold(self.claim))

    def test_a_server_with_a_hold_takes_no_second_one(self):
        second = self.cloud.book("a", self.here)
        self.consume(second, self.here)
        self.assertEqual((self.node, None), self.hold(second))

    def test_a_hold_has_no_second_server(self):
        response = self.cloud.put(new_id(), "a", self.here, [self.claim.holds[0].id])
        self.assert_refused(response, "placeable.hold_unavailable")

    def test_a_migrations_uuid_can_be_used_again_after_an_audit(self):
        migration = self.hand_over(self.here)
        self.cloud.ok("DELETE", f"/allocations/{migration}")
        self.server = new_id()
        self.put(self.there)
        self.hand_over(self.there, migration)
        self.assertEqual([(migration, self.server)], self.handovers())

    def test_only_a_new_consumer_of_the_very_same_amounts_is_a_migration(self):
        self.put(self.there, neighbour := new_id())
        for taker, amounts in (new_id(), self.cpus(1)), (neighbour, self.here):
            self.assert_done(self.cloud.hand_over(self.server, taker, "a", amounts))
            self.assertEqual([], self.handovers())
            self.put({}, taker)
            self.put(self.here)

    def test_one_write_may_end_a_move_and_begin_others(self):
        migration = self.hand_over(self.here)
        self.put(self.there)
        self.put(self.cpus(1), neighbour := new_id())
        writes = {migration: {}, self.server: {}, neighbour: {}}
        writes |= {(second := new_id()): self.there, (third := new_id()): self.cpus(1)}
        body = {c: self.cloud.part(c, "a", amounts) for c, amounts in writes.items()}
        self.assert_done(self.cloud.request("POST", "/allocations", body))
        expected = {second: self.server, third: neighbour}
        self.assertEqual(expected, dict(self.handovers()))

    def test_one_write_may_leave_one_hold_where_it_is_and_move_another(self):
        writes, second = {self.server: self.here}, self.cloud.book("a", self.here)
        self.server = new_id()
        self.consume(second, self.here)
        writes[self.server] = self.there
        body = {c: self.cloud.part(c, "a", amounts) for c, amounts in writes.items()}
        self.assert_done(self.cloud.request("POST", "/allocations", body))
        self.assertEqual((self.other, self.server), self.hold(second))

    def test_a_resize_on_the_same_node_cannot_take_a_neighbours_held_room(self):
        self.cloud.book("b", self.cpus(1))
        self.hand_over(self.here)
        response = self.cloud.put(self.server, "a", self.here)
        self.assert_refused(response, "placeable.room_held")


class TestFollowing(MovesTestCase):
    def test_a_hold_follows_onto_a_node_with_holds_that_it_need_not_avoid(self):
        on = [(0, self.node), (0, self.other), (1, self.other)]
        for entries, spread in (on[:2], False), (on[::2], True):
            counts = [sum(e == entry for e, _ in entries) for entry in (0, 1)]
            claim = self.cloud.write_claim(
                self.cloud.book("a").id,
                "a",
                shapes=[
                    shape({"VCPU": 1}, count=n, spread=spread) for n in counts if n
                ],
                placed=[calls.Placed(e, n, self.cpus(1, n)) for e, n in entries],
            ).claim
            self.server = new_id()
            self.consume(claim, self.cpus(1))
            self.move(self.cpus(1), self.cpus(1, self.other))
            self.assertEqual((self.other, self.server), self.hold(claim))

    def test_a_hold_keeps_its_own_share_of_full_storage_as_it_follows(self):
        storage = self.cloud.provider(DISK_GB=8)
        self.cloud.share(storage, self.node, self.other)
        claim = self.cloud.book("a", self.cpus(2) | {storage: {"DISK_GB": 8}})
        self.consume(claim, self.cpus(1))
        self.move(self.cpus(1), self.cpus(1, self.other))
        amounts = self.cpus(2, self.other) | {storage: {"DISK_GB": 8}}
        self.assertEqual(amounts, self.cloud.show(claim).holds[0].amounts)

    def test_a_hold_stays_behind_if_the_new_node_lacks_one_of_its_classes(self):
        device = self.cloud.provider(self.node, VGPU=1)
        claim = self.cloud.book("a", self.cpus(1) | {device: {"VGPU": 1}})
        self.consume(claim, self.cpus(1))
        self.move(self.cpus(1), self.cpus(1, self.other))
        self.assertEqual(claim.holds, self.cloud.show(claim).holds)

    def test_a_hold_left_behind_is_displaced_if_its_storage_left_with_the_server(self):
        device = {self.cloud.provider(self.node, VGPU=1): {"VGPU": 1}}
        storage = self.cloud.provider(DISK_GB=8)
        self.cloud.share(storage, self.node, self.other)
        small, large = ({storage: {"DISK_GB": size}} for size in (2, 6))
        claim = self.cloud.book("a", self.cpus(1) | device | large)
        self.consume(claim, self.cpus(1) | small)
        self.move(self.cpus(1) | small, self.cpus(1, self.other) | large)
        self.assertEqual(["displaced"], self.states(claim))

    def test_a_displaced_hold_keeps_no_other_off_the_node_that_it_left(self):
        claim = self.book_spread()
        move = upkeep_calls.Relocation(claim.holds[1].id, self.other, "disabled", None)
        self.cloud.call(upkeep_calls.RelocateHolds([move]))
        self.consume(claim, self.cpus(1))
        self.move(self.cpus(1), self.cpus(1, self.other))
        self.assertEqual((self.other, self.server), self.hold(claim))

    def test_a_hold_follows_to_the_node_and_not_to_its_storage(self):
        storage = self.cloud.provider(DISK_GB=8)
        self.cloud.share(storage, late := self.cloud.provider(VCPU=4))
        claim = self.cloud.book("a", self.cpus(1))
        self.consume(claim, self.cpus(1))
        self.move(self.cpus(1), {storage: {"DISK_GB": 1}} | self.cpus(1, late))
        self.assertEqual((late, self.server), self.hold(claim))


class TestDrains(MovesTestCase):
    def setUp(self):
        super().setUp()
        self.put(self.cpus(4))
        self.there = self.cpus(4, self.other)
        self.claim = self.cloud.write_claim(
            id_ := new_id(),
            "a",
            **{"name": id_, "fingerprint": id_, "expires_in": 60, "drain_host": "host"},
            shapes=[shape({"VCPU": 4}, drains=self.server)],
            placed=[calls.Placed(0, self.other, self.there)],
        ).claim

    def test_the_write_that_claims_its_node_spends_a_drain_hold(self):
        self.hand_over(self.cpus(4))
        self.assertEqual(["available"], self.states(self.claim))
        self.put(self.there)
        self.assertEqual([], self.states(self.claim))
        spent = self.claim.holds[0].id, self.server, {}
        self.assertEqual([spent], self.events("consumed"))

    def test_no_key_binds_a_drain_hold(self):
        response = self.cloud.put(new_id(), "a", self.there, [self.claim.holds[0].id])
        self.assert_refused(response, "placeable.hold_unavailable")


class TestMovesUnderFloors(MovesTestCase):
    def assert_promised(self, amounts):
        response = self.cloud.put(self.server, "a", amounts)
        self.assert_refused(response, "placeable.room_promised")

    def test_an_evacuation_passes_and_growing_or_trading_providers_does_not(self):
        self.put(self.cpus(2))
        self.cloud.book("b", limits={"cpus": 6})
        self.assert_promised(self.cpus(3))
        self.assert_promised(self.cpus(1) | self.cpus(2, self.other))
        self.put(self.cpus(2) | self.cpus(2, self.other))

    def test_a_move_is_plain_by_the_size_that_the_server_has_now(self):
        self.put(self.cpus(3))
        self.hand_over(self.cpus(3))
        self.put(self.cpus(1, self.other))
        self.hand_over(self.cpus(1, self.other))
        self.cloud.book("b", limits={"cpus": 4})
        self.assert_promised(self.cpus(2, self.other))
        self.put(self.cpus(1))

    def test_in_a_shortfall_a_project_may_still_use_its_own_floor_and_holds(self):
        claim = self.cloud.book("a", self.cpus(1), limits={"cpus": 2})
        self.cloud.book("b", limits={"cpus": 6})
        self.cloud.set_total(self.other, "VCPU", 1)
        self.consume(claim, self.cpus(1))
        self.server = new_id()
        self.assert_promised(self.cpus(2))
        self.put(self.cpus(1))
