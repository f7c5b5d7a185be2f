import itertools

import testtools

from placeable_plugin.core.model import resources, room
from placeable_plugin.core.model.providers import MISSING, Providers
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.room import Room
from tests.unit.core.plain import inventory, provider, seeded, storage


def cpus(amount, node="a"):
    return {node: {"VCPU": amount}}


def one_node(inventory, **options):
    return Room(Providers([provider("a", VCPU=inventory)]), **options)


class TestProviders(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.providers = Providers(
            [
                provider("a", aggregates="y", VCPU=4),
                provider("a-gpu", "a", aggregates="x", VGPU=1),
                provider("b", aggregates="z", VCPU=8),
                storage("pool", 10, aggregates="xw"),
            ]
        )

    def test_a_node_is_served_by_its_tree_and_what_shares_with_any_of_it(self):
        for node, serving in {
            "a": ["a", "a-gpu", "pool"],
            "b": ["b"],
            "pool": ["pool"],
            "gone": [],
        }.items():
            self.assertEqual(serving, [p.uuid for p in self.providers.serving(node)])
        self.assertEqual(["a", "b", "pool"], list(self.providers.roots))

    def test_classes_of_children_and_sharing_providers_are_off_the_roots(self):
        self.assertEqual({"VGPU", "DISK_GB"}, self.providers.classes_off_roots)

    def test_a_missing_provider_or_class_has_no_room(self):
        self.assertIs(MISSING, self.providers.inventory("gone", "VCPU"))
        self.assertIs(MISSING, self.providers.inventory("a", "VGPU"))
        self.assertIs(MISSING, self.providers.of_class("VGPU")["a"])

    def test_one_server_may_have_whole_steps_between_the_least_and_the_most(self):
        units = inventory(99, min_unit=4, max_unit=8, step_size=2)
        self.assertEqual([4, 6, 8], list(filter(units.allows, range(12))))


class TestRoom(testtools.TestCase):
    def assert_room(self, free, held, one):
        self.assertEqual((free, held), (one.free("a", "VCPU"), one.held("a", "VCPU")))

    def test_charges_and_bookings_add_up_and_leave_the_snapshot_alone(self):
        one = one_node(inventory(20, used=3, held=4))
        for _ in range(2):
            one.charge(cpus(1))
            one.book(cpus(2))
        self.assert_room(7, 8, one)
        one.release(cpus(5))
        self.assert_room(12, 3, one)
        self.assert_room(13, 4, Room(one.providers))
        self.assertEqual(13, one.providers.inventory("a", "VCPU").room)

    def test_a_server_takes_its_holds_room_first_and_leaves_the_rest_held(self):
        one = one_node(inventory(20, held=9))
        one.charge(cpus(1), credit=cpus(4))
        self.assert_room(11, 8, one)
        one.charge(cpus(7), credit=cpus(5))
        self.assert_room(9, 3, one)

    def test_holds_can_be_ignored(self):
        one = one_node(inventory(20, used=3, held=4), ignore_holds=True)
        one.charge(cpus(2), credit=cpus(2))
        self.assert_room(15, 0, one)

    def test_an_allocation_is_short_just_when_placement_or_the_guard_would_refuse(self):
        for used, held, own, amount in itertools.product(range(6), repeat=4):
            if own <= held and amount:
                before = 5 - used - held
                after = before - amount + min(amount, own)
                refused = used + amount > 5 or after < min(0, before)
                credit = cpus(own) if own else None
                short = one_node(inventory(5, used, held)).shortages(
                    cpus(amount), credit
                )
                self.assertEqual([("a", "VCPU")] * refused, short, (used, held, own))

    def test_the_earliest_stage_with_a_shortage_is_the_drop(self):
        one = Room(Providers([provider("a", VCPU=1, MEMORY_MB=1, DISK_GB=1)]))
        size = {"VCPU": 1}
        self.assertIsNone(one.drop({"a": size}))
        for stage, name in (
            (Stage.sufficient_free_disk, "DISK_GB"),
            (Stage.sufficient_idle_memory, "MEMORY_MB"),
            (Stage.sufficient_idle_cpu, "VGPU"),
        ):
            size[name] = 2
            self.assertEqual(Drop(stage, name), one.drop({"a": size}))

    def test_the_short_cut_for_many_nodes_agrees_with_asking_each(self):
        for seed, dice in seeded(100):
            providers = Providers(
                provider(
                    node,
                    VCPU=inventory(6, dice.randint(0, 3), dice.randint(0, 3)),
                    DISK_GB=dice.randint(1, 3),
                )
                for node in "abcde"
            )
            one = Room(providers, ignore_holds=dice.random() < 0.3)
            one.charge(cpus(1, dice.choice("abcde")))
            one.release(cpus(providers.inventory("b", "VCPU").held, "b"))
            size = {"VCPU": dice.randint(1, 4), "DISK_GB": 2}
            roomy = [node for node in "dcba" if not one.shortages({node: size})]
            self.assertEqual(roomy, one.with_room(list("dcba"), size), seed)


class TestLay(testtools.TestCase):
    def test_a_class_that_the_server_does_not_use_goes_to_its_home(self):
        size, homes = {"VCPU": 4, "DISK_GB": 9}, {"VCPU": "other", "DISK_GB": "pool"}
        laid = room.lay(size, cpus(1), homes)
        self.assertEqual(cpus(4) | {"pool": {"DISK_GB": 9}}, laid)
        self.assertIsNone(room.lay(size, cpus(1), {}))

    def test_a_hold_keeps_its_size_and_covers_all_that_it_can_of_the_allocation(self):
        for size, *parts in itertools.product(range(1, 8), *[range(1, 3)] * 3):
            allocation = {p: {"VGPU": part} for p, part in enumerate(parts)}
            laid = room.lay({"VGPU": size}, allocation, {})
            self.assertEqual({"VGPU": size}, resources.total(laid))
            outside = resources.total(resources.less(allocation, laid))["VGPU"]
            self.assertEqual(max(0, sum(parts) - size), outside)
            self.assertNotIn({"VGPU": 0}, laid.values())
