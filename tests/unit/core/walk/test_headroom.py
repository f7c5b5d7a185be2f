import itertools

import testtools

from placeable_plugin.core.admission.floors import Floors
from placeable_plugin.core.model.providers import Providers
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.walk import headroom
from placeable_plugin.core.walk.query import PlacementQuery
from tests.unit.core.cloud import candidate
from tests.unit.core.plain import inventory, provider, storage

SHARED = Providers(
    [
        provider("a", aggregates="x", VCPU=inventory(9, used=1, held=1), MEMORY_MB=50),
        provider("b", aggregates="x", VCPU=5),
        provider("c", VCPU=inventory(4, used=4, held=3)),
        storage("pool", 25),
    ]
)


class TestCopies(testtools.TestCase):
    def test_the_scarcest_class_decides_and_nodes_share_their_storage(self):
        room = Room(SHARED)
        on_a, on_b, on_c = ({n: {"VCPU": 2}, "pool": {"DISK_GB": 6}} for n in "abc")
        self.assertEqual(
            [3, 2, 0], [headroom.copies(room, n) for n in (on_a, on_b, on_c)]
        )
        headroom.charge(room, on_a, 3)
        self.assertEqual([0, 1], [headroom.copies(room, n) for n in (on_a, on_b)])


class TestFreeRoom(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.pools = headroom.FreeRoom(SHARED, "abc")

    def test_a_pool_counts_storage_once_and_an_overbooked_node_as_full(self):
        self.assertEqual(12, self.pools.count(set("abc"), {"VCPU": 1}))
        self.assertEqual(5, self.pools.count(set("bc"), {"VCPU": 1}))
        self.assertEqual(4, self.pools.count(set("ab"), {"VCPU": 1, "DISK_GB": 6}))
        self.assertEqual(0, self.pools.count(set("c"), {"DISK_GB": 6}))

    def test_no_server_that_asks_for_nothing_is_counted(self):
        self.assertEqual(0, self.pools.count(set("abc"), {}))

    def test_only_a_node_with_one_candidate_of_its_own_room_is_a_division(self):
        own = candidate(a={"VCPU": 2, "MEMORY_MB": 10})
        self.assertEqual(3, self.pools.alone("a", [own]))
        self.assertIsNone(self.pools.alone("a", [own, own]))
        shared = candidate(a={"VCPU": 2}, pool={"DISK_GB": 1})
        self.assertIsNone(self.pools.alone("a", [shared]))
        self.assertIsNone(self.pools.alone("pool", [candidate(pool={"DISK_GB": 1})]))

    def test_nodes_that_differ_in_any_way_are_judged_apart(self):
        able = {"traits": ["T"], "aggregates": "x", "VCPU": inventory(4, used=4)}
        demand = PlacementQuery("resources=VCPU:4&required=T&member_of=x")
        for change in (
            {"traits": []},
            {"aggregates": "y"},
            {"VCPU": 3},
            {"VCPU": inventory(4, min_unit=5)},
            {"VCPU": inventory(4, max_unit=3)},
            {"VCPU": inventory(4, step_size=3)},
        ):
            nodes = [provider(n, **able | (change if n == "b" else {})) for n in "abc"]
            pools = headroom.FreeRoom(Providers(nodes), "abc")
            self.assertEqual({"a", "c"}, pools.able(demand), change)

    def test_it_matters_which_provider_of_a_tree_is_its_root(self):
        fast, slow = {"traits": ["T"], "VCPU": 1}, {"VCPU": 1}
        a = provider("a", **fast), provider("a-1", "a", **slow)
        b = provider("b-1", "b", **fast), provider("b", **slow)
        pools = headroom.FreeRoom(Providers(a + b), "ab")
        self.assertEqual(
            {"a"}, pools.able(PlacementQuery("resources=VCPU:1&root_required=T"))
        )


class TestFloors(testtools.TestCase):
    def most(self, room, project):
        floors = Floors({"cpus": room}, {"p": {"cpus": 4}, "q": {"cpus": 2}})
        return headroom.within_floors(99, floors, project, {"VCPU": 2})

    def test_a_project_gets_its_own_floor_and_what_is_promised_to_nobody(self):
        self.assertEqual([4, 3, 2], [self.most(11, project) for project in "pqr"])

    def test_in_a_shortfall_it_still_gets_its_own_floor(self):
        floors = Floors({"cpus": 1}, {"p": {"cpus": 4}})
        self.assertEqual(-3, floors.spare("cpus"))
        self.assertEqual(
            [None, "cpus"], [floors.bars("p", {"cpus": n}) for n in (4, 5)]
        )

    def test_without_limits_nothing_is_barred(self):
        self.assertEqual(7, headroom.within_floors(7, Floors({}, {}), "p", {"VCPU": 2}))

    def test_bisection_agrees_with_counting_and_asks_only_about_its_range(self):
        for end, turn in itertools.product(range(7), repeat=2):
            holds = {number: number < turn for number in range(end)}
            self.assertEqual(
                min(end, turn), headroom.first_false(end, holds.__getitem__)
            )
