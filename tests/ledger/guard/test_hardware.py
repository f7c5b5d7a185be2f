"""The guard checks that a scheduler's judgement of a node's hardware is current."""

import dataclasses
import datetime
from unittest import mock

from placeable_plugin.core import errors
from placeable_plugin.core.model.hardware import Devices, Needs
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.core.protocol.allocation_key import STALE, UNJUDGED, HardwareKey
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import holds as stored_holds
from placeable_plugin.ledger.db import suspension
from tests.ledger.guard.test_moves import MovesTestCase
from tests.ledger.placement import new_id, shape

GPU = Needs(devices=(Devices("gpu", 1, [{"vendor_id": "10de"}], None),))


class HardwareTestCase(MovesTestCase):
    def read(self, node=None):
        node = node or self.node
        return self.cloud.call(calls.ReadHardware([node]))[node]

    def book(self, generation=None, needs=GPU):
        id_ = new_id()
        judged = self.read().generation if generation is None else generation
        return self.cloud.write_claim(
            id_,
            "a",
            name=id_,
            fingerprint=id_,
            expires_in=3600,
            shapes=[shape({"VCPU": 1}, needs=needs)],
            placed=[calls.Placed(0, self.node, self.cpus(1))],
            judged={self.node: judged},
        ).claim

    def create(self, generation, server=None, holds=(), node=None, **key):
        node = node or self.node
        return self.cloud.put(
            server or new_id(),
            "a",
            self.cpus(1, node),
            list(holds),
            required=bool(holds),
            hardware=HardwareKey(node, GPU, generation, **key),
        )

    def has_hardware_holds(self, node):
        (root,) = self.cloud.call(calls.ReadRoom(nodes=[node])).changed
        return root.has_hardware_holds


class TestStale(HardwareTestCase):
    def test_a_write_is_stale_after_a_booking_and_changes_nothing(self):
        judged = self.read().generation
        self.book()
        before = self.cloud.dump()
        self.assert_refused(self.create(judged), STALE)
        self.assertEqual(before, self.cloud.dump())
        self.assert_done(self.create(self.read().generation))

    def test_a_booking_in_the_middle_of_a_read_makes_that_read_stale(self):
        first, load = self.book(), stored_holds.load

        def book_and_load(*args):
            with mock.patch.object(stored_holds, "load", load):
                self.book()
            return load(*args)

        with mock.patch.object(stored_holds, "load", book_and_load):
            read = self.read()
        self.assertEqual([first.id], [hold.claim_id for hold in read.holds])
        self.assert_refused(self.create(read.generation), STALE)

    def test_another_write_makes_it_stale_only_on_a_node_with_a_hardware_hold(self):
        judged = self.read().generation
        self.assert_done(self.create(judged))
        self.assert_done(self.create(judged))
        claim = self.book()
        judged = self.read().generation
        self.assert_done(self.create(judged, self.server))
        self.cloud.ok("DELETE", f"/allocations/{self.server}")
        self.assert_refused(self.create(judged), STALE)
        self.cloud.expire(claim.id)
        self.assert_done(self.create(judged))

    def test_plain_writes_and_plain_holds_make_nothing_stale(self):
        self.book()
        judged = self.read().generation
        self.put(self.cpus(1))
        self.cloud.book("b", self.cpus(1))
        self.assert_done(self.create(judged))

    def test_a_create_of_a_holds_own_shape_is_never_stale_and_makes_nothing_so(self):
        hold = self.book().holds[0].id
        judged = self.read().generation
        self.assert_refused(self.create(UNJUDGED, holds=[hold]), STALE)
        self.assert_done(self.create(UNJUDGED, holds=[hold], within=[hold]))
        self.assert_done(self.create(judged))

    def test_a_server_that_outlives_its_hold_keeps_older_judgements_stale(self):
        self.book()
        judged, claim = self.read().generation, self.book()
        hold = claim.holds[0].id
        self.assert_done(self.create(UNJUDGED, holds=[hold], within=[hold]))
        self.cloud.call(calls.EndClaim(claim.id))
        self.assert_refused(self.create(judged), STALE)

    def test_a_flagged_hold_needs_a_current_judgement_even_for_its_own_shape(self):
        hold = self.book().holds[0].id
        self.cloud.call(upkeep_calls.RelocateHolds(flags={hold: "overbooked"}))
        self.assert_refused(self.create(UNJUDGED, holds=[hold], within=[hold]), STALE)

    def test_a_forced_host_and_a_suspended_guard_are_not_refused(self):
        self.book()
        self.assert_refused(self.create(UNJUDGED), STALE)
        self.assert_done(self.create(None))
        suspension.suspend(private.offline_context(), datetime.timedelta(hours=1))
        self.assert_done(self.create(UNJUDGED))

    def test_a_booking_is_stale_after_a_write_even_on_a_node_with_no_holds(self):
        judged = self.read().generation
        self.assert_done(self.create(judged))
        error = self.assertRaises(errors.Error, self.book, judged)
        self.assertEqual((507, True), (error.code, error.fields["lost_race"]))

    def test_so_is_a_move_by_upkeep(self):
        hold = self.book().holds[0]
        judged = {self.other: self.read(self.other).generation}
        self.assert_done(self.create(None, node=self.other))
        to = calls.Placed(0, self.other, self.cpus(1, self.other))
        move = upkeep_calls.RelocateHolds(
            [upkeep_calls.Relocation(hold.id, self.node, "disabled", to)], judged=judged
        )
        self.assertEqual(
            "stale", self.assertRaises(errors.Error, self.cloud.call, move).reason
        )
        judged[self.other] = self.read(self.other).generation
        self.cloud.call(move)
        self.assert_refused(self.create(judged[self.other], node=self.other), STALE)


