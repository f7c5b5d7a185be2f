import itertools
import random
from collections import Counter
from unittest import mock

import hypothesis
import testtools
from hypothesis import strategies as st

from placeable_plugin.core.walk import packing
from placeable_plugin.core.walk.packing import (
    Apart,
    Budget,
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


def planted(seed, nodes, slack):
    """Nodes of mixed sizes, each with little more room than three members need."""
    rng = random.Random(seed)
    trios = [
        [[rng.randint(10, 50) for _ in range(3)] for _ in range(3)]
        for _ in range(nodes)
    ]
    rooms = [
        [sum(sizes) + slack for sizes in zip(*trio, strict=True)] for trio in trios
    ]
    rng.shuffle(rooms)
    return cloud(rooms, *((1, size) for trio in trios for size in trio))


def nodes_of(result):
    return [sorted(option.node for option in kind) for kind in result.assignment]


problems = st.integers(0, 2**32).map(random.Random).map(small_problem)


class BruteForceTest(testtools.TestCase):
    @seeded
    @hypothesis.given(problems)
    def test_small_problems_are_decided_correctly(self, problem):
        result = search(problem)
        if possible(problem):
            self.assertTrue(obeys(problem, result.assignment))
            self.assertIs(True, result.proven)
        else:
            self.assertEqual(IMPOSSIBLE, result)

    @seeded
    @hypothesis.given(problems, st.integers(0, 8000), st.integers(1, 30))
    def test_too_few_steps_or_options_never_give_a_wrong_answer(
        self, problem, steps, options
    ):
        with mock.patch.object(packing, "_OPTIONS", options):
            result = search(problem, steps)
        if result.assignment is not None:
            self.assertTrue(obeys(problem, result.assignment))
        elif result.proven:
            self.assertFalse(possible(problem))

    def test_refilling_alone_keeps_every_rule(self):
        with mock.patch.object(packing, "_BACKTRACKING", 0):
            for seed in range(300):
                problem = small_problem(random.Random(seed))
                if possible(problem):
                    self.assertTrue(obeys(problem, search(problem).assignment), seed)


class FindingTest(testtools.TestCase):
    def test_nodes_with_12_and_10_take_8_6_6(self):
        result = search(cloud([[12], [10]], (1, [8]), (2, [6])))
        self.assertEqual([[1], [0, 0]], nodes_of(result))

    def test_an_empty_set_fits_an_empty_cloud(self):
        self.assertEqual(Result([[]], proven=True), search(cloud([], (0, [1]))))

    def test_earlier_options_are_preferred(self):
        result = search(cloud([[1], [8], [9], [9]], (3, [4])))
        self.assertEqual([[1, 1, 2]], nodes_of(result))

    def test_a_zero_amount_needs_no_room_on_an_overbooked_provider(self):
        self.assertEqual([[0]], nodes_of(search(cloud([[4, -3]], (1, [4, 0])))))

    def test_nodes_of_one_size_differ_if_other_kinds_can_use_only_one(self):
        on = [Option(n, n, {(n, "ram"): 1}) for n in range(3)]
        kinds = [Kind(1, [on[0], on[1]]), Kind(2, [on[0], on[2]])]
        result = search(Problem(kinds, {(n, "ram"): 1 for n in range(3)}))
        self.assertEqual([[1], [0, 2]], nodes_of(result))

    def test_options_on_one_node_differ_by_their_shared_storage(self):
        def on(node, pool):
            return Option(node, node, {(node, "ram"): 1, (pool, "disk"): 1})

        kinds = [Kind(1, [on(0, "a"), on(0, "b")]), Kind(2, [on(1, "a"), on(2, "b")])]
        room = {(n, "ram"): 1 for n in range(3)} | {("a", "disk"): 1, ("b", "disk"): 2}
        self.assertEqual([on(0, "b")], search(Problem(kinds, room)).assignment[0])

    def test_nodes_of_one_size_differ_by_the_storage_that_others_need_there(self):
        def on(node, ram, *pools):
            disks = {(pool, "disk"): 1 for pool in pools}
            return Option(node, node, {(node, "ram"): ram} | disks)

        kinds = [
            Kind(1, [on(0, 2), on(1, 2)]),
            Kind(1, [on(0, 1, "a"), on(1, 1, "b")]),
            Kind(1, [on(2, 1, "a")]),
            Kind(1, [on(3, 1, "b")]),
        ]
        room = {(n, "ram"): 2 for n in range(4)} | {("a", "disk"): 99, ("b", "disk"): 1}
        self.assertEqual([[1], [0], [2], [3]], nodes_of(search(Problem(kinds, room))))

    def test_members_that_are_kept_from_a_rival_may_fill_their_node(self):
        problem = cloud([[4], [1]], (2, [2]), (1, [1]), apart=[Apart(0, 1)])
        self.assertEqual([[0, 0], [1]], nodes_of(search(problem)))

    def test_a_node_is_tried_although_two_alike_have_failed_before_it(self):
        result = search(cloud([[10], [10], [8]], (1, [8]), (4, [5])), steps=10_000)
        self.assertEqual([[2], [0, 0, 1, 1]], nodes_of(result))

    def test_a_member_that_needs_nothing_fits(self):
        self.assertEqual([[0, 0]], nodes_of(search(cloud([[1]], (2, [0])))))

    def test_a_key_that_has_no_room_listed_has_none(self):
        problem = Problem([Kind(1, [Option(0, 0, {(0, "gpu"): 1})])], {})
        self.assertEqual(IMPOSSIBLE, search(problem))

    def test_only_so_many_options_are_read(self):
        problem = cloud([[1]] * 100, (1, [1]))
        problem.kinds[0].options.append("never reached")
        with mock.patch.object(packing, "_OPTIONS", 10):
            self.assertEqual([[0]], nodes_of(search(problem)))

    def test_a_group_that_the_steps_run_out_on_is_not_called_impossible(self):
        together = [Together(frozenset({0}))]
        problem = cloud([[20]], (20, [1]), together=together)
        for steps in range(0, 2000, 50):
            self.assertNotEqual(IMPOSSIBLE, search(problem, steps), steps)

    def test_a_tight_packing_is_found_and_is_the_same_every_time(self):
        problem = planted(seed=1, nodes=12, slack=6)
        result = search(problem)
        self.assertTrue(obeys(problem, result.assignment))
        self.assertEqual(result, search(problem))

    def test_a_thousand_members_that_first_fit_strands_are_placed(self):
        problem = cloud([[12], [10]] * 333, (333, [8]), (666, [6]))
        self.assertTrue(obeys(problem, search(problem).assignment))

    def test_running_out_of_steps_proves_nothing(self):
        self.assertEqual(
            UNKNOWN, search(planted(seed=1, nodes=12, slack=6), steps=1000)
        )

    def test_a_group_with_too_many_arrangements_is_not_called_impossible(self):
        devices = [Option("h", "n", {(n, "gpu"): 1}) for n in range(14)]
        problem = Problem(
            [Kind(7, devices), Kind(7, devices[:7])],
            {(n, "gpu"): 1 for n in range(14)},
            together=[Together(frozenset({0}))],
        )
        self.assertNotEqual(IMPOSSIBLE, search(problem, steps=3_000_000))

    def test_a_long_search_lets_green_threads_run(self):
        with mock.patch("time.sleep") as sleep:
            search(planted(seed=1, nodes=40, slack=0), steps=3_000_000)
        self.assertGreater(sleep.call_count, 5)


class ProvingTest(testtools.TestCase):
    """With no steps, only a bound can prove."""

    def assert_impossible(self, problem, steps=0):
        self.assertEqual(IMPOSSIBLE, search(problem, steps))

    def rooms(self, memory):
        return [[memory, 1000 + n] for n in range(30)]

    def test_free_memory_in_small_parts_takes_no_large_member(self):
        self.assert_impossible(cloud([[14722], [12759], [12428]], (1, [16384])))

    def test_one_copy_too_many(self):
        self.assert_impossible(cloud(self.rooms(15), (31, [8, 1])))

    def test_kinds_that_fit_alone_exceed_the_sum(self):
        self.assert_impossible(cloud(self.rooms(15), (29, [8, 1]), (32, [7, 1])))

    def test_large_kinds_compete_for_the_same_slots(self):
        self.assert_impossible(cloud(self.rooms(15), (15, [8, 2]), (16, [9, 1])))

    def test_a_limit_leaves_too_few_seats(self):
        spread = Limit(frozenset({0, 1}), {0: 0}, 1, "host")
        shapes = (15, [1, 2]), (15, [2, 1])
        self.assert_impossible(cloud(self.rooms(99), *shapes, limits=[spread]))

    def test_shared_storage_is_counted_once(self):
        options = [
            Option(n, n, {(n, "ram"): 1, ("pool", "disk"): 10}) for n in range(50)
        ]
        room = {(n, "ram"): 10 + n for n in range(50)} | {("pool", "disk"): 199}
        self.assert_impossible(Problem([Kind(20, options)], room))

    def test_identical_nodes_are_tried_once(self):
        # No bound sees that a node with a 7 has no use for the other 3.
        self.assert_impossible(cloud([[10]] * 20, (18, [7]), (5, [4])), 100_000)


class BudgetTest(testtools.TestCase):
    def test_a_budget_lasts_to_its_last_step(self):
        self.assertEqual([True, False], [Budget(left).lasts() for left in (1, 0)])

    def test_a_split_makes_no_new_steps(self):
        whole = Budget(100)
        self.assertEqual((10, 90), (whole.split(0.1).left, whole.left))

    def test_other_threads_get_a_turn_now_and_then_and_cost_no_wait(self):
        budget = Budget(999_999)
        with mock.patch("time.sleep") as sleep:
            while budget.lasts():
                budget.left -= 999
        self.assertEqual([mock.call(0)] * 4, sleep.call_args_list)


class BadInputTest(testtools.TestCase):
    def test_a_rule_must_name_a_known_kind(self):
        with testtools.ExpectedException(ValueError, r".*unknown kinds: \[3\]"):
            cloud([[1]], (1, [1]), together=[Together(frozenset({0, 3}))])

    def test_a_kind_cannot_be_apart_from_itself(self):
        with testtools.ExpectedException(ValueError, ".*apart from itself"):
            cloud([[1]], (1, [1]), apart=[Apart(0, 0)])

    def test_a_count_cannot_be_negative(self):
        with testtools.ExpectedException(ValueError, ".*negative count"):
            cloud([[1]], (-1, [1]))
