import testtools

from placeable_plugin.core.model.refusal import (
    ROOM_STAGES,
    Drop,
    Dropped,
    Refusal,
    Stage,
)
from tests.unit.core.cloud import (
    BUSY,
    CAP,
    DEVICE,
    GROUP,
    NUMA,
    ZONE,
    Cloud,
    Verdict,
    node,
    sized,
    unlisted,
)
from tests.unit.core.plain import inventory, offer, seeded, storage

NO_MEMORY = Drop(Stage.sufficient_idle_memory, "MEMORY_MB")


def free(name, memory, **more):
    """A node of 16, with this much free."""
    return node(name, inventory(16, used=16 - memory), **more)


class ExplainTestCase(testtools.TestCase):
    def assert_refused(self, outcome, drop, transient, cause, **fields):
        self.assertEqual(Refusal(*drop, transient, cause, **fields), outcome.refusal)


class TestStage(ExplainTestCase):
    def test_a_cloud_with_no_node_and_a_shape_that_is_ruled_out_are_for_good(self):
        nothing = Drop(Stage.pre_schedule, "nodes")
        self.assert_refused(Cloud().greedy(sized(1)), nothing, False, "constraint")
        cloud = Cloud(node("a", 8))
        outcome = cloud.greedy(cloud.ask(sized(1), ruled_out=GROUP))
        self.assert_refused(outcome, GROUP, False, "constraint")

    def test_a_full_node_that_also_lacks_a_device_is_dropped_for_the_device(self):
        cloud = Cloud(free("a", 0), verdicts=[Verdict("a", DEVICE)])
        self.assert_refused(cloud.greedy(sized(1)), DEVICE, True, "saturation")

    def test_load_is_transient_and_a_constraint_is_not(self):
        for drop, *expected in (
            (ZONE, False, "constraint"),
            (GROUP, False, "constraint"),
            (CAP, True, "saturation"),
            (BUSY, True, "saturation"),
        ):
            cloud = Cloud(node("a", 8), verdicts=[Verdict("a", drop)])
            self.assert_refused(cloud.greedy(sized(1)), drop, *expected)

    def test_the_refused_member_is_named_in_request_order(self):
        outcome = Cloud(node("a", 8)).greedy(sized(1, count=2), sized(4, count=3))
        self.assert_refused(outcome, NO_MEMORY, True, "saturation", entry=1, member=4)

    def test_a_shape_that_no_eligible_node_could_ever_take_is_not_transient(self):
        small, large = node("a", 4), free("b", 0)
        for transient, *verdicts in (
            (True,),
            (True, Verdict("b", NUMA)),
            (False, Verdict("b", NUMA, for_good=True)),
            (False, Verdict("b", ZONE)),
        ):
            outcome = Cloud(small, large, verdicts=verdicts).greedy(sized(8))
            self.assert_refused(outcome, NO_MEMORY, transient, "saturation")

    def test_where_a_full_node_would_pass_affinity_waiting_helps(self):
        shape = sized(8, require_without_tag="w")
        affinity = Drop(Stage.affinity_constraints, "require_without_tag")
        for other, table, expected in (
            (free("b", 0), {}, NO_MEMORY),
            (free("b", 0), {"tagged": ["aw", "bw"]}, affinity),
            (free("b", 0), {"verdicts": [Verdict("b", GROUP)]}, affinity),
            (free("b", 0), {"verdicts": [Verdict("b", ZONE)]}, affinity),
            (node("b", 4), {}, affinity),
        ):
            cloud = Cloud(free("a", 8), other, **{"tagged": ["aw"]} | table)
            found = cloud.greedy(shape).refusal
            self.assertEqual(expected, (found.stage, found.check))
            self.assertEqual(expected == NO_MEMORY, found.transient)

    def test_a_busy_node_with_the_required_tag_gets_further_than_one_without(self):
        table = {"tagged": ["bw"], "verdicts": [Verdict("b", BUSY)]}
        cloud = Cloud(node("a", 8), node("b", 8), **table)
        outcome = cloud.greedy(sized(1, require_with_tag="w"))
        self.assert_refused(outcome, BUSY, True, "saturation")

    def test_a_node_that_only_a_whole_list_filter_drops_is_not_eligible(self):
        outcome = Cloud(node("a", 8), verdicts=[unlisted("a")]).greedy(sized(1))
        self.assert_refused(outcome, ZONE, False, "constraint")
        # This one does not own up when it is shown the node by itself.
        verdicts = [Verdict("a", BUSY, whole_list=True)]
        outcome = Cloud(node("a", 8), verdicts=verdicts).greedy(sized(1))
        self.assert_refused(outcome, (ZONE.stage, "filters"), False, "constraint")

    def test_the_short_cuts_agree_with_judging_every_node(self):
        for seed, dice in seeded(300):
            cloud = Cloud(
                *(
                    free(
                        name, dice.randint(0, 9), cpus=inventory(4, dice.randint(0, 4))
                    )
                    for name in "abcd"
                ),
                verdicts=[
                    Verdict(name, dice.choice([ZONE, ZONE, NUMA, CAP, BUSY]))
                    for name in dice.sample("abcd", 3)
                ],
            )
            ask = cloud.ask(sized(dice.choice([5, 8, 17]), cpus=2))
            if refusal := cloud.greedy(ask).refusal:
                drops = {name: cloud.walk().judge(ask, name) for name in "abcd"}
                self.assertEqual(max(drops.values()).stage, refusal.stage, seed)
                room = sum(
                    cloud.providers.inventory(name, "MEMORY_MB").room
                    for name, drop in drops.items()
                    if drop != ZONE
                )
                if refusal.cause == "fragmentation":
                    self.assertGreaterEqual(room, ask.shape.flavor.memory, seed)
                if refusal.stage in ROOM_STAGES:
                    self.assertEqual(
                        ask.shape.flavor.memory < 17, refusal.transient, seed
                    )

    def test_a_full_cloud_is_explained_by_filtering_one_node(self):
        cloud = Cloud(*(free(f"n{number}", 0) for number in range(50)))
        self.assert_refused(cloud.greedy(sized(8)), NO_MEMORY, True, "saturation")
        self.assertEqual({"n0"}, set(cloud.last.calls["drop"]))

    def test_an_admin_sees_how_many_nodes_each_stage_dropped(self):
        nodes = [free("a", 0), *(node(name, 8) for name in "bcde")]
        cloud = Cloud(*nodes, verdicts=[Verdict(name, ZONE) for name in "bcde"])
        self.assertEqual(
            [
                ("is_hypervisor", Dropped(4, ["B", "C", "D"])),
                ("sufficient_idle_memory", Dropped(1, ["A"])),
            ],
            list(cloud.greedy(sized(1), detail=True).refusal.dropped.items()),
        )


