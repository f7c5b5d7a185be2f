"""What becomes of holds when their nodes, their quota or their time run out."""

from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.core.protocol.allocation_key import KEY
from tests.functional import holding
from tests.functional.base import Node, Resident
from tests.functional.plugin import ROOT, shape


class UpkeepTestCase(holding.HoldTestCase):
    def reasons(self, type_):
        return [event["details"]["reason"] for event in self.events(self.p, type_)]

    def set_cpus(self, node, total):
        def change(inventories):
            return inventories | {"VCPU": inventories["VCPU"] | {"total": total}}

        self.update_provider(node, "inventories", change)

    def fall_silent(self, *hosts, at="2001-01-01 00:00:00"):
        """All in one instant, so that no pass of upkeep sees only some of them."""
        for host in hosts:
            self.sandbox.computes.silence(host, 0)
        names = {f"h{index}": host for index, host in enumerate(hosts)}
        self.sandbox.sql(
            "nova_cell1",
            "UPDATE services SET last_seen_up = :at "
            f"WHERE host IN ({', '.join(f':{name}' for name in names)})",
            at=at,
            **names,
        )


class TestLeavingService(UpkeepTestCase):
    def test_a_hold_moves_on_however_its_node_leaves_service(self):
        def delete(host):
            found = self.admin.compute.get(f"/os-services?host={host}").ok()
            self.sandbox.computes.stop(host, silent_for=0)
            self.admin.compute.delete(f"/os-services/{found['services'][0]['id']}").ok()

        def remove_disk(host):
            path = f"/resource_providers/{self.provider(host)}/inventories/DISK_GB"
            self.admin.placement.delete(path).ok()

        ways = {
            "silent": self.sandbox.computes.silence,
            "disabled": lambda host: self.update_service(host, status="disabled"),
            "forced_down": lambda host: self.update_service(host, forced_down=True),
            "deleted": delete,
            "inventory_removed": remove_disk,
        }
        self.nodes("6x4:8192:100")
        claim = self.book(self.p, shape(4, 8))
        for count, leave in enumerate(ways.values(), 1):
            leave(self.only_hold(claim)["host"])
            self.wait_for(lambda n=count: len(self.reasons("moved")) == n)
        self.assertEqual(list(ways), self.reasons("moved"))
        server = self.create(self.p, self.size(4, 8))
        self.assertEqual(claim["holds"][0]["id"], self.hold_of(claim, server)["id"])

    def test_the_newest_hold_gets_the_room_and_the_other_waits_for_a_rebook(self):
        self.nodes("6:12288:100", "2:4096:100")
        with self.only_on("node-1"):
            used, old, new = (self.book(self.p, shape(2, 4)) for _ in range(3))
        self.create(self.p, self.size(2, 4))
        self.update_service("node-1", status="disabled")
        self.await_holds(new, ("available", "node-2"))
        self.assert_holds(used, ("consumed", "node-1"))
        (hold,) = self.show(old, self.p)["holds"]
        self.assert_fields(hold, state="displaced", host_id=None)
        self.assert_fields(
            hold["displaced"], reason="disabled", host_id=old["holds"][0]["host_id"]
        )
        self.assertEqual(["disabled"], self.reasons("displaced"))

        rebook = f"{ROOT}/claims/{old['id']}/rebook"
        self.assert_error(self.p.compute.post(rebook, {}), 507, transient=True)
        # Upkeep has had a pass with the room free by the time that it ends `new`.
        self.expire(self.p, new)
        self.wait_for(lambda: self.events(self.p, "ended"))
        self.assert_counts(old, displaced=1)
        self.p.compute.post(rebook, {}).ok()
        self.assert_holds(old, ("available", "node-2"))

    def test_a_hold_that_moves_keeps_its_zone_and_its_spread(self):
        self.nodes(
            *(Node(name, 8, 16384, 100, zone="z") for name in "ab"),
            Node("small", 2, 4096, 100, zone="z"),
            "64:131072:100",
        )
        claim = self.book(self.p, shape(2, 4, 2, spread=True, availability_zone="z"))
        self.update_service("a", status="disabled")
        self.await_holds(claim, ("available", "b"), ("available", "small"))
        self.update_service("small", status="disabled")
        self.await_holds(claim, ("available", "b"), ("displaced", ""))

    def test_silence_moves_nothing_while_most_nodes_are_silent(self):
        self.nodes("4x4:8192:100", "2x2:4096:100")
        stay = self.book(self.p, shape(3, 6, count=4))
        canary = self.book(self.p, shape(2, 4))
        self.fall_silent("node-1", "node-2", "node-3", "node-4")
        self.update_service(self.only_hold(canary)["host"], status="disabled")
        self.wait_for(lambda: self.reasons("moved"))
        self.assertEqual(["disabled"], self.reasons("moved"))
        self.assert_counts(stay, available=4)
        self.assertTrue(
            self.sandbox.sql("placement", "SELECT 1 FROM placeable_suspensions")
        )

        for host in ("node-1", "node-2", "node-3"):
            self.sandbox.computes.start(host)
        self.wait_for(lambda: self.reasons("displaced"))
        self.assertEqual(["silent"], self.reasons("displaced"))

    def test_nodes_that_died_one_by_one_or_are_disabled_make_no_outage(self):
        self.nodes("1x8:16384:100", "4x1:1024:100")
        claim = self.book(self.p, shape(8, 16))
        for host in ("node-2", "node-3"):
            self.fall_silent(host, at=f"200{host[-1]}-01-01 00:00:00")
        for host in ("node-4", "node-5"):
            self.update_service(host, status="disabled")
        self.fall_silent("node-1")
        self.await_holds(claim, ("displaced", ""))

    def test_an_outage_that_another_scheduler_saw_earns_a_new_grace_period(self):
        self.nodes("8:16384:100", "2x1:1024:100")
        claim = self.book(self.p, shape(8, 16))
        path = upkeep_calls.NoteOutage.path()
        self.service.placement.post(path, {"grace": 3600}).ok()
        # A pass that began before the note would otherwise see the backdated silence.
        self.await_a_pass()
        self.fall_silent("node-1")
        self.await_a_pass()
        self.assert_counts(claim, available=1)
        self.service.placement.post(path, {"grace": 0}).ok()
        self.await_holds(claim, ("displaced", ""))

    def test_a_shape_that_placement_rejects_fits_nowhere_and_stalls_nothing(self):
        self.nodes("8:16384:100", "2:4096:100")
        self.add_provider("card", parent="node-1", CUSTOM_CARD=1)
        with self.only_on("node-1"):
            plain = self.book(self.p, shape(2, 4))
        specs = {"resources1:CUSTOM_CARD": "1", "trait1:CUSTOM_OLD": "forbidden"}
        self.admin.placement.put("/traits/CUSTOM_OLD").ok()
        flavor = self.size(1, 1, specs)
        odd = self.book(self.q, {"flavor": flavor})
        self.admin.placement.delete("/traits/CUSTOM_OLD").ok()
        self.update_service("node-1", status="disabled")
        self.await_holds(plain, ("available", "node-2"))
        self.assert_counts(odd, displaced=1)

        # Nor is it taken for an outage, which would have tenants try for ever.
        self.update_service("node-1", status="enabled")
        answer = self.ask(self.q, {"flavor": flavor})
        self.assert_fields(answer, fits=False, transient=False)
        self.assertIn("transient=false", self.refused(self.q, flavor))


