import collections
import itertools
from unittest import mock

import testtools

from placeable_plugin.core.walk import packing
from placeable_plugin.core.walk.prepared import Group
from tests.unit.core.cloud import (
    CAP,
    NUMA,
    ZONE,
    Cloud,
    Verdict,
    candidate,
    node,
    nodes_of,
    sized,
    unlisted,
)
from tests.unit.core.plain import inventory, provider, seeded

NODES = "a1", "a2", "b1"


def small_case(dice):
    """A tight cloud with every rule that the search poses, and a set for it."""
    verdicts = [
        Verdict(n, CAP, dice.randint(0, 2)) for n in NODES if dice.random() < 0.3
    ]
    verdicts.append(Verdict(dice.choice(NODES), ZONE, flavor="fussy"))
    cloud = Cloud(
        *(
            node(name, inventory(12, dice.randint(0, 3), dice.randint(0, 3)))
            for name in NODES
        ),
        verdicts=verdicts,
        tagged=[(dice.choice(NODES), dice.choice("xyz"))],
        members={"apart": {"A": dice.randint(0, 3)}},
    )
    groups = [None] * 4 + [Group("apart", False, 2), Group("together", True, 1)]
    asks = []
    for count in dice.choice([(1, 2), (2, 2), (1, 1, 2), (1, 1, 1)]):
        shape = sized(
            dice.randint(2, 6),
            count,
            flavor=dice.choice(["f", "f", "fussy"]),
            spread=dice.random() < 0.2,
            tags=dice.choice(["", "x", "y"]),
            require_without_tag=dice.choice(["", "", "", "x", "y"]),
        )
        asks.append(cloud.ask(shape, group=dice.choice(groups)))
    return cloud, asks


def obeys(cloud, asks, nodes):
    """Whether the members, in request order, may be on these nodes."""
    members = [ask for ask in asks for _ in range(ask.shape.count)]
    pairs, neighbours = list(zip(members, nodes, strict=True)), cloud.neighbours()
    for number, (ask, name) in enumerate(pairs):
        shape, host = ask.shape, cloud.names[name]
        others = [a for i, (a, n) in enumerate(pairs) if n == name and i != number]
        memory = sum(one.shape.flavor.memory for one in (ask, *others))
        shunned = shape.affinity.require_without_tag
        hosts = collections.Counter(
            cloud.names[n] for a, n in pairs if a.group == ask.group
        )
        if (
            memory > cloud.providers.inventory(name, "MEMORY_MB").room
            or (shape.spread and ask in others)
            or any(shunned & other.shape.tags for other in others)
            or neighbours.any_of("project", name, shunned)
            or any(
                v.node == name
                and v.flavor in (None, shape.flavor.id)
                and len(others) >= v.after
                for v in cloud.verdicts
            )
        ):
            return False
        if group := ask.group:
            there = hosts[host] + cloud.members.get(group.id, {}).get(host, 0)
            if len(hosts) > 1 if group.together else there > group.per_host:
                return False
    return True


