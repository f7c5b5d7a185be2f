import testtools

from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.shape import members
from placeable_plugin.core.walk import placing
from placeable_plugin.core.walk.best_fit import Offer
from tests.unit.core.cloud import (
    BUSY,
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
from tests.unit.core.plain import hold, inventory, offer, provider

NO_MEMORY = Drop(Stage.sufficient_idle_memory, "MEMORY_MB")


def rule(name):
    return Drop(Stage.affinity_constraints, name)


def three(**table):
    return Cloud(node("a", 8), node("b", 8), node("c", 8), **table)


def choices(walk, ask):
    return [spot.hold.id if spot.hold else spot.node for spot in walk.choices(ask)]


class TestNewRoom(testtools.TestCase):
    def test_members_go_largest_first_and_each_sees_the_charges_before_it(self):
        cloud = three()
        outcome = cloud.greedy(small := sized(3), large := sized(6, count=2))
        self.assertEqual(["c", "a", "b"], nodes_of(outcome.spots))
        told = cloud.last.calls["charge"]
        self.assertEqual([(large, "a"), (large, "b"), (small, "c")], told)

    def test_held_room_and_the_filters_each_drop_a_node(self):
        cloud = Cloud(
            *(
                node("a", inventory(8, held=5)),
                node("b", 8),
                node("c", 8),
                node("d", 3),
            ),
            verdicts=[Verdict("b", ZONE)],
        )
        self.assertEqual(["c"], choices(cloud.walk(), cloud.ask(sized(4))))

    def test_a_node_is_filtered_once_for_a_member_and_not_again_once_dropped(self):
        cloud = three(verdicts=[Verdict("a", ZONE)])
        self.assertEqual(["b"] * 3, nodes_of(cloud.greedy(sized(1, count=3)).spots))
        self.assertEqual([*"abbb"], [node for node, _ in cloud.last.calls["sift"]])

    def test_a_node_that_dropped_one_shape_is_still_open_to_another(self):
        cloud = three(verdicts=[Verdict("a", ZONE, flavor="fussy")])
        fussy, easy = cloud.ask(sized(1, flavor="fussy")), cloud.ask(sized(1))
        walk = cloud.walk()
        self.assertEqual(["b", "c"], choices(walk, fussy))
        walk.charge(easy, next(walk.choices(easy)))
        self.assertEqual(["a", "b", "c"], choices(walk, easy))

    def test_a_nodes_next_candidate_serves_when_the_first_is_full(self):
        cloud = Cloud(
            *(node("a", 8), node("b", 8), node("c", 8)),
            *(provider(device, "b", VGPU=1) for device in ("one", "two")),
        )
        ways = [candidate(one={"VGPU": 1}), candidate(two={"VGPU": 1})]
        ask = cloud.ask(sized(1, count=2), candidates={"b": ways, "gone": ways})
        spots = cloud.greedy(ask).spots
        self.assertEqual(ways, [spot.candidate for spot in spots.values()])
        walk = cloud.walk()
        self.assertEqual(["b"], walk.roomy(ask))
        walk.room.charge({"one": {"VGPU": 1}, "two": {"VGPU": 1}})
        self.assertEqual([], walk.roomy(ask))

    def test_a_shape_that_is_ruled_out_has_no_choice(self):
        cloud = three()
        self.assertEqual([], choices(cloud.walk(), cloud.ask(sized(1), ruled_out=ZONE)))

    def test_a_released_hold_gives_its_room_to_the_booking(self):
        cloud = Cloud(node("a", inventory(8, held=8)))
        walk, given_up = cloud.booking(), hold(held={"a": {"MEMORY_MB": 8}})
        walk.release(given_up)
        self.assertEqual(["a"], choices(walk, cloud.ask(sized(8))))
        self.assertEqual([given_up], walk.hosts.calls["release"])


class TestAffinity(testtools.TestCase):
    def placed(self, *shapes, tagged=(), **options):
        return "".join(nodes_of(three(tagged=tagged).greedy(*shapes, **options).spots))

    def test_spread_parts_the_members_of_one_shape_only(self):
        shapes = sized(2, count=3, spread=True), sized(1, count=2, spread=True)
        self.assertEqual("abc" + "ab", self.placed(*shapes))

    def test_members_see_the_tags_of_running_servers_and_of_each_other(self):
        shapes = (
            sized(2, tags="x", require_with_tag="w"),
            sized(1, require_with_tag="x"),
        )
        self.assertEqual("bb", self.placed(*shapes, tagged=["bw"]))
        self.assertEqual(
            "abc", self.placed(sized(1, 3, tags="x", require_without_tag="x"))
        )

    def test_a_preference_outranks_the_weighers_and_never_refuses(self):
        shape = sized(8, count=3, prefer_with_tag="w", prefer_without_tag="x")
        self.assertEqual("cba", self.placed(shape, tagged=["cw", "ax"]))

    def test_a_booking_keeps_a_tag_away_from_a_member_that_may_be_created_later(self):
        shapes = (
            sized(2, require_without_tag="x"),
            sized(1, tags="x"),
            sized(1, tags="y"),
        )
        self.assertEqual("aaa", self.placed(*shapes))
        self.assertEqual("aba", self.placed(*shapes, booking=True))

    def test_an_available_hold_counts_as_the_server_that_will_take_it(self):
        cloud = three()
        walk, future = cloud.booking(), sized(1, tags="x")
        walk.expect(future, "b")
        self.assertEqual(
            ["b"], choices(walk, cloud.ask(sized(1, require_with_tag="x")))
        )
        self.assertEqual([(future, "b")], walk.hosts.calls["expect"])


class TestHolds(testtools.TestCase):
    def cloud(self, **table):
        held = inventory(8, held=8)
        return Cloud(node("a", 4), node("b", held), node("c", held), **table)

    def ask(self, cloud, shape, **fields):
        offers = [offer("1", "b", MEMORY_MB=4), offer("2", "c", MEMORY_MB=4)]
        offers.append(offer("3", "c", rank=1, MEMORY_MB=4))
        return cloud.ask(shape, offers=offers, **fields)

    def test_each_hold_is_taken_once_before_any_new_room(self):
        cloud = self.cloud()
        spots = cloud.greedy(self.ask(cloud, sized(4, count=4))).spots.values()
        self.assertEqual(["1", "2", "3", None], [s.hold and s.hold.id for s in spots])
        self.assertEqual(["b", "c", "c", "a"], [spot.node for spot in spots])

    def test_a_member_in_a_hold_leaves_the_free_room_beside_it(self):
        cloud = Cloud(node("a", inventory(8, held=4)))
        ask = cloud.ask(sized(4, count=2), offers=[offer("1", "a", MEMORY_MB=4)])
        self.assertIsNone(cloud.greedy(ask).refusal)

    def test_a_server_that_names_its_holds_takes_no_new_room(self):
        cloud = self.cloud()
        ask = self.ask(cloud, sized(4), holds_only=True)
        self.assertEqual(["1", "2", "3"], choices(cloud.walk(), ask))

    def test_a_hold_must_pass_every_filter_which_is_told_of_it(self):
        for verdict in Verdict("c", BUSY), unlisted("c"):
            cloud = self.cloud(verdicts=[verdict])
            ask = self.ask(cloud, sized(4))
            self.assertEqual(["1", "a"], choices(cloud.walk(), ask))
            self.assertIn(("b", ask.offers[0].hold), cloud.last.calls["sift"])

    def test_a_preference_chooses_only_among_equal_holds(self):
        cloud = self.cloud(tagged=["cw"])
        ask = self.ask(cloud, sized(4, prefer_with_tag="w"))
        self.assertEqual(["2", "1", "3", "a"], choices(cloud.walk(), ask))

    def test_the_candidate_on_the_holds_own_device_comes_first(self):
        one, two = (
            provider("one", "a", VGPU=1),
            provider("two", "a", VGPU=inventory(1, 0, 1)),
        )
        cloud = Cloud(node("a", 8), one, two)
        ways = [candidate(one={"VGPU": 1}), candidate(two={"VGPU": 1})]
        offers = [Offer((), hold(held=ways[1].amounts))]
        ask = cloud.ask(sized(1), candidates={"a": ways}, offers=offers)
        self.assertEqual(ways[::-1], [s.candidate for s in cloud.walk().choices(ask)])


class TestJudge(testtools.TestCase):
    def judge(self, shape, *drops, **fields):
        verdicts = [Verdict("a", drop) for drop in drops]
        cloud = Cloud(node("a", inventory(8, held=2)), verdicts=verdicts, tagged=["aw"])
        return cloud.walk().judge(cloud.ask(shape, **fields), "a")

    def test_a_node_is_dropped_at_the_first_stage_that_it_fails(self):
        shunning = sized(1, require_without_tag="w")
        for expected, shape, *drops in (
            (ZONE, sized(9), ZONE),
            (NO_MEMORY, sized(9), CAP),
            (NO_MEMORY, sized(7, require_without_tag="w")),
            (NUMA, shunning, NUMA),
            (rule("require_without_tag"), shunning, CAP),
            (rule("require_with_tag"), sized(1, require_with_tag="x")),
            (CAP, sized(1), CAP),
        ):
            self.assertEqual(expected, self.judge(shape, *drops))

    def test_placements_reason_comes_before_a_filters_and_stands_alone_if_unknown(self):
        found = self.judge(sized(1), ZONE, query="required=SSD")
        self.assertEqual(Drop(Stage.is_hypervisor, "trait"), found)
        found = self.judge(sized(1), candidates={})
        self.assertEqual(Drop(Stage.is_hypervisor, "placement"), found)

    def test_a_node_gets_as_far_as_its_best_candidate(self):
        ways = [candidate(a={"VGPU": 1}), candidate(a={"MEMORY_MB": 7})]
        self.assertEqual(NO_MEMORY, self.judge(sized(1), candidates={"a": ways}))

    def test_what_a_hold_covers_is_not_blamed(self):
        cloud = Cloud(node("a", inventory(8, held=8), cpus=inventory(1, held=1)))
        cpu_only = hold(held={"a": {"VCPU": 1}})
        found = cloud.walk().judge(cloud.ask(sized(1)), "a", cpu_only)
        self.assertEqual(NO_MEMORY, found)

    def test_our_own_rules_have_names(self):
        cloud = three()
        walk, ask = cloud.booking(), cloud.ask(sized(1, tags="x", spread=True))
        walk.chooser.keep_apart(ask, "a")
        walk.expect(sized(1, require_without_tag="x"), "b")
        self.assertEqual(
            [rule("spread"), rule("require_without_tag"), Drop(ZONE.stage, "node")],
            [walk.judge(ask, node) for node in ("a", "b", "gone")],
        )

    def test_a_whole_list_filter_sees_every_node_that_passes_by_itself(self):
        cloud = three(verdicts=[Verdict("a", ZONE), unlisted("b")])
        walk, seen = cloud.walk(), []
        walk.hosts.order = lambda ask, nodes, preference, passes: (
            seen.extend(filter(passes, nodes)) or seen
        )
        self.assertEqual({"c"}, walk.listed(cloud.ask(sized(1)), ["c"]))
        self.assertEqual(["b", "c"], seen)


class TestPlacing(testtools.TestCase):
    def test_members_are_numbered_in_request_order_and_a_change_lists_the_last(self):
        shapes = [sized(1, count=2), sized(2, count=3)]
        for wanted, expected in (
            (None, [(1, 2), (1, 3), (1, 4), (0, 0), (0, 1)]),
            ([0, 2], [(1, 3), (1, 4)]),
        ):
            self.assertEqual(expected, [m[:2] for m in members(shapes, wanted)])

    def test_detail_lists_ten_best_nodes_for_each_member_that_was_placed(self):
        cloud = Cloud(*(node(name, 8) for name in "abcdefghijkl"))
        best = {0: list("abcdefghij"), 1: list("bcdefghijk")}
        self.assertEqual(best, cloud.greedy(sized(8, count=2), detail=True).best)
        refused = cloud.greedy(sized(8, count=2), sized(1, cpus=100), detail=True)
        self.assertEqual((best, ["a", "b"]), (refused.best, nodes_of(refused.spots)))
        self.assertEqual({}, cloud.greedy(sized(8)).best)

    def test_a_booking_that_lost_a_race_scatters_among_the_best(self):
        cloud = Cloud(*(node(name, 99) for name in "abc"))
        outcome = cloud.greedy(sized(1, count=64), scatter=2)
        self.assertEqual({"a", "b"}, set(nodes_of(outcome.spots)))

    def test_fits_agrees_with_the_greedy_walk_whichever_shape_is_suspected(self):
        for fits, *shapes in (
            (True, sized(8, count=2), sized(4, count=2)),
            (False, sized(8, count=2), sized(4, count=3)),
            (False, sized(1), sized(1, cpus=100)),
            (True, sized(2, tags="x"), sized(1, require_with_tag="x")),
        ):
            cloud = three()
            asks, members = cloud.pose(shapes)
            for suspect in asks:
                self.assertIs(fits, placing.fits(cloud.walk(), asks, members, suspect))

    def test_fits_walks_nobody_if_the_suspect_cannot_go_anywhere_even_alone(self):
        cloud = three()
        asks, members = cloud.pose([sized(2, tags="x"), sized(1, require_with_tag="y")])
        self.assertFalse(placing.fits(cloud.walk(), asks, members, asks[1]))
        self.assertEqual([], cloud.last.calls["charge"])
