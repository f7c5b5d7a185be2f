import testtools

from placeable_plugin.core.model.affinity import Affinity, Neighbours


class TestAffinity(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.neighbours = Neighbours([("p", "a", "w"), ("q", "a", "x")])
        self.neighbours.add("p", "a", ["w", "d"])

    def test_tags_are_required_or_preferred_with_or_without(self):
        affinity = Affinity(*map(frozenset, "abcd"))
        self.assertEqual({"a", "b"}, affinity.required)
        self.assertEqual({"c", "d"}, affinity.preferred)
        self.assertEqual({"a", "b", "c", "d"}, affinity.named)

    def test_every_required_tag_counts_but_only_on_the_projects_own_servers(self):
        for node, with_, without, broken in (
            ("a", "wd", "x", None),
            ("a", "wx", "", "require_with_tag"),
            ("b", "w", "", "require_with_tag"),
            ("a", "", "xd", "require_without_tag"),
            ("b", "", "w", None),
        ):
            affinity = Affinity(frozenset(with_), frozenset(without))
            self.assertEqual(broken, self.neighbours.broken_rule("p", node, affinity))

    def test_a_preference_scores_one_for_each_matching_server(self):
        affinity = Affinity(
            prefer_with_tag=frozenset("wx"), prefer_without_tag=frozenset("d")
        )
        self.assertEqual(2 - 1, self.neighbours.score("p", "a", affinity))
        self.assertEqual(0, self.neighbours.score("p", "b", affinity))
