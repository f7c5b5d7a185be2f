"""A consumed hold through all that Nova does to its server."""

from tests.functional import holding
from tests.functional.base import IMAGE_ID, Node, Resident
from tests.functional.plugin import shape

LIVE = {"host": None, "block_migration": "auto"}


class MoveTestCase(holding.HoldTestCase):
    def held_server(self, *nodes, hold=(4, 8)):
        """A 2/4 server in a larger hold, on node-1."""
        self.nodes(*nodes)
        with self.only_on("node-1"):
            self.claim = self.book(self.p, shape(*hold))
        self.server = self.create(self.p, self.size(2, 4))
        self.assert_holds(self.claim, ("consumed", "node-1"))

    def do(self, action, body=None, expect="ACTIVE"):
        return self.act(self.admin, self.server, action, body, expect)

    def resize(self, cpus, gb):
        self.do("resize", {"flavorRef": self.size(cpus, gb)}, "VERIFY_RESIZE")


class TestMoves(MoveTestCase):
    def test_a_hold_stays_until_a_cold_migration_is_confirmed(self):
        self.held_server("2x4:8192:100")
        self.sandbox.computes.fail("node-1", "migrate")
        self.do("migrate")
        self.assert_holds(self.claim, ("consumed", "node-1"))
        self.sandbox.computes.resume("node-1", "migrate")

        self.do("migrate", expect="VERIFY_RESIZE")
        self.assert_holds(self.claim, ("consumed", "node-1"))
        self.do("revertResize")
        self.assert_holds(self.claim, ("consumed", "node-1"))

        self.do("migrate", expect="VERIFY_RESIZE")
        self.do("confirmResize")
        self.await_holds(self.claim, ("consumed", "node-2"))
        self.assertEqual(1, len(self.events(self.p, "moved")))
        self.assertEqual("node-1", self.host_of(self.create(self.q, self.size(4, 8))))
        self.refused(self.q, self.size(1, 1))

    def test_a_hold_follows_a_live_migration_only_where_all_of_it_has_room(self):
        self.held_server("2x4:8192:100", "2:4096:100")
        self.sandbox.computes.fail("node-1", "live_migrate")
        self.do("os-migrateLive", LIVE)
        self.assert_holds(self.claim, ("consumed", "node-1"))
        self.sandbox.computes.resume("node-1", "live_migrate")

        self.do("os-migrateLive", LIVE | {"host": "node-2"})
        self.await_holds(self.claim, ("consumed", "node-2"))
        self.do("os-migrateLive", LIVE | {"host": "node-3"})
        self.await_holds(self.claim, ("available", "node-2"))

    def test_a_same_host_resize_uses_the_rest_of_the_hold_on_a_full_node(self):
        self.held_server("6:12288:100", hold=(6, 12))
        self.resize(4, 8)
        self.do("revertResize")
        self.assert_holds(self.claim, ("consumed", "node-1"))
        self.resize(3, 6)
        self.do("confirmResize")
        self.assertIsNotNone(self.hold_of(self.claim, self.server))
        self.refused(self.q, self.size(1, 1))

    def test_a_server_that_outgrows_its_hold_takes_the_hold_along(self):
        self.held_server("4:8192:100", "8:16384:100")
        self.resize(8, 16)
        self.do("confirmResize")
        self.await_holds(self.claim, ("consumed", "node-2"))

    def test_a_move_takes_no_further_hold_and_no_held_room(self):
        self.held_server("2x4:8192:100")
        other = self.book(self.p, shape(4, 8))
        self.do("migrate")
        self.do("os-migrateLive", LIVE)
        forced = self.admin.compute.post(
            f"/servers/{self.server['id']}/action",
            {"os-migrateLive": LIVE | {"host": "node-2", "force": True}},
            headers={"OpenStack-API-Version": "compute 2.67"},
        )
        self.assertEqual(202, forced.status)
        self.wait(self.p, self.server)
        self.assertEqual("node-1", self.host_of(self.server))
        self.assert_holds(self.claim, ("consumed", "node-1"))
        self.assert_holds(other, ("available", "node-2"))

    def test_a_hold_does_not_follow_onto_one_that_it_is_spread_from(self):
        self.nodes("2x8:16384:100")
        self.claim = self.book(self.p, shape(2, 4, count=2, spread=True))
        self.server = self.create(self.p, self.size(2, 4))
        self.do("os-migrateLive", LIVE)
        self.await_holds(self.claim, ("available", "node-1"), ("available", "node-2"))


