import testtools

from placeable_plugin.core.admission import quota, share
from placeable_plugin.core.admission.quota import Allowance, Cost
from placeable_plugin.core.model.claim import booked
from placeable_plugin.core.model.refusal import Refusal, Stage
from placeable_plugin.core.model.shape import members
from tests.unit.core.plain import DISPLACED, claim, hold, shape


def refusal(limits, *shapes, spent=None):
    return quota.refusal(limits, members(list(shapes)), spent)


class TestCost(testtools.TestCase):
    def test_legacy_quota_counts_the_flavor_and_unified_limits_the_classes(self):
        bare_metal = shape(8, 64, 0, size={"VCPU": 0, "MEMORY_MB": 0, "CUSTOM_X": 1})
        cost = {"instances": 1, "cores": 8, "ram": 64, "CUSTOM_X": 1}
        self.assertEqual(cost, quota.of_server(bare_metal))

    def test_an_available_hold_costs_a_server_and_a_consumed_one_what_is_left(self):
        rest = {"a": {"VCPU": 1, "MEMORY_MB": 3}}
        holds = [hold(), hold(server_id="s", held=rest), hold(displaced=DISPLACED)]
        claims = claim(shape(), drain_host="host"), claim(shape(2, 8, 0), holds=holds)
        cost = {"instances": 1, "cores": 3, "VCPU": 3, "ram": 11, "MEMORY_MB": 11}
        self.assertEqual(cost, quota.of_holds(booked(claims)))


class TestRefusal(testtools.TestCase):
    def test_a_set_may_use_all_of_the_quota(self):
        self.assertIsNone(refusal({"cores": Allowance(10, 4)}, shape(count=3)))

    def test_the_first_member_over_the_limit_is_refused_for_good(self):
        found = refusal({"cores": Allowance(10, 4)}, shape(3), shape(count=3))
        self.assertEqual(
            Refusal(Stage.pre_schedule, "cores", False, "quota", 1, 2), found
        )

    def test_what_is_already_held_counts(self):
        limits = {"instances": Allowance(3, 1)}
        self.assertIsNone(refusal(limits, shape(), spent=Cost(instances=1)))
        found = refusal(limits, shape(), spent=Cost(instances=2))
        self.assertEqual("instances", found.check)

    def test_a_limit_that_is_already_passed_bars_only_what_adds_to_it(self):
        limits = {"VGPU": Allowance(0, 2)}
        self.assertIsNone(refusal(limits, shape()))
        self.assertEqual("VGPU", refusal(limits, shape(size={"VGPU": 1})).check)

    def test_each_server_group_has_its_own_limit(self):
        limits = {quota.group_key("g"): Allowance(2, 0)}
        found = refusal(
            limits, shape(group="other", count=3), shape(group="g", count=3)
        )
        self.assertEqual(("server_group_members", 5), (found.check, found.member))


class TestHeldLimit(testtools.TestCase):
    def test_the_share_of_each_class_is_rounded_up(self):
        capacity = {"VCPU": 4000, "VGPU": 5}
        for held, over in (
            ({"VCPU": 1000, "VGPU": 2}, None),
            ({"VCPU": 1001}, "VCPU"),
            ({"VCPU": 1, "VGPU": 3}, "VGPU"),
            ({"CUSTOM_NONE": 1}, "CUSTOM_NONE"),
        ):
            self.assertEqual(over, share.exceeded(held, capacity, 25))
