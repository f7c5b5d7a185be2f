"""Asking about, and holding room for, everything on one host."""

import concurrent.futures

from tests.functional import plugin
from tests.functional.base import Node, Resident
from tests.functional.plugin import GB, ROOT, shape

LIVE = {"host": None, "block_migration": "auto"}


def host(name, cpus, *residents):
    running = [Resident(size, size * GB, 1) for size in residents]
    return Node(name, cpus, 64 * GB, 100, residents=running)


class DrainTestCase(plugin.PluginTestCase):
    def ask_drain(self, name, **fields):
        return self.admin.compute.post(
            f"{ROOT}/placement", {"drain_host": name, **fields}
        )

    def servers_on(self, name):
        found = self.admin.compute.get(f"/servers?all_tenants=1&host={name}")
        return sorted(server["id"] for server in found.ok()["servers"])

    def destinations(self, claim):
        return {hold["drains"]: hold["host"] for hold in self.show(claim)["holds"]}


class TestDrainDryRun(DrainTestCase):
    def test_the_answer_says_where_each_server_would_go(self):
        self.nodes(host("old", 16, 4, 2), host("big", 4), host("small", 2))
        answer = self.ask_drain("old").ok()
        self.assert_fields(answer, fits=True, placed=2)
        where = {member["server_id"]: member["node"] for member in answer["shapes"]}
        self.assertEqual(self.servers_on("old"), sorted(where))
        self.assertEqual(["big", "small"], sorted(where.values()))
        self.assert_fields(
            self.ask_drain("old", exclude_hosts=["small"]).ok(),
            fits=False,
            stage="sufficient_idle_cpu",
        )

    def test_the_hosts_available_holds_need_room_too(self):
        self.nodes(host("old", 16, 2), host("new", 4))
        claim = self.book(self.tenant_a, shape(5, 1))
        self.assert_fields(self.ask_drain("old").ok(), fits=False)
        self.release(self.tenant_a, claim)
        self.assert_fields(self.ask_drain("old").ok(), fits=True, placed=1)

    def test_a_drain_is_not_bound_by_the_size_of_a_dry_run(self):
        self.nodes(
            Node("old", 70, 70 * GB, 100, residents=[Resident(1, 512, 1)] * 70),
            host("new", 70),
        )
        self.assert_fields(self.ask_drain("old").ok(), fits=True, placed=70)

    def test_an_empty_host_fits_and_an_unknown_one_is_refused(self):
        self.nodes(host("old", 4))
        self.assert_fields(self.ask_drain("old").ok(), fits=True, placed=0)
        self.assertEqual([], self.book(self.admin, drain_host="old")["holds"])
        self.assertIn(
            "drain_host", self.assert_error(self.ask_drain("x"), 400)["message"]
        )
        self.assert_error(self.ask_drain("old", shapes=[shape(1, 1)]), 400)
        self.assert_error(
            self.post_claim(self.admin, shape(1, 1), drain_host="old"), 400
        )

    def test_a_server_keeps_to_its_group(self):
        self.nodes(host("a", 4), host("b", 4))
        group = {"server_group": {"name": "g", "policy": "anti-affinity"}}
        made = self.tenant_a.compute.post("/os-server-groups", group).ok()
        flavor = self.size(1, 1)
        for _ in "ab":
            self.create(self.tenant_a, flavor, {"group": made["server_group"]["id"]})
        self.assert_fields(
            self.ask_drain("a").ok(), fits=False, stage="affinity_constraints"
        )


