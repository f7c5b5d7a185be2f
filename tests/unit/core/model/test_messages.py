import dataclasses
import itertools

import testtools

from placeable_plugin.core.admission import quota
from placeable_plugin.core.model import messages, refusal
from placeable_plugin.core.model.refusal import Dropped, Refusal, Stage
from tests.unit.core.plain import shape

FULL = Refusal(Stage.sufficient_idle_memory, "MEMORY_MB", True, "saturation", 1, 3)
AFFINITY = Refusal(Stage.affinity_constraints, "spread", False, "constraint")


def but(one=FULL, **changes):
    return dataclasses.replace(one, **changes)


class TestSentence(testtools.TestCase):
    def test_it_names_the_member_and_its_size_and_any_real_flavor(self):
        size = "2 vCPUs, 4096 MB, 10 GB"
        self.assertIn(f"Shape 3 (name: {size})", messages.sentence(FULL, shape()))
        self.assertIn(f"3 ({size})", messages.sentence(FULL, shape(flavor=None)))

    def test_it_gives_the_advice_that_would_help(self):
        for one, facts, advice in (
            (FULL, {}, "short of free memory; try again later"),
            (but(check="VGPU"), {}, "short of free VGPU"),
            (but(cause="fragmentation"), {}, "not on one node"),
            (but(transient=False), {}, "ask for a smaller shape"),
            (quota.over("cores"), {}, "quota of cores"),
            (AFFINITY, {}, "satisfies spread"),
            (FULL, {"holdable": True, "blocked_by_holds": True}, "book the set"),
            (FULL, {"holdable": None, "blocked_by_holds": True}, "end a claim"),
            (but(check="hold"), {"holdable": True}, "grow the claim"),
            (but(hold_id="h"), {"blocked_by_holds": True}, "short of free memory"),
        ):
            self.assertIn(advice, messages.sentence(one, shape(), **facts))

    def test_only_a_transient_refusal_says_to_try_again(self):
        waits = {Stage.capacity_guard, *refusal.LOAD_STAGES}
        for stage, transient in itertools.product(Stage, (True, False)):
            if stage in refusal.ROOM_STAGES or transient == (stage in waits):
                text = messages.sentence(but(stage=stage, transient=transient), shape())
                self.assertEqual(transient, "try again" in text, text)


class TestError(testtools.TestCase):
    def test_each_kind_of_refusal_has_its_status_and_reason(self):
        for one, *expected in (
            (FULL, 507, "does_not_fit"),
            (quota.over("cores"), 403, "over_quota"),
            (AFFINITY, 409, "affinity"),
            (but(AFFINITY, hold_id="h"), 409, "hold_affinity"),
        ):
            error = messages.error(one, "")
            self.assertEqual(expected, [error.code, error.reason])

    def test_the_body_has_the_refusal_but_none_of_its_hosts(self):
        one = but(hold_id="h", dropped={"is_hypervisor": Dropped(1, ["secret"])})
        expected = {
            "code": 507,
            "reason": "does_not_fit",
            "message": "No.",
            "stage": "sufficient_idle_memory",
            "check": "MEMORY_MB",
            "transient": True,
            "cause": "saturation",
            "shape": 3,
            "entry": 1,
            "hold_id": "h",
            "hold_retained": True,
        }
        self.assertEqual(expected, messages.error(one, "No.").to_dict())

    def test_the_ledgers_refusals_blame_the_first_member_unless_told(self):
        lost = but(stage=Stage.capacity_guard)
        self.assertEqual(lost, refusal.by_guard("MEMORY_MB", 1, 3))
        for one in refusal.by_guard("VCPU"), quota.over("cores"):
            self.assertEqual((0, 0), (one.entry, one.member))


class TestFault(testtools.TestCase):
    def test_a_fault_has_words_for_tools_to_match(self):
        words = "stage=sufficient_idle_memory transient=true cause=saturation"
        self.assertEqual(words, messages.fault(FULL))
        held = messages.fault(but(hold_id="h"))
        self.assertEqual(f"{words} hold=h retained=true", held)
