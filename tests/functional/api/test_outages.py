"""An outage is never reported as "does not fit"."""

from tests.functional.plugin import ROOT, shape
from tests.functional.scheduler.upkeep import test_upkeep


class TestOutages(test_upkeep.UpkeepTestCase):
    def assert_no_answer(self, flavor, code=503):
        asked = self.q.compute.post(f"{ROOT}/placement", {"shapes": [shape(2, 4)]})
        for answer in asked, self.post_claim(self.q, shape(2, 4)):
            self.assert_error(answer, code, transient=code == 503)
        named = self.post_server(self.p, flavor, {"placeable:claim": "c"})
        self.assert_error(named, code, transient=code == 503)

    def test_nodes_that_fall_silent_together_are_an_outage(self):
        self.nodes("3x2:4096:100")
        flavor = self.size(2, 4)
        self.book(self.p, shape(2, 4), name="c")
        self.fall_silent("node-1", "node-2", "node-3")
        self.assert_no_answer(flavor)
        fault = self.refused(self.p, flavor)
        self.assertIn("reason=unavailable", fault)
        self.assertNotIn("stage=", fault)
        self.assert_error(self.admin.compute.get(f"{ROOT}/headroom"), 503)
        metrics = self.admin.compute.get(f"{ROOT}/metrics")
        self.assertIn("placeable_nodes 0.0", metrics.text)

    def test_a_hold_waits_out_an_outage_that_hides_the_room_for_it(self):
        self.nodes("4:8192:100", "3x2:4096:100")
        with self.only_on("node-1"):
            claim = self.book(self.p, shape(2, 4))
        silent = "node-2", "node-3", "node-4"
        self.fall_silent(*silent)
        self.update_service("node-1", status="disabled")
        self.await_a_pass()
        self.assert_holds(claim, ("available", "node-1"))
        for host in silent:
            self.sandbox.computes.start(host)
        self.wait_for(lambda: self.reasons("moved"))
        self.assertEqual([], self.reasons("displaced"))

    def test_a_cell_that_refuses_the_second_of_two_reads_is_a_fault(self):
        self.nodes("3x2:4096:100")
        flavor = self.size(2, 4)
        self.book(self.p, shape(2, 4), name="c")
        # The nodes are listed without this column, and then loaded with it.
        rename = "ALTER TABLE compute_nodes RENAME COLUMN {} TO {}"
        self.sandbox.sql("nova_cell1", rename.format("cpu_info", "hidden"))
        try:
            change = "UPDATE compute_nodes SET updated_at = '2999-01-01 00:00:00'"
            self.sandbox.sql("nova_cell1", change)
            self.assert_no_answer(flavor, 500)
        finally:
            self.sandbox.sql("nova_cell1", rename.format("hidden", "cpu_info"))
