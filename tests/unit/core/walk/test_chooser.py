"""The chooser as steering uses it, on candidates that Placement has just given."""

import testtools

from placeable_plugin.core.model.affinity import Neighbours
from placeable_plugin.core.model.providers import Providers
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.walk.chooser import Chooser
from placeable_plugin.core.walk.prepared import Applicant, Spot
from placeable_plugin.core.walk.query import Candidate
from tests.unit.core.plain import hold, inventory, offer, provider, shape, storage

PROVIDERS = Providers(
    [
        provider("a", VCPU=inventory(8, held=7), MEMORY_MB=inventory(4, used=4)),
        provider("a-1", "a", VGPU=inventory(2, held=1)),
        provider("a-2", "a", VGPU=inventory(2, held=1)),
        provider("b", VCPU=inventory(8, used=8)),
        storage("pool", inventory(10, held=10)),
    ]
)


def cpus(amount):
    return {"a": {"VCPU": amount}}


class Server:
    def __init__(self, offers, own=(), **fields):
        self.chooser = Chooser(Room(PROVIDERS, only_held=True), Neighbours())
        self.applicant = Applicant(shape(), offers=offers, own=own, **fields)

    def allows(self, node, amounts):
        return bool(
            self.chooser.room_on(self.applicant, node, [Candidate(amounts, {})])
        )

    def takers(self, node, amounts):
        return self.chooser.best_holds(self.applicant, node, Candidate(amounts, {}))

    def holds(self, node=None):
        return [one.hold.id for one in self.chooser.holds(self.applicant, node)]

    def charge(self, amounts, hold):
        self.chooser.charge(self.applicant, Spot("a", Candidate(amounts, {}), hold))


class TestChooser(testtools.TestCase):
    def test_the_holds_on_a_node_keep_the_order_of_all_of_them(self):
        mine = Server([offer("1", "c"), offer("2", "a"), offer("3", "a")])
        self.assertEqual(["1", "2", "3"], mine.holds())
        self.assertEqual(["2", "3"], mine.holds("a"))

    def test_a_server_may_use_free_room_and_one_hold(self):
        for offers, most in (
            ([], 1),
            ([offer("1", "a", VCPU=2), offer("2", "a", VCPU=3)], 4),
        ):
            mine = Server(offers)
            self.assertTrue(mine.allows("a", cpus(most)))
            self.assertFalse(mine.allows("a", cpus(most + 1)))

    def test_a_server_that_names_its_holds_has_no_room_on_other_nodes(self):
        mine = Server([offer("1", "a", VCPU=2)], holds_only=True)
        self.assertTrue(mine.allows("a", cpus(2)))
        self.assertFalse(mine.allows("b", {"b": {"VCPU": 1}}))

    def test_where_nothing_is_held_placement_has_the_last_word(self):
        mine = Server([])
        self.assertTrue(PROVIDERS.have_held_room)
        self.assertFalse(Providers(PROVIDERS.tree("b")).have_held_room)
        self.assertTrue(mine.allows("b", {"b": {"VCPU": 1}}))
        self.assertTrue(mine.allows("a", {"a": {"MEMORY_MB": 1}}))

    def test_only_a_moving_servers_own_hold_lends_its_storage_to_other_nodes(self):
        disk = {"pool": {"DISK_GB": 5}}
        on_a, amounts = hold(held=cpus(1) | disk), {"b": {"VCPU": 1}} | disk
        self.assertTrue(Server([], [on_a]).allows("b", amounts))
        self.assertFalse(Server([Offer((), on_a)]).allows("b", amounts))

    def test_the_best_holds_are_all_the_equals_that_give_it_room(self):
        sizes = (0, 1), (1, 3), (1, 2), (2, 4)
        offers = [offer(i, "a", rank, VCPU=n) for i, (rank, n) in enumerate(sizes)]
        mine = Server(offers)
        self.assertEqual(offers[1:3], mine.takers("a", cpus(3)))
        self.assertEqual([], mine.takers("a", cpus(6)))

    def test_of_equal_holds_the_one_on_the_allocations_device_is_taken(self):
        on = [cpus(1) | {device: {"VGPU": 1}} for device in ("a-1", "a-2")]
        offers = [Offer((0,), hold(held=amounts)) for amounts in on]
        self.assertEqual(offers[1:], Server(offers).takers("a", on[1]))

    def test_each_server_of_a_multi_create_sees_what_those_before_it_took(self):
        mine = Server([only := offer("1", "a", VCPU=3)])
        mine.charge(cpus(3), only.hold)
        self.assertEqual([], mine.holds("a"))
        self.assertTrue(mine.allows("a", cpus(1)))
        mine.charge(cpus(1), None)
        self.assertFalse(mine.allows("a", cpus(1)))
