"""A refusal is transient only if waiting for room could end it."""

from tests.functional import asking, clients, holding
from tests.functional.asking import node
from tests.functional.plugin import GB, ROOT, shape
from tests.functional.scheduler.steering import test_steering


class TransientTestCase(asking.AskingTestCase, holding.HoldTestCase):
    def assert_refusal(self, answer, transient):
        self.assertIn(answer.status, (409, 507), answer.text)
        self.assert_error(answer, answer.status, transient=transient)

    def assert_refused_everywhere(self, shapes, start, *, transient):
        """In a dry run, a booking, and the growth of a claim of ``start``."""
        self.assert_refused(*shapes, transient=transient)
        self.assert_refusal(self.post_claim(self.p, *shapes), transient)
        claim = self.book(self.p, start)
        self.assert_refusal(self.put_claim(self.p, claim, shapes=shapes), transient)
        self.assert_refused(*shapes, transient=transient)
        self.release(self.p, claim)

    def assert_worth_waiting_for(self, most, member, rival, **fields):
        """The empty cloud takes ``most``, and fewer beside a server of ``rival``."""
        one, full, over = (member | {"count": n} for n in (1, most, most + 1))
        self.assert_refused_everywhere([over], full, transient=False)
        self.create(self.q, rival, **fields)
        self.assert_refused_everywhere([over], one, transient=False)
        self.assert_refused_everywhere([full], one, transient=True)


class TestSetsTooLarge(TransientTestCase):
    def test_more_than_a_zone_takes_is_final_however_large_the_other_zones(self):
        self.nodes(
            node("a", 8, 16, zone="z"), node("b", 8, 16, zone="z"), node("c", 64, 128)
        )
        member = shape(8, 16, availability_zone="z")
        self.assert_worth_waiting_for(2, member, self.size(1, 1), availability_zone="z")

    def test_a_new_entry_is_judged_with_the_holds_that_the_claim_keeps(self):
        self.nodes(node("a", 8, 16), node("b", 8, 16))
        claim = self.book(self.p, shape(8, 16, 2))
        grown = self.put_claim(self.p, claim, shapes=[shape(8, 16, 2), shape(1, 1)])
        self.assert_refusal(grown, False)
        self.put_claim(self.p, claim, shapes=[shape(8, 16)]).ok()
        self.book(self.q, shape(8, 16))
        grown = self.put_claim(self.p, claim, shapes=[shape(8, 16), shape(1, 1)])
        self.assert_refusal(grown, True)

    def test_room_in_sum_is_no_reason_to_wait_if_each_node_takes_only_one(self):
        self.nodes(node("a", 16, 6), node("b", 16, 6))
        self.assert_worth_waiting_for(2, shape(1, 4), self.size(1, 3))

    def test_unlike_shapes_that_no_packing_of_empty_nodes_takes_are_final(self):
        self.nodes(node("a", 6, 16), node("b", 6, 16))
        shapes = [shape(4, 1, 2), shape(3, 1)]
        self.assert_refused_everywhere(shapes, shape(4, 1), transient=False)
        self.create(self.q, self.size(1, 1))
        shapes = [shape(4, 1, 2), shape(2, 1, 2)]
        self.assert_refused_everywhere(shapes, shape(4, 1), transient=True)

    def test_a_disabled_node_and_reserved_room_are_not_waited_for(self):
        self.nodes(node("a", 12, 16), node("off", 64, 64))
        self.update_service("off", status="disabled")
        self.set_inventory("a", "VCPU", reserved=4)
        self.assert_worth_waiting_for(2, shape(4, 1), self.size(1, 1))

    def test_another_projects_holds_are_waited_for(self):
        self.nodes("2x4:8192:100")
        self.book(self.q, shape(1, 1))
        self.assert_refused_everywhere([shape(4, 8, 2)], shape(4, 8), transient=True)
        self.assert_refused_everywhere([shape(4, 8, 3)], shape(4, 8), transient=False)

    def test_shared_storage_counts_once_for_all_its_nodes(self):
        self.nodes("3x8:16384:100")
        self.share_storage(25, "node-1", "node-2", "node-3")
        self.assert_worth_waiting_for(2, shape(1, 1, disk=10), self.flavor(1, GB, 10))

    def test_more_spread_members_than_nodes_is_final(self):
        self.nodes("2x8:16384:100")
        self.assert_worth_waiting_for(2, shape(1, 1, spread=True), self.size(8, 1))

    def test_more_anti_affine_members_than_nodes_is_final(self):
        self.nodes("2x8:16384:100")
        member = shape(1, 1, server_group=self.group("anti-affinity"))
        self.assert_worth_waiting_for(2, member, self.size(8, 1))

    def test_an_affinity_group_larger_than_any_node_is_final(self):
        self.nodes(node("a", 8, 16), node("b", 4, 8))
        member = shape(4, 1, server_group=self.group("affinity"))
        self.assert_refused(member | {"count": 3}, transient=False)
        self.assert_refusal(self.post_claim(self.p, member | {"count": 3}), False)
        self.create(self.q, self.size(5, 1))
        self.assert_refused(member | {"count": 3}, transient=False)
        self.assert_refused(member | {"count": 2}, transient=True)


