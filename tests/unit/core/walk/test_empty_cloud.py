"""A set that its nodes could not take even when empty is never transient."""

import itertools

import testtools

from placeable_plugin.core.walk import empty_cloud, placing
from placeable_plugin.core.walk.prepared import Group
from tests.unit.core import plain
from tests.unit.core.cloud import CAP, ZONE, Cloud, Verdict, node, sized
from tests.unit.core.plain import inventory


def full(name, memory, **more):
    return node(name, inventory(memory, used=memory), **more)


def refusal(cloud, *wanted, kept=None):
    asks, members = cloud.pose(wanted)
    refused = placing.greedy(cloud.walk(), asks, members).refusal
    kinds = [(ask, ask.shape.count) for ask in asks]
    return empty_cloud.correct(refused, cloud.walk(), kinds, kept)


class TestTooLarge(testtools.TestCase):
    def assert_at_most(self, most, cloud, wanted):
        """:param wanted: gives the set of so many members"""
        fits, too_many = (refusal(cloud, wanted(n)) for n in (most, most + 1))
        self.assertEqual((True, False), (fits.transient, fits.too_large))
        self.assertEqual((False, True), (too_many.transient, too_many.too_large))
        self.assertEqual(fits.stage, too_many.stage)

    def test_room_counts_node_by_node_and_not_in_sum(self):
        cloud = Cloud(full("a", 15), full("b", 15))
        self.assert_at_most(2, cloud, lambda n: sized(10, n))

    def test_nodes_that_a_filter_bars_do_not_count(self):
        cloud = Cloud(full("a", 20), full("b", 99), verdicts=[Verdict("b", ZONE)])
        self.assert_at_most(2, cloud, lambda n: sized(10, n))

    def test_spread_members_need_a_node_each(self):
        cloud = Cloud(full("a", 99), full("b", 99))
        self.assert_at_most(2, cloud, lambda n: sized(1, n, spread=True))

    def test_server_groups_bind_but_their_present_members_may_go(self):
        cloud = Cloud(full("a", 30), full("b", 30), members={"g": {"A": 1}})
        for most, together in ((2, False), (3, True)):
            group = Group("g", together, 1)
            self.assert_at_most(
                most, cloud, lambda n, g=group: cloud.ask(sized(10, n), group=g)
            )

    def test_a_cap_on_servers_counts(self):
        cloud = Cloud(full("a", 99), verdicts=[Verdict("a", CAP, after=3)])
        self.assert_at_most(3, cloud, lambda n: sized(1, n))

    def test_shared_storage_counts_once_however_many_nodes_share_it(self):
        nodes = [full(name, 99, aggregates="x") for name in "abcdefgh"]
        cloud = Cloud(*nodes, plain.storage("pool", 25))
        self.assert_at_most(
            2, cloud, lambda n: cloud.ask(sized(1, n, disk=10), candidates={})
        )

    def test_bare_metal_that_is_reserved_for_now_will_come_back(self):
        in_use = inventory(0, used=1, returning=1)
        cloud = Cloud(*(plain.provider(name, CUSTOM_METAL=in_use) for name in "ab"))
        self.assert_at_most(
            2, cloud, lambda n: plain.shape(0, 0, 0, size={"CUSTOM_METAL": 1}, count=n)
        )

    def test_a_later_shape_that_no_node_could_take_settles_it(self):
        cloud = Cloud(full("a", 99))
        self.assertTrue(refusal(cloud, sized(10), sized(1, cpus=100)).too_large)

    def test_a_growing_claim_keeps_its_holds_on_those_nodes(self):
        cloud = Cloud(full("a", 20))
        self.assertTrue(refusal(cloud, sized(10), kept={0: ["a", "a"]}).too_large)
        self.assertTrue(refusal(cloud, sized(10), kept={0: ["a", "gone"]}).transient)

    def test_a_large_cloud_is_not_read_to_its_end(self):
        cloud = Cloud(*(full(f"n{number}", 40) for number in range(500)))
        self.assertTrue(refusal(cloud, sized(10, 8)).transient)
        self.assertEqual(2, len(cloud.last.calls["when_empty"]))

    def test_it_agrees_with_trying_every_assignment(self):
        too_large = 0
        for seed, dice in plain.seeded(300):
            room = [(dice.randint(4, 12), dice.randint(2, 6)) for _ in range(3)]
            sizes = [(dice.randint(1, 8), dice.randint(1, 4)) for _ in range(5)]
            cloud = Cloud(
                *(
                    full(n, mb, cpus=cpus)
                    for n, (mb, cpus) in zip("abc", room, strict=True)
                )
            )
            possible = any(
                all(
                    sum(
                        size[d]
                        for size, on in zip(sizes, homes, strict=True)
                        if on == n
                    )
                    <= room[n][d]
                    for n in range(3)
                    for d in range(2)
                )
                for homes in itertools.product(range(3), repeat=len(sizes))
            )
            found = refusal(cloud, *(sized(mb, cpus=cpus) for mb, cpus in sizes))
            self.assertEqual(possible, found.transient, seed)
            too_large += found.too_large
        self.assertGreater(too_large, 50)
