"""Sets that only the exact search can place: `holdable`, and their bookings."""

from tests.functional import asking
from tests.functional.asking import node
from tests.functional.plugin import shape


class HoldableTestCase(asking.AskingTestCase):
    def booked(self, *shapes):
        """Book a set that creates would strand, and return each entry's hosts."""
        self.assert_refused(*shapes, holdable=True)
        self.claim = self.book(self.tenant_a, *shapes)
        holds = self.show(self.claim)["holds"]
        return [
            sorted(hold["host"] for hold in holds if hold["entry"] == entry)
            for entry in range(len(shapes))
        ]

    def assert_not_holdable(self, *shapes):
        self.assert_refused(*shapes, holdable=False)
        self.assertIn(self.post_claim(self.tenant_a, *shapes).status, (409, 507))


class TestHoldable(HoldableTestCase):
    def test_ten_and_twelve_take_eight_six_and_six(self):
        self.nodes(node("ten", 8, 10), node("twelve", 8, 12))
        self.assert_not_holdable(shape(1, 8), shape(1, 7, 2))
        found = self.booked(shape(1, 8), shape(1, 6, 2))
        self.assertEqual([["ten"], ["twelve", "twelve"]], found)

    def test_the_search_leaves_out_hosts_that_filters_drop(self):
        self.nodes(node("ten", 8, 10), node("twelve", 8, 12), node("down", 64, 64))
        self.update_service("down", forced_down=True)
        self.assert_not_holdable(shape(1, 8), shape(1, 7, 2))
        found = self.booked(shape(1, 8), shape(1, 6, 2))
        self.assertEqual([["ten"], ["twelve", "twelve"]], found)

    def test_the_search_keeps_members_apart(self):
        self.nodes(node("a", 3, 6), node("b", 4, 13), node("c", 3, 64))
        for apart in (
            {"spread": True},
            {"server_group": self.group("anti-affinity")},
            {"tags": ["x"], "affinity": {"require_without_tag": ["x"]}},
        ):
            self.assert_not_holdable(shape(1, 7), shape(1, 1, 4, **apart))
            # Creates put the first on c, which is then short of CPUs for its share.
            found = self.booked(shape(1, 7), shape(3, 6, 3, **apart))
            self.assertEqual([["b"], ["a", "b", "c"]], found, apart)
            self.release(self.tenant_a, self.claim)

    def test_the_search_finds_the_one_host_that_takes_a_whole_affinity_group(self):
        self.nodes(node("tempting", 4, 64), node("enough", 6, 6))
        group = self.group("affinity")
        self.assert_not_holdable(shape(2, 2, 4, server_group=group))
        flavor = self.size(2, 2)
        members = {"flavor": flavor, "count": 3, "server_group": group}
        self.assertEqual([["enough"] * 3], self.booked(members))
        for _ in range(3):
            self.create(self.tenant_a, flavor, {"group": group})

    def test_the_search_puts_a_member_beside_the_smaller_one_whose_tag_it_needs(self):
        self.nodes(node("a", 8, 4), node("b", 8, 6), node("c", 8, 4))
        needy = shape(1, 4, affinity={"require_with_tag": ["db"]})
        self.assertEqual([["b"], ["b"]], self.booked(needy, shape(1, 2, tags=["db"])))

    def test_the_search_parts_two_shapes_when_one_shuns_the_other(self):
        self.nodes(node("small", 8, 8), node("large", 8, 16))
        loner = shape(1, 8, tags=["noisy"])
        quiet = shape(1, 4, 3, affinity={"require_without_tag": ["noisy"]})
        self.assert_not_holdable(loner | {"memory": 9216}, quiet)
        self.assertEqual([["small"], ["large"] * 3], self.booked(loner, quiet))