class TestEvacuation(MoveTestCase):
    def evacuate(self, to):
        self.sandbox.computes.stop("node-1", silent_for=0)
        self.update_service("node-1", forced_down=True)
        self.do("evacuate", {"host": to}, expect="SHUTOFF")

    def test_a_hold_follows_before_the_dead_host_returns(self):
        self.held_server("2x4:8192:100")
        self.evacuate("node-2")
        self.await_holds(self.claim, ("consumed", "node-2"))
        self.sandbox.computes.start("node-1")
        self.wait_for(lambda: list(self.allocations(self.server)) == ["node-2"])
        self.assert_holds(self.claim, ("consumed", "node-2"))

    def test_a_hold_that_cannot_follow_is_placed_again(self):
        self.held_server("2x4:8192:100", "2:4096:100")
        self.evacuate("node-3")
        self.await_holds(self.claim, ("available", "node-2"))


class TestStaying(MoveTestCase):
    def test_a_rebuild_keeps_the_hold_and_a_shelve_lends_it_to_nobody(self):
        self.held_server("4:8192:100")
        image = {"name": "other", "disk_format": "raw", "container_format": "bare"}
        other = self.p.image.post("/v2/images", image).ok()["id"]
        binary = {"Content-Type": "application/octet-stream"}
        self.p.image.put(f"/v2/images/{other}/file", bytes(1024), binary).ok()
        for image_id in (IMAGE_ID, other):  # Only a new image asks the scheduler.
            self.act(self.p, self.server, "rebuild", {"imageRef": image_id})
            self.assert_holds(self.claim, ("consumed", "node-1"))

        self.do("shelve", expect="SHELVED_OFFLOADED")
        self.assert_holds(self.claim, ("available", "node-1"))
        self.refused(self.q, self.size(1, 1))
        self.do("unshelve")
        self.assertIsNotNone(self.hold_of(self.claim, self.server))

    def test_ports_take_bandwidth_from_free_room_and_leave_the_hold_bound(self):
        bandwidth = "NET_BW_EGR_KILOBIT_PER_SEC"

        def port():
            (network,) = self.p.network.get("/v2.0/networks").ok()["networks"]
            request = {"resources": {bandwidth: 100}, "required": []}
            fields = {"network_id": network["id"], "resource_request": request}
            body = {"port": {"project_id": self.p.project_id, **fields}}
            return self.p.network.post("/v2.0/ports", body).ok()["port"]["id"]

        self.nodes("2:4096:100")
        self.add_provider("nic", parent="node-1", **{bandwidth: 1000})
        claim = self.book(self.p, shape(2, 4))
        server = self.create(self.p, self.size(2, 4), networks=[{"port": port()}])
        attachment = {"interfaceAttachment": {"port_id": port()}}
        self.p.compute.post(f"/servers/{server['id']}/os-interface", attachment).ok()
        self.assertEqual({bandwidth: 200}, self.allocations(server)["nic"])
        self.assertIsNotNone(self.hold_of(claim, server))

    def test_a_forced_host_takes_its_own_projects_hold_and_nobody_elses(self):
        self.nodes("2x4:8192:100")
        flavor = self.size(4, 8)
        theirs = self.only_hold(self.book(self.p, shape(4, 8)))["host"]
        claim = self.book(self.admin, shape(4, 8))
        ours = self.only_hold(claim)["host"]
        self.refused(self.admin, flavor, availability_zone=f"nova:{theirs}")
        self.refused(self.admin, flavor, host=theirs)
        self.create(self.admin, flavor, availability_zone=f"nova:{ours}")
        self.assert_counts(claim, consumed=1)

    def test_an_adopted_server_moves_with_its_hold(self):
        resident = Resident(2, 4096, 1, "tenant-a")
        self.nodes(Node("node-1", 2, 4096, 100, residents=[resident]), "2:4096:100")
        (self.server,) = self.settle(self.p)
        claim = self.book(self.p, shape(2, 4, servers=[self.server["id"]]))
        self.do("os-migrateLive", LIVE)
        self.await_holds(claim, ("consumed", "node-2"))