class TestRecords(HardwareTestCase):
    def test_an_arrival_counts_while_it_has_its_allocation_and_is_then_purged(self):
        self.assert_done(self.create(None, self.server))
        (arrival,) = self.read().arrivals
        self.assertEqual((self.server, GPU), (arrival.server_id, arrival.needs))
        sweep = upkeep_calls.BeginUpkeep("worker", 0, 0, retention=3600)
        self.cloud.call(sweep)
        self.assertEqual([arrival], self.read().arrivals)
        self.cloud.ok("DELETE", f"/allocations/{self.server}")
        self.assertEqual([], self.read().arrivals)
        self.cloud.call(sweep)
        self.assertEqual([], self.cloud.rows("SELECT * FROM placeable_arrivals"))

    def test_a_hardware_hold_follows_only_a_move_that_brings_it(self):
        for brings in (False, True):
            claim, self.server = self.book(), new_id()
            hold = claim.holds[0].id
            self.assert_done(self.create(None, self.server, [hold]))
            migration = self.hand_over(self.cpus(1))
            judged, key = (
                self.read(self.other).generation,
                {"brings": hold} if brings else {},
            )
            self.assert_done(self.create(judged, self.server, node=self.other, **key))
            self.assertEqual(
                [hold] * brings, [h.id for h in self.read(self.other).holds]
            )
            self.assertIs(brings, self.has_hardware_holds(self.other))
            self.put({}, migration)
            expected = (self.other, self.server) if brings else (self.node, None)
            self.assertEqual(expected, self.hold(claim))

    def test_a_claim_of_format_1_gains_its_needs_once_unless_it_has_changed(self):
        claim = self.book(needs=None)
        sweep = upkeep_calls.BeginUpkeep("worker", 0, 0, None)
        self.assertEqual([claim.id], self.cloud.call(sweep).without_needs)
        judged, shapes = (
            self.read().generation,
            [dataclasses.replace(claim.shapes[0], needs=GPU)],
        )
        earlier = claim.updated_at - datetime.timedelta(seconds=1)
        self.cloud.call(upkeep_calls.RecordNeeds(claim.id, earlier, shapes))
        self.assertFalse(self.has_hardware_holds(self.node))

        self.cloud.call(upkeep_calls.RecordNeeds(claim.id, claim.updated_at, shapes))
        self.assertEqual([GPU], [hold.needs for hold in self.read().holds])
        self.assertEqual([], self.cloud.call(sweep).without_needs)
        self.assertEqual(claim.etag, self.cloud.show(claim).etag)
        self.assert_refused(self.create(judged), STALE)
