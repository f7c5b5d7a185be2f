"""Filters and weighers that judge each host by the others."""

from tests.functional.asking import THIRD_PARTY, node
from tests.functional.plugin import shape
from tests.functional.scheduler import test_holdable


class TestWholeList(test_holdable.HoldableTestCase):
    options = (
        "filter_scheduler.enabled_filters=ComputeFilter,NumInstancesFilter,"
        "LicenceFilter,SpareFilter",
        f"filter_scheduler.available_filters={THIRD_PARTY}.LicenceFilter",
        f"filter_scheduler.available_filters={THIRD_PARTY}.SpareFilter",
        "filter_scheduler.weight_classes=nova.scheduler.weights.ram.RAMWeigher,"
        f"{THIRD_PARTY}.MedianWeigher",
        "filter_scheduler.max_instances_per_host=2",
    )

    def test_a_filter_sees_the_whole_list(self):
        self.nodes(node("a", 8, 8), node("b", 8, 16), node("c", 8, 32))
        flavor = self.size(1, 1, {"vendor:spare": "yes"})
        self.assertEqual(["b", "a"], self.candidates({"flavor": flavor}))
        self.assertEqual("b", self.host_of(self.create(self.tenant_a, flavor)))

    def test_a_weigher_sees_the_whole_list_for_each_member(self):
        self.nodes(node("a", 8, 8), node("b", 8, 10), node("c", 8, 32))
        flavor = self.size(1, 4, {"vendor:median": "yes"})
        self.assertEqual(["b", "a"], self.placed_on({"flavor": flavor, "count": 2}))
        for host in "ba":
            self.assertEqual(host, self.host_of(self.create(self.tenant_a, flavor)))

    def test_nothing_is_booked_on_a_host_that_the_filter_drops(self):
        self.nodes(node("a", 8, 10), node("b", 8, 12), node("c", 64, 64))
        unlicensed = {"vendor:unlicensed": "c"}
        self.assert_not_holdable({"flavor": self.size(1, 13, unlicensed)})
        eight, six = (self.size(1, gb, unlicensed) for gb in (8, 6))
        found = self.booked({"flavor": eight}, {"flavor": six, "count": 2})
        self.assertEqual([["a"], ["b", "b"]], found)

    def test_neither_a_hold_nor_a_full_node_hides_the_filter(self):
        self.nodes(node("held", 8, 8), node("full", 8, 8, used=(8, 8)))
        self.book(self.tenant_a, shape(2, 2))
        flavor = self.size(1, 1, {"vendor:unlicensed": "held full"})
        answer = self.assert_refused(
            {"flavor": flavor},
            stage="is_hypervisor",
            check="LicenceFilter",
            transient=False,
        )
        self.assert_create_fails_alike(answer, flavor)

    def test_the_search_honours_the_cap_on_servers(self):
        self.nodes(node("large", 64, 64), node("small", 8, 8))
        self.assert_most(4, shape(1, 1), check="NumInstancesFilter", holdable=False)
        found = self.booked(shape(1, 2, 2), shape(9, 1, 2))
        self.assertEqual([["small"] * 2, ["large"] * 2], found)

    def test_a_group_policy_that_no_filter_enforces_does_not_fit(self):
        self.nodes("2x8:8192:100")
        group = self.group("anti-affinity")
        self.assert_refused(
            shape(1, 1, server_group=group),
            stage="affinity_constraints",
            holdable=False,
        )
        self.create(self.tenant_a, "1", {"group": group}, expect="ERROR")
