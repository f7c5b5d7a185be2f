import testtools
from hypothesis import given, settings
from hypothesis import strategies as st
from nova import weights as nova_weights

from placeable_plugin.core.walk import ranking

NODES = [f"n{number}" for number in range(6)]


def for_each_node(values):
    return st.lists(values, min_size=len(NODES), max_size=len(NODES))


WEIGHTS = st.builds(
    ranking.Weights,
    for_each_node(st.integers(0, 4)),
    for_each_node(st.sampled_from([1.0, -1.0, 0.0, 2.5])),
    st.sampled_from([None, 0]),
    st.sampled_from([None, 4]),
)


class Weigher(nova_weights.BaseWeigher):
    def __init__(self, weights):
        self.weights, self.minval, self.maxval = weights, weights.low, weights.high

    def _weigh_object(self, host, spec):
        return self.weights.raw[host.index]

    def weight_multiplier(self, host):
        return self.weights.multipliers[host.index]


class Host:
    def __init__(self, node):
        self.host = self.nodename = node
        self.index = NODES.index(node)


class TestRanking(testtools.TestCase):
    @settings(derandomize=True, max_examples=300, deadline=None, database=None)
    @given(st.lists(WEIGHTS, max_size=4), st.sets(st.sampled_from(NODES)))
    def test_the_order_is_novas_among_the_nodes_that_pass(self, weighers, passing):
        handler = object.__new__(nova_weights.BaseWeightHandler)
        hosts = [Host(node) for node in NODES if node in passing]
        expected = handler.get_weighed_objects(
            list(map(Weigher, weighers)), hosts, None
        )
        self.assertEqual(
            [weighed.obj.host for weighed in expected],
            list(ranking.rank(NODES, weighers, None, passing.__contains__)),
        )

    def test_the_winner_is_found_by_filtering_only_the_ends_of_the_scale(self):
        nodes = [f"n{number}" for number in range(1000)]
        weights = ranking.Weights(list(range(1000)), [1.0] * 1000, None, None)
        filtered = set()

        def passes(node):
            filtered.add(node)
            return node != "n999"

        self.assertEqual("n998", next(ranking.rank(nodes, [weights], None, passes)))
        self.assertEqual({"n0", "n998", "n999"}, filtered)

    def test_a_weigher_that_tells_no_nodes_apart_leaves_it_to_the_next(self):
        weighers = [
            ranking.Weights(raw, [1.0, 1.0], None, None) for raw in ([5, 5], [1, 2])
        ]
        order = ranking.rank(["a", "b"], weighers, None, lambda node: True)
        self.assertEqual(["b", "a"], list(order))

    def test_a_preference_outranks_every_weigher(self):
        weights = ranking.Weights([9, 1, 5], [1e6] * 3, None, None)
        order = ranking.rank(["a", "b", "c"], [weights], [0, 1, 1], lambda node: True)
        self.assertEqual(["c", "b", "a"], list(order))