class TestOverbooked(UpkeepTestCase):
    def test_holds_move_if_there_is_room_and_otherwise_stay_flagged(self):
        self.nodes("6:12288:100", "2:4096:100")
        with self.only_on("node-1"):
            old, new = self.book(self.p, shape(2, 4, 2)), self.book(self.p, shape(2, 4))

        def flags():
            return [hold["overbooked"] for hold in self.show(old)["holds"]]

        self.set_cpus("node-1", 3)
        self.wait_for(lambda: flags() == [True, True])
        self.assert_holds(new, ("available", "node-2"))
        self.assertEqual(["overbooked"], self.reasons("moved"))
        self.assertEqual(2, len(self.events(self.p, "overbooked")))

        self.create(self.p, self.size(2, 4))
        self.assert_holds(old, ("available", "node-1"), ("consumed", "node-1"))
        self.set_cpus("node-1", 4)
        self.wait_for(lambda: flags() == [False, False])

    def test_nova_manage_audits_past_holds_and_heals_past_a_suspended_guard(self):
        self.nodes(Node("node-1", 4, 8192, 100, residents=[Resident(2, 4096, 1)]))
        ((lost,),) = self.sandbox.sql("nova_cell1", "SELECT uuid FROM instances")
        self.admin.placement.delete(f"/allocations/{lost}").ok()
        claim = self.book(self.p, shape(2, 4, count=2))
        self.create(self.p, self.size(2, 4))

        before = self.show(claim)
        audit = self.sandbox.nova_manage("placement", "audit", "--delete")
        self.assertEqual(0, audit.returncode, audit.stdout + audit.stderr)
        self.assertEqual(before, self.show(claim))

        heal = "placement", "heal_allocations", "--instance", lost
        self.assertIn("Failed to update", self.sandbox.nova_manage(*heal).stdout)
        self.assertEqual({}, self.allocations(lost))
        self.sandbox.placeable_manage(
            "guard", "suspend", "--for", "10m"
        ).check_returncode()
        self.sandbox.nova_manage(*heal).check_returncode()
        self.assertEqual(2, self.allocations(lost)["node-1"]["VCPU"])
        self.wait_for(lambda: all(h["overbooked"] for h in self.show(claim)["holds"]))


