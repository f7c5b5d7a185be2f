import collections
import dataclasses

import testtools

from placeable_plugin.core.model import change
from placeable_plugin.core.model.hardware import GuestCell, Needs
from placeable_plugin.core.model.shape import Image
from tests.unit.core.plain import DISPLACED, hold, seeded, shape


def holds(*fields):
    """Oldest first, with the ids 0, 1 and so on."""
    return [hold(i, serial=i, **one) for i, one in enumerate(fields)]


def kept(plan):
    return {one.id: entry for one, entry in plan.keep}


class TestPlan(testtools.TestCase):
    def test_shrinking_drops_displaced_then_available_then_consumed_newest_first(self):
        states = {"displaced": DISPLACED}, {}, {"server_id": "s"}
        has, dropped = holds(*states, *states), []
        for count in range(5, 0, -1):
            plan = change.plan([shape(count=6)], has[::-1], [shape(count=count)])
            dropped += [one.id for one in plan.drop if one.id not in dropped]
        self.assertEqual([3, 0, 4, 1, 5], dropped)

    def test_reordered_entries_keep_their_own_holds(self):
        has = holds({"entry": 0}, {"entry": 1}, {"entry": 1, "node": "b"})
        for old in (
            [shape(1), shape(2, count=2)],
            [shape(), shape(count=2)],
            [shape(), shape(count=2, spread=True)],
        ):
            plan = change.plan(old, has, old[::-1])
            self.assertEqual({0: 1, 1: 0, 2: 0}, kept(plan))

    def test_equal_entries_do_not_swap_holds(self):
        shapes, has = [shape(), shape()], holds({"entry": 1}, {"entry": 0})
        self.assertEqual({0: 1, 1: 0}, kept(change.plan(shapes, has, shapes)))

    def test_spread_holds_stay_spread_while_the_counts_change(self):
        has = holds({"entry": 0}, {"entry": 1})
        old, new = [shape(), shape(spread=True)], [shape(spread=True), shape(count=2)]
        self.assertEqual({0: 1, 1: 0}, kept(change.plan(old, has, new)))

    def test_a_shape_that_becomes_spread_keeps_one_hold_on_each_node(self):
        has = holds({}, {}, {"node": "b"}, {"displaced": DISPLACED})
        plan = change.plan([shape(count=4)], has, [shape(count=4, spread=True)])
        self.assertEqual(({0: 0, 2: 0, 3: 0}, [1]), (kept(plan), plan.wanted))

    def test_an_adopted_server_replaces_an_available_hold(self):
        new = [shape(9), shape(count=2, servers=("s",))]
        plan = change.plan([shape(count=2)], holds({}, {}), new)
        self.assertEqual(({0: 1}, [(1, "s")]), (kept(plan), plan.adopt))
        self.assertEqual([1, 0], plan.wanted)

    def test_a_listed_server_keeps_its_hold_before_any_other_on_its_node(self):
        has = holds({"server_id": "old"}, {"server_id": "s"})
        new = [shape(count=2, spread=True, servers=("s",))]
        plan = change.plan([shape(count=2)], has, new)
        self.assertEqual(({1: 0}, [], [1]), (kept(plan), plan.adopt, plan.wanted))

    def test_a_server_listed_under_another_shape_is_adopted_afresh(self):
        has = holds({"server_id": "s"})
        plan = change.plan([shape()], has, [shape(), shape(9, servers=("s",))])
        self.assertEqual((has, [(1, "s")]), (plan.drop, plan.adopt))

    def test_every_member_is_accounted_for_and_no_matching_hold_is_wasted(self):
        for seed, dice in seeded(100):
            old, new = (
                [shape(dice.randint(1, 3), count=dice.randint(1, 3)) for _ in "abc"]
                for _ in "ab"
            )
            entries = [i for i, one in enumerate(old) for _ in range(one.count)]
            plan = change.plan(old, holds(*({"entry": i} for i in entries)), new)

            staying = collections.Counter(kept(plan).values())
            counts = [staying[i] + more for i, more in enumerate(plan.wanted)]
            self.assertEqual([one.count for one in new], counts, seed)
            self.assertEqual(len(entries), len(plan.keep) + len(plan.drop), seed)
            for one, entry in plan.keep:
                self.assertEqual(old[one.entry].size, new[entry].size, seed)
            needed = [new[i].size for i, more in enumerate(plan.wanted) if more]
            for one in plan.drop:
                self.assertNotIn(old[one.entry].size, needed, seed)

    def test_a_shape_written_as_before_keeps_its_holds_when_its_names_change(self):
        declared, has = {"flavor": "m1", "image": "ubuntu"}, holds({})
        old = shape(flavor="1", image=Image("a", {}), declared=declared, needs=Needs())
        new = dataclasses.replace(old, image=Image("b", {}), flavor=shape().flavor)
        self.assertEqual({0: 0}, kept(change.plan([old], has, [new])))
        for other in (
            {"size": shape(cpus=4).size},
            {"declared": {"flavor": "m1", "image": "debian"}},
            {"needs": Needs((GuestCell(0, 2, 4096),))},
        ):
            changed = dataclasses.replace(new, **other)
            self.assertEqual({}, kept(change.plan([old], has, [changed])), other)
