"""Questions that went wrong for people who schedule capacity elsewhere."""

import itertools

from tests.functional import asking
from tests.functional.asking import node
from tests.functional.base import Node, Resident
from tests.functional.plugin import GB, shape


class TestDoesTheSetFit(asking.AskingTestCase):
    def test_memory_in_pieces_does_not_take_a_large_server(self):
        self.nodes(
            *(
                Node(
                    f"n{free}", 16, 32768, 100, residents=[Resident(1, 32768 - free, 1)]
                )
                for free in (14722, 12759, 12428)
            )
        )
        answer = self.ask(self.tenant_a, shape(4, 16))
        self.assertIn(
            "enough free memory in all, but not on one", answer.pop("message")
        )
        self.assertEqual(
            {
                "fits": False,
                "placed": 0,
                "held": 0,
                "shape": 0,
                "entry": 0,
                "stage": "sufficient_idle_memory",
                "check": "MEMORY_MB",
                "transient": True,
                "cause": "fragmentation",
                "holdable": False,
                "blocked_by_holds": False,
            },
            answer,
        )

    def test_a_set_that_the_scheduler_would_strand_is_held_for_every_order(self):
        self.nodes("7:14336:100", "10:20480:100")
        large, small = self.size(7, 14), self.size(5, 10)
        shapes = {"flavor": large}, {"flavor": small, "count": 2}
        answer = self.assert_refused(*shapes, holdable=True)
        self.assertIn("book the set as a claim", answer["message"])
        claim = self.book(self.tenant_a, *shapes)
        self.assert_fits(*shapes, held=3)
        for place in range(3):
            order = [small, small]
            order.insert(place, large)
            servers = [self.create(self.tenant_a, flavor) for flavor in order]
            self.assert_counts(claim, consumed=3)
            for server in servers if place < 2 else ():
                self.delete(self.tenant_a, server)

    def test_nothing_passes_on_the_sum_of_the_nodes(self):
        self.nodes(*(node(name, 8, 16, used=(5, 10)) for name in "abc"))
        self.assert_refused(shape(4, 8), cause="fragmentation", holdable=False)
        booking = self.post_claim(self.tenant_a, shape(4, 8))
        self.assert_error(booking, 507, cause="fragmentation")
        self.assert_fits(shape(3, 6, 3))
        flavor = self.size(3, 6)
        for _ in range(3):
            self.create(self.tenant_a, flavor)

    def test_a_root_on_a_volume_needs_no_disk_but_still_needs_its_trait(self):
        self.nodes("2x8:16384:10")
        self.add_traits("node-2", "CUSTOM_T")
        flavor = self.flavor(8, 16 * GB, 40, {"trait:CUSTOM_T": "required"})
        self.assert_most(1, {"flavor": flavor, "boot_from_volume": True})
        answer = self.assert_refused(
            {"flavor": flavor}, stage="sufficient_free_disk", transient=False
        )
        self.assert_create_fails_alike(answer, flavor)

    def test_an_admin_sees_which_stage_dropped_each_host(self):
        self.nodes("3x4:8192:100", node("inside", 4, 8, zone="z"))
        answer = self.detail(shape(4, 8, 2, availability_zone="z"))
        self.assert_fields(answer, fits=False, placed=1, cause="saturation")
        outside = ["node-1", "node-2", "node-3"]
        dropped = {
            "is_hypervisor": {"count": 3, "examples": outside},
            "sufficient_idle_cpu": {"count": 1, "examples": ["inside"]},
        }
        self.assertEqual(
            [
                {"node": "inside", "candidates": ["inside"]},
                {"node": None, "candidates": [], "dropped": dropped},
            ],
            answer["shapes"],
        )

    def test_the_same_question_gets_the_same_answer(self):
        self.nodes("4x4:8192:100")
        for count in (3, 9):
            answers = [self.detail(shape(2, 4, count)) for _ in range(10)]
            self.assertEqual(count == 3, answers[0]["fits"])
            for earlier, later in itertools.pairwise(answers):
                self.assertEqual(earlier, later)

    def test_an_anti_affinity_group_takes_one_member_a_host(self):
        self.nodes("3x8:16384:100")
        group = self.group("anti-affinity")
        member = shape(1, 2, server_group=group)
        self.assert_most(
            3,
            member,
            stage="affinity_constraints",
            check="ServerGroupAntiAffinityFilter",
            transient=False,
            cause="constraint",
            holdable=False,
        )
        self.create(self.tenant_a, self.size(1, 2), {"group": group})
        self.assert_most(2, member, stage="affinity_constraints", holdable=False)
        self.assert_fits(shape(1, 2, 4, server_group=self.group("soft-anti-affinity")))

    def test_two_nodes_of_one_host_are_two_for_room_and_one_for_a_group(self):
        self.nodes(node("a1", 4, 8, host="a"), node("a2", 4, 8, host="a"))
        member = shape(1, 2, server_group=self.group("anti-affinity"))
        self.assert_most(1, member, stage="affinity_constraints", holdable=False)
        self.assert_most(2, shape(1, 2, spread=True), check="spread")
        self.assert_counts(self.book(self.tenant_a, shape(4, 8, 2)), available=2)
        answer = self.ask(self.tenant_b, shape(1, 1))
        self.assert_fields(answer, fits=False, blocked_by_holds=True)
