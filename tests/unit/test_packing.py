import itertools
import random
from collections import Counter

import hypothesis
import testtools
from hypothesis import strategies as st

from placeable_plugin.core.packing import (
    Apart,
    Kind,
    Limit,
    Option,
    Problem,
    Result,
    Together,
    search,
)

IMPOSSIBLE = Result(None, proven=True)
UNKNOWN = Result(None, proven=False)

seeded = hypothesis.settings(
    max_examples=300, derandomize=True, database=None, deadline=None
)


def obeys(problem, assignment):
    """The rules, restated with no regard to how the search keeps them."""
    used = Counter()
    for kind, options in zip(problem.kinds, assignment, strict=True):
        if len(options) != kind.count or any(o not in kind.options for o in options):
            return False
        for option in options:
            used.update(option.amounts)

    def places(kinds, per):
        return Counter(getattr(o, per) for index in kinds for o in assignment[index])

    return (
        all(n <= problem.room.get(key, 0) for key, n in used.items() if n)
        and all(
            n <= limit.most.get(place, limit.default)
            for limit in problem.limits
            for place, n in places(limit.kinds, limit.per).items()
        )
        and all(len(places(rule.kinds, "host")) <= 1 for rule in problem.together)
        and not any(
            places([rule.first], "node") & places([rule.second], "node")
            for rule in problem.apart
        )
    )


def possible(problem):
    choices = [
        itertools.combinations_with_replacement(kind.options, kind.count)
        for kind in problem.kinds
    ]
    return any(obeys(problem, each) for each in itertools.product(*choices))


def cloud(rooms, *shapes, **rules):
    """One node for each room, and a kind for each (count, size)."""

    def on(node, size):
        return {(node, name): amount for name, amount in enumerate(size)}

    kinds = [
        Kind(count, [Option(n, n, on(n, size)) for n in range(len(rooms))])
        for count, size in shapes
    ]
    room = {k: v for n, size in enumerate(rooms) for k, v in on(n, size).items()}
    return Problem(kinds, room, **rules)


def small_problem(rng):
    """Tight, with look-alike nodes, child providers, shared disk and every rule."""
    hosts = {f"n{n}": f"h{rng.randint(0, n)}" for n in range(rng.randint(2, 4))}
    sizes = [[rng.randint(3, 9), rng.randint(3, 9), rng.randint(0, 2)] for _ in "ab"]
    room = {("pool0", "disk"): rng.randint(-1, 9), ("pool1", "disk"): rng.randint(2, 9)}
    pools = {node: rng.choice(["pool0", "pool1", "pool1"]) for node in hosts}
    for node in hosts:
        room[node, "cpu"], room[node, "ram"], gpus = rng.choice(sizes)
        room[node + "a", "gpu"], room[node + "b", "gpu"] = gpus, 1

    kinds = []
    for count in rng.choice([(2, 2, 1), (1, 1, 1, 1), (3, 2), (1, 0, 3), (2, 1, 1)]):
        cpu, ram, disk = rng.randint(0, 4), rng.randint(1, 4), rng.choice([0, 0, 1, 2])
        children = rng.choice(["", "", "", "ab"])
        options = []
        for node, host in hosts.items():
            own = {(node, "cpu"): cpu, (node, "ram"): ram, (pools[node], "disk"): disk}
            if rng.random() < 0.1:
                own[node, "ram"] -= 1
            ways = [{**own, (node + c, "gpu"): 1} for c in children] or [own]
            options += [Option(host, node, w) for w in ways if rng.random() < 0.9]
        rng.shuffle(options)
        kinds.append(Kind(count, options))

    def some():
        return frozenset(rng.sample(range(len(kinds)), rng.randint(1, 2)))

    def few():
        return range(rng.choice([0, 0, 0, 1, 1, 2]))

    exceptions = {"h0": rng.randint(0, 3), "n1": rng.randint(0, 3)}
    return Problem(
        kinds,
        room,
        limits=[
            Limit(some(), exceptions, rng.randint(1, 2), rng.choice(["host", "node"]))
            for _ in few()
        ],
        together=[Together(some()) for _ in few()],
        apart=[Apart(*rng.sample(range(len(kinds)), 2)) for _ in few()],
    )


problems = st.integers(0, 2**32).map(random.Random).map(small_problem)


class BruteForceTest(testtools.TestCase):
    @seeded
    @hypothesis.given(problems)
    def test_small_problems_are_decided_correctly(self, problem):
        result = search(problem)
        if possible(problem):
            self.assertTrue(obeys(problem, result.assignment))
        else:
            self.assertEqual(IMPOSSIBLE, result)

    @seeded
    @hypothesis.given(problems, st.integers(0, 5000))
    def test_too_few_steps_never_give_a_wrong_answer(self, problem, steps):
        result = search(problem, steps)
        if result.assignment is not None:
            self.assertTrue(obeys(problem, result.assignment))
        elif result.proven:
            self.assertFalse(possible(problem))
