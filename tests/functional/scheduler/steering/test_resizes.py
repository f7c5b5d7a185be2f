"""Resizes and unshelves take holds, and holds can be booked for them."""

from tests.functional import hardware, holding
from tests.functional.base import Node
from tests.functional.plugin import GB


class ResizeTestCase(holding.HoldTestCase):
    def resize(self, server, flavor, expect="VERIFY_RESIZE"):
        return self.act(self.p, server, "resize", {"flavorRef": flavor}, expect)

    def shelve(self, server):
        self.act(self.p, server, "shelve", expect=None)
        self.wait_for(lambda: not self.allocations(server))
        self.wait(self.p, server, "SHELVED_OFFLOADED")


class TestResizes(ResizeTestCase):
    def setUp(self):
        super().setUp()
        self.nodes(Node("small", 4, 8 * GB, 100), Node("large", 8, 16 * GB, 100))
        self.small, self.large = self.size(4, 8), self.size(8, 16)

    def small_server(self):
        with self.only_on("small"):
            return self.create(self.p, self.small)

    def test_a_resize_takes_the_hold_that_fills_the_other_node(self):
        server = self.small_server()
        claim = self.book(self.p, {"flavor": self.large})
        self.resize(server, self.large)
        self.act(self.p, server, "confirmResize")
        self.assertEqual(server["id"], self.only_hold(claim)["server_id"])

    def test_a_revert_frees_the_new_hold_and_a_confirm_the_old(self):
        new = self.book(self.p, {"flavor": self.large})
        old = self.book(self.p, {"flavor": self.small})
        server = self.create(self.p, self.small)

        self.resize(server, self.large)
        for claim in (old, new):
            self.assertEqual(server["id"], self.only_hold(claim)["server_id"])
        self.act(self.p, server, "revertResize")
        self.assert_holds(old, ("consumed", "small"))
        self.assert_holds(new, ("available", "large"))

        self.resize(server, self.large)
        self.act(self.p, server, "confirmResize")
        self.await_holds(old, ("available", "small"))
        self.assert_holds(new, ("consumed", "large"))
        self.refused(self.q, self.small)

    def test_a_server_that_its_hold_covers_takes_another_only_rather_than_fail(self):
        self.book(self.p, {"flavor": self.large})
        server = self.create(self.p, self.large)
        self.create(self.q, self.size(1, 1))
        tiny, tinier = self.size(2, 4), self.size(1, 2)
        spare = self.book(self.p, {"flavor": tiny})

        self.resize(server, tinier)
        self.assert_counts(spare, available=1)
        self.act(self.p, server, "revertResize")
        self.assert_fields(
            self.ask(self.p, {"for_server": server["id"], "flavor": tinier}), held=0
        )

        step = {"for_server": server["id"], "flavor": tiny}
        self.assert_fields(self.ask(self.p, step), fits=True, held=1)
        self.resize(server, tiny)
        self.assert_counts(spare, consumed=1)

    def test_a_hold_for_a_server_serves_it_whatever_match_says_and_no_other(self):
        server = self.small_server()
        # Only the difference between the two sizes counts.
        self.set_quota(self.p, instances=1, cores=8, ram=16 * GB)
        step = {"for_server": server["id"], "flavor": self.large}
        self.assertTrue(self.ask(self.p, step)["fits"])
        claim = self.book(self.p, step, match="explicit")
        self.assertEqual(server["id"], self.only_hold(claim)["for_server"])
        self.assert_fields(self.ask(self.p, step), fits=True, held=1)
        self.await_a_pass()

        self.set_quota(self.p, instances=-1, cores=-1, ram=-1)
        self.refused(self.p, self.large)
        named = self.post_server(self.p, self.large, {"placeable:claim": claim["id"]})
        self.assertEqual(409, named.status)
        self.resize(server, self.large)
        self.assert_counts(claim, consumed=1)

    def test_a_refused_resize_says_why(self):
        server = self.small_server()
        self.book(self.q, {"flavor": self.large})
        self.resize(server, self.large, expect="ACTIVE")
        (event,) = self.events(self.p, "create_refused", server_id=server["id"])
        self.assert_fields(event["details"], transient=True)

    def test_an_unshelve_can_be_booked_at_the_edge_of_quota(self):
        self.set_quota(self.p, cores=4)
        server = self.small_server()
        self.shelve(server)
        self.create(self.q, self.large)
        step = {"for_server": server["id"]}
        self.assert_fields(self.ask(self.p, {"flavor": self.small}), cause="quota")
        self.assertTrue(self.ask(self.p, step)["fits"])
        claim = self.book(self.p, step)
        self.refused(self.q, self.small)
        self.await_a_pass()
        self.act(self.p, server, "unshelve")
        self.assert_counts(claim, consumed=1)

    def test_a_server_has_one_such_hold_which_goes_with_it(self):
        server = self.small_server()
        self.shelve(server)
        step = {"for_server": server["id"]}
        claim = self.book(self.p, step)
        self.assert_error(self.post_claim(self.p, step), 409, reason="server_has_hold")
        self.delete(self.p, server)
        displaced = self.wait_for(lambda: self.only_hold(claim)["displaced"])
        self.assertEqual("server_deleted", displaced["reason"])
        self.p.compute.post(f"/os-placeable/claims/{claim['id']}/rebook", {}).ok()
        self.assert_counts(claim, displaced=1)

    def test_such_a_hold_goes_when_its_server_no_longer_pays_for_it(self):
        server = self.small_server()
        claim = self.book(self.p, {"for_server": server["id"], "flavor": self.large})
        self.resize(server, self.size(1, 1))
        self.act(self.p, server, "confirmResize")
        self.shelve(server)
        displaced = self.wait_for(lambda: self.only_hold(claim)["displaced"])
        self.assertEqual("server_shrunk", displaced["reason"])

    def test_a_migration_after_a_failed_resize_takes_no_hold(self):
        self.nodes("2x8:16384:100")
        self.small, medium = self.size(2, 2), self.size(4, 4)
        server = self.create(self.p, self.small)
        claim = self.book(self.p, {"flavor": medium})
        self.sandbox.computes.fail(self.host_of(server), "migrate")
        self.resize(server, medium, expect="ACTIVE")
        self.assert_counts(claim, available=1)
        live = {"host": None, "block_migration": "auto"}
        self.act(self.admin, server, "os-migrateLive", live)
        self.assert_counts(claim, available=1)

    def test_a_step_that_cannot_be_taken_is_refused_with_its_cause(self):
        id_ = self.small_server()["id"]
        for caller, shape, cause in (
            (self.q, {"flavor": self.large}, "could not be found"),
            (self.p, {}, "not shelved"),
            (self.p, {"flavor": self.small}, "already"),
            (self.p, {"flavor": self.large, "count": 1}, "not count"),
        ):
            answer = self.post_claim(caller, {"for_server": id_, **shape})
            self.assertIn(cause, self.assert_error(answer, 400)["message"])


class TestResizesInPlace(ResizeTestCase, hardware.HardwareTestCase):
    def test_both_holds_keep_their_room_on_one_node(self):
        self.nodes("1x12:12288:100")
        four, six, eight = (self.size(n, n) for n in (4, 6, 8))
        old, new = (self.book(self.p, {"flavor": one}) for one in (four, eight))
        server = self.create(self.p, four)
        self.resize(server, six)
        self.refused(self.q, self.size(1, 1))
        self.act(self.p, server, "revertResize")
        self.assert_counts(old, consumed=1)
        self.create(self.p, eight)
        self.assert_counts(new, consumed=1)

    def test_a_resize_keeps_the_devices_that_were_booked_for_it(self):
        self.nodes(hardware.gpu_node("a", devices=3))
        one, two = (self.size(2, 2, hardware.gpus(n)) for n in (1, 2))
        server = self.create(self.p, one)
        claim = self.book(self.p, {"for_server": server["id"], "flavor": two})
        self.refused(self.q, one)
        self.resize(server, two)
        self.await_a_pass()
        self.assert_fields(self.only_hold(claim), state="consumed", flag=None)
        self.act(self.p, server, "confirmResize")
        self.wait_for(lambda: self.ask(self.q, {"flavor": one})["fits"])
