"""A fault is a 500 that is logged and counted, and it spoils nothing else."""

import contextlib
import time

from tests.functional import operated
from tests.functional.asking import node
from tests.functional.plugin import ROOT, shape

FAULTS = "placeable_faults_total"
SERVICES = {"api": "api", "scheduler": "scheduler", "ledger": "placement"}


class FaultTestCase(operated.OperatedTestCase):
    def assert_fault(self, answer):
        error = self.assert_error(answer, 500, reason="internal_error", transient=False)
        self.assertStartsWith(error["request_id"], "req-")
        self.assertNotRegex(answer.text, "node-[0-9]|licence|Traceback")
        return error

    @contextlib.contextmanager
    def reported_by(self, part):
        """The faults that happen meanwhile are counted and logged by this part."""
        before = self.metric(FAULTS, part=part)
        yield
        self.wait_for(lambda: self.metric(FAULTS, part=part) > before)
        self.assertIn("Traceback", self.log(SERVICES[part]))

    def hold_beside_others(self, asked):
        """Book on node-1, between two claims of another project's."""
        self.nodes("2x8:16384:100")
        with self.only_on("node-1"):
            before = self.book(self.q, shape(1, 1))
            claim = self.book(self.p, asked())
            self.others = before, self.book(self.q, shape(1, 1))
        return claim

    def assert_the_others_move(self):
        self.update_service("node-1", status="disabled")
        for other in self.others:
            self.await_holds(other, ("available", "node-2"))


class TestFaultyFilter(FaultTestCase):
    def setUp(self):
        super().setUp()
        self.fault = self.directory / "fault"

    def faulty(self):
        return {"flavor": self.size(2, 2, {"vendor:fault": str(self.fault)})}

    def test_a_question_or_booking_that_meets_it_is_an_internal_error(self):
        self.nodes("8:16384:100")
        asked = self.faulty()
        claim = self.book(self.p, asked)
        self.fault.touch()
        with self.reported_by("scheduler"):
            errors = [
                self.assert_fault(answer)
                for answer in (
                    self.post(self.q, {"shapes": [shape(1, 1), asked]}),
                    self.post_claim(self.q, asked),
                    self.put_claim(self.p, claim, shapes=[asked | {"count": 2}]),
                )
            ]
        log = self.log("scheduler")
        self.assertIn("licence for node-1 is void", log)
        for error in errors:
            self.assertIn(error["request_id"], log)
        self.assert_counts(claim, available=1)
        self.assert_fits(shape(1, 1))
        self.create(self.p, self.size(1, 1))

    def test_reports_leave_out_only_the_flavor_that_meets_it(self):
        self.nodes("8:16384:100")
        small, large = self.size(1, 1), self.size(4, 4)
        faulty = self.faulty()["flavor"]
        self.fault.touch()
        found = self.headroom()
        self.assertEqual(
            {"fits": None, "unfragmented": None, "error": "internal_error"},
            {key: found[faulty][key] for key in ("fits", "unfragmented", "error")},
        )
        self.assert_fields(found[small], fits=8, error=None)
        self.assert_fields(found[large], fits=2, error=None)
        fits = self.samples("placeable_flavor_fits")
        by_flavor = {sample.labels["flavor_id"]: sample.value for sample in fits}
        self.assertEqual((2, None), (by_flavor[large], by_flavor.get(faulty)))

    def test_upkeep_leaves_the_claim_that_meets_it_until_it_is_mended(self):
        claim = self.hold_beside_others(self.faulty)
        self.fault.touch()
        self.assert_the_others_move()
        self.assert_holds(claim, ("available", "node-1"))
        self.assertIn("licence for node-2 is void", self.log("scheduler"))
        self.fault.unlink()
        self.await_holds(claim, ("available", "node-2"))


class TestFaultyRecords(FaultTestCase):
    def rewrite_shapes(self, claim, value):
        change = f"UPDATE placeable_claims SET shapes = {value} WHERE uuid = :id"
        self.sandbox.sql("placement", change, id=claim["id"])

    def test_flavors_that_nova_cannot_build_do_not_spoil_headroom(self):
        self.nodes("8:16384:100")
        sound = self.size(4, 4)
        unsound = [
            self.size(2, 2, {"pci_passthrough:alias": "unknown:1"}),
            self.size(2, 2, {"hw:numa_nodes": "3"}),
        ]
        found = self.headroom()
        self.assertEqual(2, found[sound]["fits"])
        for flavor in unsound:
            self.assertFalse(found[flavor]["fits"])
            self.assert_error(self.post(self.p, {"shapes": [{"flavor": flavor}]}), 400)

    def test_a_record_that_the_api_cannot_read_is_an_internal_error(self):
        self.nodes("8:16384:100")
        member = shape(1, 1, server_group=self.group("anti-affinity"))
        self.sandbox.sql("nova_api", "UPDATE instance_group_policy SET rules = '{'")
        with self.reported_by("api"):
            error = self.assert_fault(self.post(self.p, {"shapes": [member]}))
            self.assert_fault(self.post_claim(self.p, member))
        self.assertIn(error["request_id"], self.log("api"))

    def test_a_stored_shape_that_nova_rejects_holds_up_no_other_claim(self):
        claim = self.hold_beside_others(
            lambda: {"flavor": self.size(2, 2, {"vendor:numa_nodes": "3"})}
        )
        self.rewrite_shapes(claim, "REPLACE(shapes, 'vendor:', 'hw:')")
        self.assert_the_others_move()
        self.assert_holds(claim, ("available", "node-1"))

    def test_a_claim_that_the_ledger_cannot_read_holds_up_no_other(self):
        claim = self.hold_beside_others(lambda: shape(2, 2))
        self.rewrite_shapes(claim, "JSON_ARRAY(JSON_OBJECT('flavor', 1))")
        with self.reported_by("ledger"):
            self.assert_fault(self.p.compute.get(f"{ROOT}/claims/{claim['id']}"))
        self.assert_the_others_move()
        self.admin.compute.get(f"{ROOT}/resources").ok()
        self.create(self.q, self.size(1, 1))


class TestSlowFilter(operated.OperatedTestCase):
    SERVICE_DOWN_TIME = 60
    #: How much of that is left to the hosts' heartbeats when the walks begin.
    LEFT = 7

    def test_a_walk_that_outlasts_the_heartbeats_it_read_gives_the_right_answer(self):
        hosts = [one.host for one in self.nodes(*(node(n, 4, 8) for n in "abc"))]
        flavor = self.gated(4, 8)
        with self.gate_shut() as walks:
            for host in hosts:
                self.sandbox.computes.silence(host, self.SERVICE_DOWN_TIME - self.LEFT)
            stale_at = time.monotonic() + self.LEFT + 1
            fitting, too_many = (
                self.pool.submit(self.ask, caller, {"flavor": flavor, "count": count})
                for caller, count in ((self.p, 3), (self.admin, 4))
            )
            booking = self.pool.submit(
                self.post_claim, self.q, {"flavor": flavor, "count": 4}
            )
            self.wait_for(lambda: walks() == 3)
            for host in hosts:
                self.sandbox.computes.start(host)
            self.wait_for(lambda: time.monotonic() > stale_at)
        self.assert_fields(fitting.result(), fits=True)
        self.assert_fields(
            too_many.result(), fits=False, placed=3, stage="sufficient_idle_cpu"
        )
        self.assert_error(booking.result(), 507, stage="sufficient_idle_cpu")
