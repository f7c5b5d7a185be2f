"""Upkeep moves holds whose nodes stop suiting them, and a claim's holds together."""

from tests.functional import holding
from tests.functional.base import Node
from tests.functional.plugin import GB, shape


class TestIneligible(holding.HoldTestCase):
    def leave_zone(self, host):
        (zone,) = self.admin.compute.get("/os-aggregates").ok()["aggregates"]
        path = f"/os-aggregates/{zone['id']}/action"
        self.admin.compute.post(path, {"remove_host": {"host": host}}).ok()
        return lambda: self.admin.compute.post(path, {"add_host": {"host": host}}).ok()

    def reasons(self, type_):
        return [event["details"]["reason"] for event in self.events(self.p, type_)]

    def test_a_hold_moves_when_its_host_leaves_its_zone(self):
        self.nodes(
            Node("a", 8, 32 * GB, 100, zone="z"), Node("b", 8, 8 * GB, 100, zone="z")
        )
        claim = self.book(self.p, shape(2, 2, availability_zone="z"))
        self.assert_holds(claim, ("available", "a"))
        self.await_a_pass()
        self.leave_zone("a")
        self.await_holds(claim, ("available", "b"))
        self.assertEqual(["ineligible"], self.reasons("moved"))
        self.create(self.p, self.size(2, 2), availability_zone="z")
        self.assert_counts(claim, consumed=1)

    def test_a_hold_moves_when_its_flavor_gains_a_trait(self):
        self.nodes("1x8:32768:100", "1x8:8192:100")
        self.add_traits("node-2", "CUSTOM_FAST")
        flavor = self.size(2, 2)
        claim = self.book(self.p, {"flavor": flavor})
        self.await_a_pass()
        specs = {"extra_specs": {"trait:CUSTOM_FAST": "required"}}
        self.admin.compute.post(f"/flavors/{flavor}/os-extra_specs", specs).ok()
        self.await_holds(claim, ("available", "node-2"))
        self.create(self.p, flavor)
        self.assert_counts(claim, consumed=1)

    def test_with_nowhere_to_go_it_is_flagged_and_later_displaced(self):
        self.nodes(Node("a", 8, 8 * GB, 100, zone="z"), Node("b", 1, GB, 100, zone="z"))
        claim = self.book(self.p, shape(2, 2, availability_zone="z"))
        come_back = self.leave_zone("a")
        displaced = self.wait_for(lambda: self.only_hold(claim)["displaced"])
        self.assertEqual("ineligible", displaced["reason"])
        self.assertEqual(["ineligible"], self.reasons("overbooked"))
        come_back()
        self.p.compute.post(f"/os-placeable/claims/{claim['id']}/rebook", {}).ok()
        self.await_a_pass()
        self.assert_fields(self.only_hold(claim), state="available", flag=None)


class TestTogether(holding.HoldTestCase):
    def test_an_affinity_group_moves_to_the_node_that_takes_it_all(self):
        self.nodes("1x8:16384:100", "1x4:65536:100", "1x8:16384:100")
        group = self.server_group(self.p, "affinity")
        with self.only_on("node-1"):
            claim = self.book(self.p, shape(2, 4, 3, server_group=group))
        self.update_service("node-1", status="disabled")
        self.await_holds(claim, *[("available", "node-3")] * 3)

    def test_a_sibling_makes_way_if_that_saves_a_hold(self):
        self.nodes("1x8:16384:100", "1x8:12288:100", "1x2:2048:100")
        claim = self.book(self.p, shape(8, 8), shape(2, 2))
        self.assert_holds(claim, ("available", "node-1"), ("available", "node-2"))
        self.update_service("node-1", status="disabled")
        self.await_holds(claim, ("available", "node-2"), ("available", "node-3"))
        reasons = {event["details"]["reason"] for event in self.events(self.p, "moved")}
        self.assertEqual({"disabled", "sibling"}, reasons)