class TestQuotaAndTime(UpkeepTestCase):
    def test_later_use_displaces_the_newest_holds_that_it_pushes_over_quota(self):
        self.nodes("16:32768:100")
        self.set_quota(self.p, cores=6)
        old, middle, new = (self.book(self.p, shape(2, 4)) for _ in range(3))
        self.create(self.p, self.size(3, 1))
        self.await_holds(new, ("displaced", ""))
        self.assert_counts(middle, displaced=1)
        self.assert_counts(old, available=1)
        self.assertEqual(["over_quota"] * 2, self.reasons("displaced"))

    def test_a_server_that_was_never_built_gives_its_hold_back_however_old(self):
        self.nodes("2:4096:100")
        claim = self.book(self.p, shape(2, 4))
        server = self.create(self.p, self.size(3, 4), expect="ERROR")
        self.sandbox.sql(
            "nova_cell0",
            "WITH RECURSIVE later(n) AS "
            "(SELECT 1 UNION SELECT n + 1 FROM later WHERE n < 450) "
            "INSERT INTO instances (uuid, project_id, vm_state, deleted) "
            "SELECT n, :project, 'error', 0 FROM later",
            project=self.p.project_id,
        )
        # As a scheduler does that answers after the conductor has given up.
        allocation = {
            "allocations": {self.provider("node-1"): {"resources": {"VCPU": 2}}},
            "project_id": self.p.project_id,
            "user_id": self.p.user_id,
            "consumer_generation": None,
            "consumer_type": "INSTANCE",
            KEY: {"holds": [claim["holds"][0]["id"]], "required": True},
        }
        self.service.placement.put(f"/allocations/{server['id']}", allocation).ok()
        self.await_holds(claim, ("available", "node-1"))
        self.assertEqual({}, self.allocations(server["id"]))

    def test_ended_claims_and_old_events_are_purged_and_nothing_else(self):
        self.nodes("8:16384:100")
        ancient, recent, active = (self.book(self.p, shape(1, 1)) for _ in range(3))
        for claim in (ancient, recent):
            self.put_claim(self.p, claim, expires_in=1).ok()
        self.wait_for(lambda: len(self.events(self.p, "ended")) == 2)
        for statement in (
            "UPDATE placeable_events SET at = :then WHERE claim_id = :id",
            "UPDATE placeable_claims SET ended_at = :then WHERE uuid = :id",
        ):
            self.sandbox.sql(
                "placement", statement, then="2001-01-01 00:00:00", id=ancient["id"]
            )
        path = f"{ROOT}/claims/{ancient['id']}"
        self.wait_for(lambda: self.p.compute.get(path).status == 404)
        self.assertEqual(
            {recent["id"], active["id"]}, {e["claim_id"] for e in self.events(self.p)}
        )
        self.assertEqual("expired", self.show(recent)["state"])
        self.assert_counts(active, available=1)