class TestDrainClaim(DrainTestCase):
    def test_a_drain_that_does_not_fit_books_nothing(self):
        self.nodes(host("old", 16, 3, 3), host("new", 4))
        answer = self.post_claim(self.admin, drain_host="old")
        self.assert_error(answer, 507, stage="sufficient_idle_cpu")
        self.assertTrue(self.ask(self.tenant_b, shape(4, 1, 3))["fits"])

    def test_a_drain_is_outside_quota_and_serves_no_create(self):
        self.nodes(host("old", 5, 4), host("new", 4))
        admin = self.admin.new_user(roles=["admin"])
        quota = {"quota_set": {"cores": 1}}
        admin.compute.put(f"/os-quota-sets/{admin.project_id}", quota).ok()
        drain = self.book(admin, drain_host="old")
        own = self.book(admin, shape(1, 1))
        self.release(admin, own)
        self.assertEqual("old", self.host_of(self.create(admin, self.size(1, 1))))
        self.assert_counts(drain, available=1)

    def test_a_hold_ends_when_its_server_leaves_another_way(self):
        self.nodes(host("old", 16, 2, 2), host("planned", 4), host("other", 4))
        self.update_service("other", status="disabled")
        claim = self.book(self.admin, drain_host="old")
        self.update_service("other", status="enabled")
        deleted, moved = self.servers_on("old")
        self.delete(self.admin, deleted)
        self.act(self.admin, moved, "os-migrateLive", LIVE | {"host": "other"})
        self.assertEqual("other", self.host_of(moved))
        self.wait_for(lambda: not self.show(claim)["holds"])
        self.assertEqual(200, self.put_claim(self.admin, claim, expires_in=60).status)
        rebook = self.admin.compute.post(f"{ROOT}/claims/{claim['id']}/rebook")
        self.assertEqual([], rebook.ok()["claim"]["holds"])

    def test_a_hold_leaves_a_disabled_node_but_not_for_the_drained_one(self):
        self.nodes(host("old", 16, 2), host("a", 2), host("b", 2))
        claim = self.book(self.admin, drain_host="old")
        ((server, first),) = self.destinations(claim).items()
        self.update_service(first, status="disabled")
        (second,) = {"a", "b"} - {first}
        self.wait_for(lambda: self.destinations(claim) == {server: second})
        self.act(self.admin, server, "migrate", expect="VERIFY_RESIZE")
        self.assertEqual(second, self.host_of(server))
        self.assertEqual([], self.show(claim)["holds"])

    def test_a_held_server_takes_its_own_hold_along(self):
        self.nodes(host("old", 4), host("new", 2))
        self.update_service("new", status="disabled")
        own = self.book(self.tenant_a, shape(2, 2))
        server = self.create(self.tenant_a, self.size(2, 2))
        self.update_service("new", status="enabled")
        drain = self.book(self.admin, drain_host="old")
        self.act(self.admin, server, "os-migrateLive", LIVE)
        self.wait_for(lambda: self.holds(own) == [("consumed", "new")])
        self.assertEqual([], self.show(drain)["holds"])

    def test_only_admins_learn_of_a_drain(self):
        self.nodes(host("secret-old", 16, 3, 2), host("secret-new", 5))
        colleague = self.admin.new_user(self.admin)
        claim = self.book(self.admin, drain_host="secret-old")
        servers = self.servers_on("secret-old")
        self.act(self.admin, servers[0], "os-migrateLive", LIVE)

        path = f"{ROOT}/claims/{claim['id']}"
        for caller in (colleague, self.tenant_a):
            compute = caller.compute
            self.assert_error(self.post_claim(caller, drain_host="secret-old"), 403)
            for name in ("secret-old", "absent"):
                answer = compute.post(f"{ROOT}/placement", {"drain_host": name})
                self.assert_error(answer, 403)
            for answer in (
                compute.get(path),
                self.put_claim(caller, claim, expires_in=60),
                compute.post(f"{path}/rebook"),
                compute.delete(path),
            ):
                self.assert_error(answer, 404)
            self.assertEqual([], compute.get(f"{ROOT}/claims").ok()["claims"])
            self.assertEqual([], self.events(caller))
        self.assertEqual(
            [servers[0]], [e["server_id"] for e in self.events(self.admin, "consumed")]
        )


class TestDrainByLiveMigration(DrainTestCase):
    def test_every_server_moves_while_another_project_tries_to_take_the_room(self):
        self.nodes(host("old", 9, 2, 3, 4), host("a", 5), host("b", 4))
        self.update_service("old", status="disabled")
        claim = self.book(self.admin, drain_host="old")
        planned = self.destinations(claim)
        self.assertEqual(self.servers_on("old"), sorted(planned))
        smallest_first = sorted(self.show(claim)["holds"], key=lambda h: h["cpus"])
        rival, flavor = self.tenant_b, self.size(1, 1)

        with concurrent.futures.ThreadPoolExecutor() as pool:
            for hold in smallest_first:
                create = pool.submit(self.refused, rival, flavor)
                booking = pool.submit(self.post_claim, rival, shape(1, 1))
                self.act(self.admin, hold["drains"], "os-migrateLive", LIVE)
                create.result()
                self.assert_error(booking.result(), 507)

        self.assertEqual(planned, {server: self.host_of(server) for server in planned})
        self.assertEqual([], self.show(claim)["holds"])


class TestDrainByLiveMigrationOnServers(TestDrainByLiveMigration):
    backend = "servers"