class TestCause(ExplainTestCase):
    def cause(self, *wanted, **table):
        cloud = Cloud(free("a", 5), free("b", 5), **table)
        return cloud.greedy(*wanted).refusal.cause

    def test_room_in_sum_but_on_no_one_node_is_fragmentation(self):
        rooms = zip("abc", (14722, 12759, 12428), strict=True)
        cloud = Cloud(*(node(name, inventory(32768, 32768 - n)) for name, n in rooms))
        self.assert_refused(
            cloud.greedy(sized(16384)), NO_MEMORY, True, "fragmentation"
        )

    def test_the_sum_is_of_eligible_nodes_and_must_cover_all_members_left(self):
        self.assertEqual("fragmentation", self.cause(sized(10)))
        self.assertEqual("saturation", self.cause(sized(11)))
        self.assertEqual(
            "saturation", self.cause(sized(6), verdicts=[Verdict("b", ZONE)])
        )
        self.assertEqual("saturation", self.cause(sized(6, count=2)))
        self.assertEqual("saturation", self.cause(sized(6), sized(5)))

    def test_members_that_need_other_nodes_or_other_classes_are_left_out(self):
        for other in (
            sized(5, zone="z"),
            sized(5, specs={"fence": "x"}),
            sized(1, size={"VGPU": 1}),
        ):
            self.assertEqual("fragmentation", self.cause(sized(6), other))

    def test_members_with_holds_of_their_own_are_left_out(self):
        cloud = Cloud(free("a", 5), free("b", 5))
        offers = [offer("1", "gone")]
        held = cloud.ask(sized(5), offers=offers)
        self.assertEqual("fragmentation", cloud.greedy(sized(6), held).refusal.cause)
        useless = cloud.ask(sized(6, count=2), offers=offers)
        self.assertEqual("saturation", cloud.greedy(useless).refusal.cause)

    def test_shared_storage_counts_once_and_an_overbooked_node_as_full(self):
        nodes = [free(name, 5, aggregates="x") for name in "ab"]
        cloud = Cloud(node("c", inventory(4, 4, 3)), *nodes, storage("pool", 9))
        for memory, disk, cause in (
            (10, 9, "fragmentation"),
            (10, 10, "saturation"),
            (11, 9, "saturation"),
        ):
            ask = cloud.ask(sized(memory, disk=disk), candidates={})
            self.assertEqual(cause, cloud.greedy(ask).refusal.cause)


class TestHolds(ExplainTestCase):
    def greedy(self, offers, *verdicts, holds_only=True, **options):
        nodes = node("a", inventory(8, held=8)), free("b", 0)
        cloud = Cloud(*nodes, verdicts=verdicts)
        ask = cloud.ask(sized(8), offers=offers, holds_only=holds_only)
        return cloud.greedy(ask, **options)

    def test_a_named_claim_with_no_hold_left_may_have_one_later(self):
        no_hold = Drop(Stage.sufficient_idle_cpu, "hold")
        self.assert_refused(self.greedy([]), no_hold, True, "saturation")

    def test_a_hold_is_judged_with_its_room_and_the_best_is_named(self):
        offers = [offer(id_, "a", MEMORY_MB=8) for id_ in "12"]
        for holds_only in True, False:
            outcome = self.greedy(offers, Verdict("a", BUSY), holds_only=holds_only)
            self.assert_refused(outcome, BUSY, True, "saturation", hold_id="1")

    def test_other_nodes_say_nothing_about_a_named_hold(self):
        offers = [offer("1", "a", MEMORY_MB=8)]
        refusal = self.greedy(offers, Verdict("a", ZONE), detail=True).refusal
        self.assertEqual({"is_hypervisor": Dropped(1, ["A"])}, refusal.dropped)
        self.assertEqual(ZONE.check, self.greedy(offers, unlisted("a")).refusal.check)

    def test_a_named_hold_on_a_node_that_has_gone_is_named_even_in_an_empty_cloud(self):
        cloud = Cloud()
        ask = cloud.ask(sized(8), offers=[offer("1", "gone")], holds_only=True)
        gone = Drop(Stage.is_hypervisor, "node")
        self.assert_refused(cloud.greedy(ask), gone, False, "constraint", hold_id="1")

    def test_no_filter_is_asked_about_a_holds_node_that_has_gone(self):
        cloud = Cloud(node("a", 8), verdicts=[Verdict("a", GROUP)])
        outcome = cloud.greedy(cloud.ask(sized(8), offers=[offer("1", "gone")]))
        self.assert_refused(outcome, GROUP, False, "constraint", hold_id="1")
