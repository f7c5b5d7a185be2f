import dataclasses
import itertools

import hypothesis
import testtools
from hypothesis import strategies as st

from placeable_plugin.core.model.affinity import Affinity
from placeable_plugin.core.model.hints import Choice
from placeable_plugin.core.model.shape import Image
from placeable_plugin.core.walk import best_fit
from tests.unit.core.plain import DISPLACED, claim, shape

ANY = Choice()


def offered(claims, server, choice=ANY, apart=False):
    return [o.hold.id for o in best_fit.offers(claims, server, choice, apart=apart)]


def order(server, *shapes, apart=False):
    """The indexes of the shapes whose holds serve a server, best first."""
    return [int(id_[1:]) for id_ in offered([claim(*shapes)], server, apart=apart)]


class TestSize(testtools.TestCase):
    def test_smallest_is_by_memory_then_vcpus_then_disk(self):
        holds = shape(2, 8192, 10), shape(8, 4096, 10), shape(2, 4096, 99), shape()
        self.assertEqual([3, 2, 1, 0], order(shape(), *holds))

    def test_a_hold_must_cover_every_class(self):
        holds = shape(1, 9999, 99), shape(9, 4095, 99), shape(9, 9999, 9)
        self.assertEqual([], order(shape(), *holds))

    def test_a_smaller_hold_beats_one_made_for_the_servers_zone(self):
        holds = shape(4, zone="z"), shape(flavor="other")
        self.assertEqual([1, 0], order(shape(zone="z"), *holds))

    def test_special_holds_serve_only_servers_that_ask_for_their_classes(self):
        device = {"pci_passthrough:alias": "nic:1"}
        one, two = shape(size={"VGPU": 1}), shape(size={"VGPU": 2})
        holds = two, one, shape(specs=device), shape(8)
        self.assertEqual([3], order(shape(), *holds))
        self.assertEqual([1, 0], order(one, *holds))
        self.assertEqual([2], order(shape(specs=device), *holds))


class TestTies(testtools.TestCase):
    def test_the_narrowest_match_comes_first(self):
        matches = "any", {"tags": ["ci"]}, {"tags": ["ci"], "user_id": "u"}
        claims = [claim(shape(), id=str(i), match=m) for i, m in enumerate(matches)]
        server = shape(tags=frozenset({"ci"}), user_id="u")
        self.assertEqual(["20", "10", "00"], offered(claims, server))

    def test_a_hold_for_one_server_comes_before_any_and_serves_no_other(self):
        claims = [
            claim(shape()),
            claim(shape(8, for_server="s"), id="d", match="explicit"),
        ]
        self.assertEqual(["d0", "c0"], offered(claims, shape(for_server="s")))
        self.assertEqual(["c0"], offered(claims, shape(for_server="t")))
        self.assertEqual([], offered(claims, shape(), Choice(claim="d")))

    def test_the_hold_made_for_the_server_comes_first(self):
        for field in ("flavor", "zone", "group"):
            holds = [shape(**{field: value}) for value in ("other", None, "mine")]
            self.assertEqual([2, 1, 0], order(shape(**{field: "mine"}), *holds), field)

    def test_a_server_with_no_zone_leaves_a_zones_hold_for_last(self):
        self.assertEqual([1, 0], order(shape(), shape(zone="z"), shape(flavor=None)))

    def test_spread_holds_come_first_for_anti_affinity_and_otherwise_last(self):
        holds = shape(spread=True), shape(), shape(spread=True)
        self.assertEqual([0, 2, 1], order(shape(), *holds, apart=True))
        self.assertEqual([1, 0, 2], order(shape(), *holds))

    def test_the_group_outranks_spread(self):
        holds = shape(spread=True), shape(group="g")
        self.assertEqual([1, 0], order(shape(group="g"), *holds, apart=True))

    def test_extra_tags_do_not_part_a_server_from_its_hold(self):
        holds = shape(tags=frozenset("b")), shape(), shape(tags=frozenset("a"))
        self.assertEqual([2, 1, 0], order(shape(tags=frozenset("ax")), *holds))

    def test_a_hold_made_for_the_servers_affinity_or_image_comes_first(self):
        affinities = Affinity(frozenset("a")), Affinity(), Affinity(frozenset("b"))
        images = Image("a", {}), None, Image("b", {})
        for field, values in ("affinity", affinities), ("image", images):
            holds = [shape(**{field: value}) for value in values]
            self.assertEqual([2, 1, 0], order(holds[2], *holds), field)

    def test_the_flavor_outranks_spread_and_the_image_does_not(self):
        holds = shape(flavor=None), shape(spread=True)
        self.assertEqual([1, 0], order(shape(), *holds))
        image = Image("i", {})
        holds = shape(image=image, spread=True), shape()
        self.assertEqual([1, 0], order(shape(image=image), *holds))

    def test_the_oldest_settles_the_rest_across_claims(self):
        old, new = claim(shape(), id="a"), claim(shape(8), shape(), id="b")
        self.assertEqual(["a0", "b1", "b0"], offered([new, old], shape()))

    @hypothesis.settings(derandomize=True, database=None, deadline=None)
    @hypothesis.given(
        st.lists(
            st.builds(
                shape,
                cpus=st.sampled_from([2, 4]),
                memory=st.sampled_from([2048, 4096]),
                flavor=st.sampled_from(["f", None]),
                zone=st.sampled_from([None, "z"]),
                group=st.sampled_from([None, "g"]),
                image=st.sampled_from([None, Image("i", {})]),
                tags=st.sampled_from([frozenset(), frozenset("t")]),
                affinity=st.sampled_from([Affinity(), Affinity(frozenset("t"))]),
                spread=st.booleans(),
            ),
            max_size=4,
        )
    )
    def test_booked_members_in_any_order_get_holds_with_their_constraints(self, shapes):
        def needs(one):
            return one.size, one.zone, one.group, one.tags, one.affinity

        for members in itertools.permutations(shapes):
            booked = claim(*shapes)
            for member in members:
                server = dataclasses.replace(
                    member,
                    flavor=dataclasses.replace(member.flavor, id="f"),
                    image=Image("i", {}),
                )
                hold = best_fit.offers([booked], server, ANY, apart=False)[0].hold
                self.assertEqual(needs(member), needs(shapes[hold.entry]))
                booked.holds.remove(hold)


