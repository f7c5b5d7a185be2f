import testtools

from placeable_plugin.core.model.affinity import Affinity
from placeable_plugin.core.model.hints import Choice, Hints


class TestHints(testtools.TestCase):
    def test_other_hints_mean_nothing(self):
        self.assertEqual(Hints(), Hints.read({"hold": ["x"], "group": ["g"]}))

    def test_a_holds_id_has_no_case_and_a_claims_name_has(self):
        hints = Hints.read({"placeable:hold": ["AB"], "placeable:claim": ["CI"]})
        self.assertEqual(Choice("ab", "CI"), hints.choice)

    def test_each_affinity_hint_may_repeat(self):
        hints = {
            "placeable:require_without_tag": ["a", "b"],
            "placeable:prefer_with_tag": ["c"],
        }
        affinity = Affinity(
            require_without_tag=frozenset("ab"), prefer_with_tag=frozenset("c")
        )
        self.assertEqual(affinity, Hints.read(hints).affinity)

    def test_none_names_no_hold_but_may_be_a_claims_name(self):
        choices = Choice(), Choice(hold="none"), Choice(hold="h"), Choice(claim="none")
        self.assertEqual([False, False, True, True], [one.named for one in choices])
