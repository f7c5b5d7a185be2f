"""The search for a way to block a server, against trying every landing."""

import collections
import itertools

import fixtures
import testtools

from placeable_plugin.core.walk.hardware import blocking, departures
from placeable_plugin.core.walk.hardware.machine import (
    NOTHING,
    Condition,
    Landing,
    taking,
)
from tests.unit.core.plain import seeded


def anywhere(cells, **size):
    """What a server of one cell takes, on each cell."""
    return frozenset(
        taking((f"{cell} {name}", n) for name, n in size.items())
        for cell in range(cells)
    )


def ways(takings):
    return frozenset(
        frozenset(Condition(frozenset({(supply, 1)}), n) for supply, n in one)
        for one in takings
    )


def counted(*rivals):
    landings = (frozenset(Landing(one, one) for one in rival) for rival in rivals)
    return frozenset(collections.Counter(landings).items())


def risk(free, target, *rivals, caps=NOTHING):
    return blocking.risk.__wrapped__(free, ways(target), counted(*rivals), caps)


class TestBlocking(testtools.TestCase):
    def test_it_agrees_with_trying_every_landing(self):
        answers = collections.Counter()
        for seed, dice in seeded(400):
            cells = dice.choice([2, 3])
            free = {
                f"{c} {n}": dice.randint(2, 9) for c in range(cells) for n in ("a", "b")
            }
            kinds = [
                anywhere(cells, a=dice.randint(1, 4), b=dice.randint(0, 4))
                for _ in "xyz"
            ]
            target, *rivals = dice.choices(kinds, k=dice.randint(1, 6))
            caps = {s: free[s] for s in dice.sample(sorted(free), dice.choice([0, 3]))}
            landed = itertools.product(*({NOTHING, *rival} for rival in rivals))
            blocked = any(
                not any(
                    all(used.get(s, 0) + n <= free[s] for s, n in way) for way in target
                )
                for used in (dict(taking(*some)) for some in landed)
                if all(used.get(s, 0) <= most for s, most in caps.items())
            )
            found = risk(
                frozenset(free.items()), target, *rivals, caps=frozenset(caps.items())
            )
            self.assertEqual(blocked, bool(found and found.proven), seed)
            self.assertEqual(blocked, bool(found), seed)
            answers[blocked] += 1
        self.assertLess(100, min(answers.values()))

    def test_a_large_node_can_be_filled_to_the_last_cpu_with_like_holds(self):
        four = anywhere(8, cpus=4, memory=3)
        free = taking(*anywhere(8, cpus=32, memory=100))
        self.assertIsNone(risk(free, four, *[four] * 63))
        self.assertTrue(risk(free, four, *[four] * 64).proven)

    def test_a_search_that_runs_out_of_steps_leaves_the_risk_standing(self):
        self.useFixture(fixtures.MockPatchObject(blocking, "STEPS", 1))
        four = anywhere(2, cpus=4)
        found = risk(taking(*anywhere(2, cpus=8)), four, *[four] * 4)
        self.assertEqual(({"0 cpus", "1 cpus"}, False), found)


class TestDepartures(testtools.TestCase):
    """A server needs one of the two GPUs of cell 0. Two rivals want one each."""

    def risk(self, free_cpus, *residents, landed=NOTHING):
        rival = frozenset({taking([("0 cpus", 4), ("0 gpus", 1)])})
        return departures.risk(
            taking([("0 cpus", free_cpus), ("0 gpus", 2)]),
            collections.Counter(residents),
            ways([taking([("0 gpus", 1)])]),
            counted(rival, rival),
            landed,
        )

    def test_rivals_that_cannot_all_fit_are_no_risk(self):
        self.assertIsNone(self.risk(7))
        self.assertIsNone(self.risk(5, taking([("0 cpus", 2)])))

    def test_they_are_a_risk_if_a_resident_could_make_room_by_leaving(self):
        self.assertTrue(self.risk(5, taking([("0 cpus", 3)])).proven)

    def test_rivals_that_were_forced_in_count_although_they_do_not_fit(self):
        self.assertTrue(self.risk(7, landed=taking([("0 cpus", 8)])).proven)