class TestChoice(testtools.TestCase):
    def test_a_create_must_have_all_that_match_lists(self):
        has = {"user_id": "u", "tags": frozenset("ab"), "metadata": {"k": "v", "x": ""}}
        match = {"user_id": "u", "tags": ["a"], "metadata": {"k": "v"}}
        claims = [claim(shape(), match=match)]
        self.assertEqual(["c0"], offered(claims, shape(**has)))
        lacks = {"user_id": "w", "tags": frozenset("b"), "metadata": {"k": "w"}}
        for field, value in lacks.items():
            self.assertEqual([], offered(claims, shape(**has | {field: value})), field)

    def test_a_match_may_list_any_one_thing(self):
        server = shape(user_id="u", tags=frozenset("a"), metadata={"k": "v"})
        for match in {"user_id": "u"}, {"tags": ["a"]}, {"metadata": {"k": "v"}}:
            self.assertEqual(["c0"], offered([claim(shape(), match=match)], server))

    def test_a_misfit_has_a_reason(self):
        for reason, booked in {
            "no_match": claim(shape(), match="explicit"),
            "hold_too_small": claim(shape(cpus=1)),
            "special_resources": claim(shape(size={"VGPU": 1})),
        }.items():
            (item,) = best_fit.chosen([booked], ANY)
            self.assertEqual(reason, best_fit.misfit(item, shape(), ANY))

    def test_an_explicit_claim_serves_only_creates_that_name_it(self):
        claims = [claim(shape(4), shape(), match="explicit")]
        self.assertEqual([], offered(claims, shape()))
        self.assertEqual(["c1", "c0"], offered(claims, shape(), Choice(claim="name")))
        self.assertEqual(["c0"], offered(claims, shape(), Choice(hold="c0")))

    def test_an_id_wins_over_another_claims_name(self):
        claims = [claim(shape(), id="a", name="b"), claim(shape(), id="b")]
        self.assertEqual(["b0"], offered(claims, shape(), Choice(claim="b")))

    def test_none_takes_nothing(self):
        self.assertEqual([], offered([claim(shape())], shape(), Choice(hold="none")))

    def test_consumed_displaced_and_drain_holds_are_never_offered(self):
        used = claim(shape(), shape())
        used.holds[:] = [
            dataclasses.replace(used.holds[0], server_id="s"),
            dataclasses.replace(used.holds[1], displaced=DISPLACED),
        ]
        drain = claim(shape(), id="d", drain_host="host")
        self.assertEqual([], offered([used, drain], shape()))
        self.assertEqual(["e0"], offered([used, claim(shape(), id="e")], shape()))