class TestSetsTooLargeForFilters(TransientTestCase, test_steering.TunedTestCase):
    def device(self):
        self.nodes(node("a", 8, 16, pci_devices=2))
        return self.size(1, 1, {"pci_passthrough:alias": "device:1"})

    def test_more_passthrough_devices_than_exist_is_final(self):
        flavor = self.device()

        def assert_refused(count, transient):
            asked = {"flavor": flavor, "count": count}
            self.assert_refused(asked, transient=transient)
            self.assert_refusal(self.post_claim(self.p, asked), transient)

        assert_refused(3, transient=False)
        for _ in range(2):  # Nova keeps no pool once its devices are all in use.
            self.create(self.q, flavor)
            assert_refused(3, transient=False)
            assert_refused(2, transient=True)

    def test_more_servers_than_the_hosts_may_run_is_final(self):
        self.nodes("2x8:16384:100")
        self.assert_worth_waiting_for(6, shape(1, 1), self.size(1, 1))


class TestWaiting(clients.ClientTestCase):
    def test_wait_stops_at_once_for_a_set_that_the_empty_cloud_cannot_take(self):
        self.nodes("2x4:8192:100")
        for command in ("check", "claim create ci --expires 1h"):
            line = f"{command} --shape flavor=m1.large,count=3 --wait 10s"
            self.assertNotIn("Trying again", self.capacity(line, code=3).err)


class TestBareMetal(TransientTestCase):
    """Ironic reserves the whole of a node that is in use or being cleaned."""

    NODES = "metal-1", "metal-2"

    def setUp(self):
        super().setUp()
        self.nodes(*(node(name, 8, 16, host="ironic") for name in self.NODES))
        self.admin.placement.put("/resource_classes/CUSTOM_GOLD").ok()
        for name in self.NODES:
            self.update_provider(
                name, "inventories", lambda old: {"CUSTOM_GOLD": {"total": 1}}
            )
        specs = {f"resources:{c}": "0" for c in ("VCPU", "MEMORY_MB", "DISK_GB")}
        self.gold = self.size(8, 16, specs | {"resources:CUSTOM_GOLD": "1"})

    def reserve(self, reserved):
        for name in self.NODES:
            self.set_inventory(name, "CUSTOM_GOLD", reserved=reserved)

    def assert_both_come_back(self):
        for count, transient in ((1, True), (2, True), (3, False)):
            asked = {"flavor": self.gold, "count": count}
            self.assert_fields(self.ask(self.q, asked), fits=False, transient=transient)
            self.assert_error(self.post_claim(self.q, asked), 507, transient=transient)
        self.assertIn("transient=true", self.refused(self.q, self.gold))

    def assert_nothing_overbooked(self):
        nodes = self.admin.compute.get(f"{ROOT}/resources").ok()["nodes"]
        self.assertEqual([False, False], [one["overbooked"] for one in nodes])
        metrics = self.admin.compute.get(f"{ROOT}/metrics").text
        self.assertNotRegex(metrics, r"placeable_node_overbooked{.*} 1")

    def test_nodes_in_use_come_back_and_are_not_overbooked(self):
        for _ in self.NODES:
            self.create(self.p, self.gold)
        self.reserve(1)
        self.assert_both_come_back()
        self.assert_nothing_overbooked()

    def test_nodes_that_are_being_cleaned_come_back(self):
        self.reserve(1)
        self.assert_both_come_back()
        self.reserve(0)
        self.assert_fits({"flavor": self.gold, "count": 2})

    def test_holds_last_unflagged_through_use_and_cleaning(self):
        claim = self.book(self.p, {"flavor": self.gold, "count": 2})
        first, _ = (self.create(self.p, self.gold) for _ in self.NODES)
        self.reserve(1)
        self.delete(self.p, first)
        self.await_a_pass()
        self.assert_counts(claim, available=1, consumed=1)
        self.assertEqual(
            [False, False], [hold["overbooked"] for hold in self.show(claim)["holds"]]
        )
        self.assertEqual([], self.events(self.p, "overbooked"))
        self.assert_nothing_overbooked()

        self.reserve(0)
        self.refused(self.q, self.gold)
        self.assertIsNotNone(self.hold_of(claim, self.create(self.p, self.gold)))


class TestOneTimeUseDevices(TransientTestCase):
    def test_a_device_that_is_reserved_while_in_use_comes_back(self):
        self.nodes("8:16384:100")
        self.add_provider("drive", "node-1", CUSTOM_NVME=1)
        flavor = self.size(1, 1, {"resources:CUSTOM_NVME": "1"})
        self.create(self.q, flavor)
        self.set_inventory("drive", "CUSTOM_NVME", reserved=1)
        self.assert_refused({"flavor": flavor}, transient=True)
        self.assert_refused({"flavor": flavor, "count": 2}, transient=False)
        (only,) = self.admin.compute.get(f"{ROOT}/resources").ok()["nodes"]
        self.assertFalse(only["overbooked"])
