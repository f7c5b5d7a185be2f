import testtools

from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.walk.chooser import Entitlement
from placeable_plugin.core.model.providers import Providers
from tests.unit.core.plain import hold, inventory, offer, provider, storage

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


class TestEntitlement(testtools.TestCase):
    def test_its_holds_are_those_offered_and_then_its_own(self):
        offers = [offer("1", "c"), offer("2", "a"), offer("3", "a")]
        own = [hold("4", "a"), hold("5", "b")]
        mine = Entitlement(PROVIDERS, offers, own)
        self.assertEqual(["c", "a", "b"], mine.nodes)
        self.assertEqual(["2", "3", "4"], [one.id for one in mine.holds_on("a")])

    def test_a_server_may_use_free_room_and_one_hold(self):
        for offers, most in (
            ([], 1),
            ([offer("1", "a", VCPU=2), offer("2", "a", VCPU=3)], 4),
        ):
            mine = Entitlement(PROVIDERS, offers)
            self.assertTrue(mine.allows("a", cpus(most)))
            self.assertFalse(mine.allows("a", cpus(most + 1)))

    def test_where_nothing_is_held_placement_has_the_last_word(self):
        mine = Entitlement(PROVIDERS, [])
        self.assertEqual({"a", "a-1", "a-2", "pool"}, mine.contested)
        self.assertTrue(mine.allows("b", {"b": {"VCPU": 1}}))
        self.assertTrue(mine.allows("a", {"a": {"MEMORY_MB": 1}}))

    def test_only_a_moving_servers_own_hold_lends_its_storage_to_other_nodes(self):
        disk = {"pool": {"DISK_GB": 5}}
        on_a, amounts = hold(held=cpus(1) | disk), {"b": {"VCPU": 1}} | disk
        self.assertTrue(Entitlement(PROVIDERS, [], [on_a]).allows("b", amounts))
        self.assertFalse(Entitlement(PROVIDERS, [Offer((), on_a)]).allows("b", amounts))

    def test_the_takers_are_all_of_the_best_holds_that_give_it_room(self):
        sizes = (0, 1), (1, 3), (1, 2), (2, 4)
        offers = [offer(i, "a", rank, VCPU=n) for i, (rank, n) in enumerate(sizes)]
        mine = Entitlement(PROVIDERS, offers)
        self.assertEqual(offers[1:3], mine.takers("a", cpus(3)))
        self.assertEqual([], mine.takers("a", cpus(6)))

    def test_of_equal_holds_the_one_on_the_allocations_device_is_taken(self):
        on = [cpus(1) | {device: {"VGPU": 1}} for device in ("a-1", "a-2")]
        offers = [Offer((0,), hold(held=amounts)) for amounts in on]
        self.assertEqual(offers[1:], Entitlement(PROVIDERS, offers).takers("a", on[1]))

    def test_each_server_of_a_multi_create_sees_what_those_before_it_took(self):
        mine = Entitlement(PROVIDERS, [only := offer("1", "a", VCPU=3)])
        mine.charge(cpus(3), only)
        self.assertEqual([], mine.offers_on("a"))
        self.assertTrue(mine.allows("a", cpus(1)))
        mine.charge(cpus(1), None)
        self.assertFalse(mine.allows("a", cpus(1)))
