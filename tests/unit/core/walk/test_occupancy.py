"""What counts on a node while its compute has recorded only part of a claim."""

import types

import testtools

from placeable_plugin.core.model.hardware import (
    Arrival,
    Devices,
    HardwareHold,
    Needs,
    NodeHardware,
)
from placeable_plugin.core.model.providers import Providers
from placeable_plugin.core.walk.hardware.judge import Judge
from placeable_plugin.core.walk.hardware.machine import (
    NOTHING,
    Condition,
    Guest,
    Landing,
    Use,
    Want,
)
from placeable_plugin.core.walk.hardware.occupancy import Occupancy
from tests.unit.core.plain import provider

GPU = Needs(devices=(Devices("gpu", 1, [], None),))
ONE = frozenset({("devices", 1)})
WANT = Want(GPU, {})


def node(devices, uses, *arrivals):
    """One with a hold of one device, on which every server wants one."""
    ways = frozenset({frozenset({Condition(ONE, 1)})})
    guest = Guest(frozenset({Landing(ONE, ONE)}), frozenset({ways}))
    machine = types.SimpleNamespace(
        total=frozenset({("devices", devices)}),
        uses=uses,
        guests=lambda wants: [guest] * len(wants),
    )
    hold = HardwareHold("hold", "claim", 0, GPU, {})
    return Occupancy.of(machine, NodeHardware(7, [hold], list(arrivals)))


class TestOccupancy(testtools.TestCase):
    def test_a_server_counts_once_at_every_step_of_its_claim(self):
        arrival = Arrival("s", GPU, {})
        for use in (
            None,
            Use(NOTHING, devices_so_far=0),
            Use(ONE, devices_so_far=1),
            Use(ONE),
            Use(NOTHING, incoming=NOTHING, devices_so_far=0),
            Use(NOTHING, incoming=ONE, devices_so_far=1),
        ):
            uses = {"s": use} if use else {}
            self.assertTrue(node(2, uses, arrival).harm_of_server(WANT, None), use)
            self.assertIsNone(node(3, uses, arrival).harm_of_server(WANT, None), use)

    def test_a_resize_in_place_counts_both_sizes(self):
        arrival = Arrival("s", GPU, {}, in_place=True)
        for use in (Use(ONE, preparing=True), Use(ONE, incoming=ONE)):
            self.assertTrue(node(3, {"s": use}, arrival).harm_of_server(WANT, None))
            self.assertIsNone(node(4, {"s": use}, arrival).harm_of_server(WANT, None))

    def test_a_server_that_was_admitted_unread_names_the_snapshots_generation(self):
        readings = types.SimpleNamespace(generations={"a": 7}, of=lambda _: node(1, {}))
        judge = Judge(Providers([provider("a")]), readings)
        self.assertFalse(judge.may_follow(WANT, WANT, "a"))
        self.assertEqual(0, judge.generation("a", following=False))
