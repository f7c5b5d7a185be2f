import testtools

from placeable_plugin.core.model.providers import DISABLED_TRAIT, Providers
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.walk.query import Candidate, PlacementQuery
from tests.unit.core.plain import inventory, provider, storage

NO_CPU = Drop(Stage.sufficient_idle_cpu, "VCPU")
NO_GPU = Drop(Stage.sufficient_idle_cpu, "VGPU")
NO_MEMORY = Drop(Stage.sufficient_idle_memory, "MEMORY_MB")

ROOTS = Providers(
    [
        provider("a", traits=["SSD", "AVX"], aggregates="xy", VCPU=4),
        provider("b", traits=["SSD"], aggregates="y", VCPU=4),
        provider("c", traits=[DISABLED_TRAIT], aggregates="z", VCPU=4),
    ]
)


def drop(query, *providers, **options):
    return PlacementQuery(query).drop(Room(Providers(providers)), "a", **options)


def barred(check):
    return Drop(Stage.is_hypervisor, check)


class TestPlainCandidates(testtools.TestCase):
    def test_each_constraint_leaves_out_its_nodes_and_says_so(self):
        for constraint, nodes, check in (
            ("limit=1&group_policy=none", "abc", None),
            ("required=SSD,AVX", "a", "trait"),
            ("required=SSD,!AVX", "b", "trait"),
            ("required=!AVX&required=SSD", "b", "trait"),
            ("root_required=!AVX", "bc", "trait"),
            (f"root_required=!{DISABLED_TRAIT}", "ab", "disabled"),
            ("member_of=in:x,z", "ac", "aggregate"),
            ("member_of=in:x,z&member_of=y", "a", "aggregate"),
            ("member_of=!in:x,z", "b", "aggregate"),
            ("in_tree=b", "b", "requested_destination"),
        ):
            demand = PlacementQuery(f"{constraint}&resources=VCPU:4")
            found = demand.plain_candidates(ROOTS, [*"abc", "gone"])
            self.assertEqual(list(nodes), list(found), constraint)
            for node in "abc":
                expected = None if node in nodes else barred(check)
                self.assertEqual(expected, demand.drop(Room(ROOTS), node), constraint)

    def test_a_choice_of_traits_is_left_to_placement_and_blamed_on_no_node(self):
        query = PlacementQuery("required=in:SSD,AVX&resources=VCPU:4")
        self.assertIsNone(query.plain_candidates(ROOTS, "abc"))
        self.assertIsNone(query.drop(Room(ROOTS), "b"))

    def test_placement_counts_what_is_used_and_allowed_but_not_what_is_held(self):
        inventories = inventory(8, 4, held=4), inventory(8, 5), inventory(8, max_unit=3)
        providers = Providers(
            provider(n, VCPU=one) for n, one in enumerate(inventories)
        )
        found = PlacementQuery("resources=VCPU:4").plain_candidates(providers, range(3))
        self.assertEqual({0: [Candidate({0: {"VCPU": 4}}, {"": [0]})]}, dict(found))
        self.assertEqual([True, False], [node in found for node in (0, 1)])
        self.assertEqual((1, None), (len(found), found.get(1)))

    def test_a_flavor_that_asks_for_nothing_has_no_candidate(self):
        self.assertEqual(
            {}, dict(PlacementQuery("limit=9").plain_candidates(ROOTS, "abc"))
        )

    def test_placement_must_be_asked_whenever_there_is_anything_to_combine(self):
        providers = Providers([provider("a", VCPU=4), storage("pool", 9)])
        for query, plain in {
            "resources=VCPU:1": True,
            "resources=VCPU:1,DISK_GB:1": False,
            "resources=VCPU:1&resources1=VCPU:1": False,
            "resources=VCPU:1&same_subtree=1,2": False,
        }.items():
            found = PlacementQuery(query).plain_candidates(providers, "a")
            self.assertEqual(plain, found is not None, query)


class TestDrop(testtools.TestCase):
    def test_the_earliest_stage_is_the_one_reported(self):
        query = "resources=MEMORY_MB:8,VCPU:4"
        for cpus, memory, expected in (
            (4, 8, None),
            (4, 7, NO_MEMORY),
            (4, inventory(8, held=1), NO_MEMORY),
            (4, inventory(99, max_unit=7), NO_MEMORY),
            (3, 7, NO_CPU),
            (inventory(9, max_unit=3), 7, Drop(Stage.cpu_max_per_instance, "VCPU")),
        ):
            node = provider("a", VCPU=cpus, MEMORY_MB=memory)
            self.assertEqual(expected, drop(query, node))

    def test_a_node_with_none_of_a_class_is_short_of_it(self):
        self.assertEqual(NO_CPU, drop("resources=VCPU:1", provider("a", PCPU=4)))
        self.assertEqual(NO_GPU, drop("resources1=VGPU:1", provider("a", VCPU=4)))

    def test_an_empty_node_has_its_whole_capacity(self):
        node = provider("a", VCPU=inventory(4, used=2, held=2))
        self.assertIsNone(drop("resources=VCPU:4", node, empty=True))
        self.assertEqual(NO_CPU, drop("resources=VCPU:5", node, empty=True))

    def test_a_trait_may_come_from_another_provider_that_has_something_to_give(self):
        node = provider("a", traits=["AVX"], aggregates="x", VCPU=4)
        pool = storage("pool", 9, traits=["SSD", "SLOW"])
        traits = "required=SSD,AVX,!SLOW"
        self.assertIsNone(drop(f"resources=VCPU:1,DISK_GB:1&{traits}", node, pool))
        self.assertEqual(
            barred("trait"), drop(f"resources=VCPU:1&{traits}", node, pool)
        )

    def test_a_numbered_group_needs_one_provider_with_its_traits_and_room(self):
        node = [
            provider("a", VCPU=4),
            provider("a-1", "a", traits=["FAST"], aggregates="x", VGPU=1),
            provider("a-2", "a", VGPU=2),
            provider("a-3", "a", VGPU=inventory(1, used=3)),
        ]
        for query, expected in {
            "resources1=VGPU:1&required1=FAST&member_of1=x": None,
            "resources1=VGPU:2&required1=FAST": NO_GPU,
            "resources1=VGPU:1&required1=FASTER": barred("trait"),
            "resources1=VGPU:3": NO_GPU,
            "resources1=VGPU:2&resources2=VGPU:1": None,
            "resources1=VGPU:2&resources=VGPU:2": NO_GPU,
        }.items():
            self.assertEqual(expected, drop(query, *node), query)
