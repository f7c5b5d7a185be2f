"""A walk for creates stops where the guard would, at room promised to others."""

import testtools

from placeable_plugin.core.admission.floors import Floors
from placeable_plugin.core.model.refusal import Stage
from placeable_plugin.core.walk import placing
from tests.unit.core import plain
from tests.unit.core.cloud import Cloud, node, sized


def outcome(cloud, floors, *wanted):
    return placing.greedy(cloud.walk(floors=floors), *cloud.pose(wanted))


class TestFloorsInAWalk(testtools.TestCase):
    def test_the_first_member_past_the_spare_room_is_refused(self):
        floors = Floors({"memory": 100}, {"other": {"memory": 75}})
        refusal = outcome(Cloud(node("a", 100)), floors, sized(10, 3)).refusal
        self.assertEqual(
            (Stage.capacity_guard, "memory", True, 2),
            (refusal.stage, refusal.check, refusal.transient, refusal.member),
        )

    def test_a_project_may_use_its_own_floor(self):
        floors = Floors({"memory": 100}, {"project": {"memory": 100}})
        self.assertIsNone(outcome(Cloud(node("a", 100)), floors, sized(10, 3)).refusal)

    def test_a_member_in_a_hold_takes_no_promised_room(self):
        cloud = Cloud(
            node("a", plain.inventory(100, held=10), plain.inventory(9, held=1))
        )
        floors = Floors({"memory": 90}, {"other": {"memory": 90}})
        offers = [plain.offer("h", "a", MEMORY_MB=10, VCPU=1)]
        found = outcome(cloud, floors, cloud.ask(sized(10, 2), offers=offers))
        self.assertEqual((1, 1), (len(found.spots), found.refusal.member))