class TestExact(testtools.TestCase):
    def assert_found(self, nodes, found):
        self.assertEqual(list(nodes), nodes_of(found))

    def test_small_sets_are_decided_as_trying_every_assignment_would(self):
        answers = collections.Counter()
        for seed, dice in seeded(200):
            cloud, asks = small_case(dice)
            if found := cloud.exact(*asks):
                self.assertTrue(obeys(cloud, asks, nodes_of(found)), seed)
            else:
                self.assertIs(False, found, seed)
                members = sum(ask.shape.count for ask in asks)
                for nodes in itertools.product(NODES, repeat=members):
                    self.assertFalse(obeys(cloud, asks, nodes), seed)
            answers[bool(found)] += 1
        self.assertGreater(min(answers[True], answers[False]), 40)

    def test_it_finds_what_the_greedy_walk_misses(self):
        cloud, shapes = Cloud(node("a", 12), node("b", 10)), (sized(6, 2), sized(8))
        self.assertIsNotNone(cloud.greedy(*shapes).refusal)
        self.assert_found("aab", cloud.exact(*shapes))

    def test_a_shape_that_is_ruled_out_or_lacks_room_is_refused_with_no_filter(self):
        cloud = Cloud(node("a", 8), node("b", 8))
        for wanted in (
            [cloud.ask(sized(1), ruled_out=ZONE)],
            [sized(1), sized(9)],
            [sized(8), sized(5), sized(4)],
            [sized(1, count=3, spread=True)],
        ):
            self.assertIs(False, cloud.exact(*wanted))
            self.assertEqual([], cloud.last.calls["sift"])

    def test_each_member_gets_the_candidate_that_the_packing_chose(self):
        devices = provider("two", "a", VGPU=2), provider("one", "a", VGPU=1)
        cloud = Cloud(node("a", 8), *devices)
        small = [candidate(two={"VGPU": 1}), candidate(one={"VGPU": 1})]
        large = [candidate(two={"VGPU": 2})]
        asks = [cloud.ask(sized(1), candidates={"a": ways}) for ways in (small, large)]
        spots = cloud.exact(*asks).values()
        self.assertEqual([small[1], large[0]], [spot.candidate for spot in spots])

    def test_a_member_joins_a_smaller_one_that_brings_the_tag_that_it_requires(self):
        cloud = Cloud(node("a", 4), node("b", 6), node("c", 6))
        found = cloud.exact(sized(4, require_with_tag="x"), sized(2, tags="x"))
        self.assert_found("bb", found)

    def test_a_tag_that_no_other_member_brings_must_be_there_already(self):
        shapes = sized(2, tags="x", require_with_tag="x"), sized(1, tags="y")
        self.assertIs(False, Cloud(node("a", 8)).exact(*shapes))
        cloud = Cloud(node("a", 1), node("b", 2), tagged=["bx"])
        self.assert_found("ba", cloud.exact(*shapes))

    def test_tags_keep_apart_only_the_servers_of_one_project(self):
        shapes = (
            sized(1, require_without_tag="x"),
            sized(1, tags="x", project_id="other"),
        )
        self.assert_found("aa", Cloud(node("a", 8)).exact(*shapes))

    def test_a_filter_that_rejects_one_shape_leaves_the_node_to_the_others(self):
        verdicts = [Verdict("a", NUMA, after=1, flavor="numa")]
        cloud = Cloud(node("a", 8), node("b", 2), verdicts=verdicts)
        found = cloud.exact(sized(2, count=2, flavor="numa"), sized(1, count=2))
        self.assert_found("ab" + "aa", found)

    def test_a_member_that_a_filter_moves_takes_its_tags_bringer_along(self):
        verdicts = [Verdict("a", NUMA, after=1, flavor="numa")]
        cloud = Cloud(node("a", 8), node("b", 8), verdicts=verdicts)
        shapes = sized(2, flavor="numa", require_with_tag="x"), sized(1, tags="x")
        self.assert_found("bb", cloud.exact(*shapes))

    def test_one_round_learns_from_every_node_that_rejects_a_member(self):
        names = [f"n{number}" for number in range(14)]
        verdicts = [Verdict(name, NUMA, after=1) for name in names]
        cloud = Cloud(*(node(n, 3) for n in names), node("z", 28), verdicts=verdicts)
        self.assert_found(names + ["z"] * 28, cloud.exact(sized(1, count=42)))

    def test_a_filter_that_may_have_passed_another_packing_leaves_it_unknown(self):
        verdicts = [Verdict("a", NUMA, after=1), Verdict("b", CAP, after=1)]
        cloud = Cloud(node("a", 8), node("b", 8), verdicts=verdicts)
        self.assertIsNone(cloud.exact(sized(1, count=3)))

    def test_it_gives_up_on_a_filter_that_keeps_rejecting_within_its_steps(self):
        names = [f"n{number}" for number in range(30)]
        verdicts = [Verdict(name, NUMA, after=1) for name in names]
        cloud = Cloud(*(node(name, 99) for name in names), verdicts=verdicts)
        with mock.patch.object(packing, "search", wraps=packing.search) as spy:
            self.assertIsNone(cloud.exact(sized(1, count=30)))
        allowed = sum(call.args[1] for call in spy.call_args_list[1:])
        self.assertLessEqual(allowed, 2 * packing.STEPS)

    def test_caps_on_servers_are_measured_on_all_nodes_at_once(self):
        names = [f"n{number}" for number in range(30)]
        verdicts = [Verdict(name, CAP, after=2) for name in names]
        cloud = Cloud(*(node(name, 99) for name in names), verdicts=verdicts)
        found = cloud.exact(sized(2, count=30), sized(1, count=30))
        self.assertEqual(sorted(names * 2), sorted(nodes_of(found)))
        self.assertIs(False, cloud.exact(sized(2, count=30), sized(1, count=31)))

    def test_a_whole_list_filter_proves_nothing_about_more_than_one_member(self):
        cloud = Cloud(node("a", 8), node("b", 4), verdicts=[unlisted("a")])
        self.assert_found("b", cloud.exact(sized(4)))
        self.assertIs(False, cloud.exact(sized(8)))
        self.assertIsNone(cloud.exact(sized(4, count=2)))

    def test_a_whole_list_filter_is_asked_again_as_members_are_placed(self):
        verdicts = [Verdict("a", ZONE, after=1, whole_list=True)]
        cloud = Cloud(node("a", 8), node("b", 1), verdicts=verdicts)
        self.assert_found("ab", cloud.exact(sized(1, count=2)))
