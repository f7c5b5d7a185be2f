"""Failures that other schedulers and reservation services have reported."""

from tests.functional import asking, holding
from tests.functional.plugin import ROOT, shape


class TestFailures(holding.HoldTestCase):
    def hold_the_cloud(self):
        self.nodes("4:8192:100")
        self.whole = self.size(4, 8)
        self.claim = self.book(self.p, shape(4, 8))

    def await_the_holds_return(self):
        self.wait_for(lambda: self.events(self.p, "consumed"))
        self.await_holds(self.claim, ("available", "node-1"))

    def test_a_server_deleted_before_its_build_gives_the_hold_back(self):
        self.hold_the_cloud()
        with self.allocations_stalled():
            server = self.start(self.p, self.whole)
            self.p.compute.delete(f"/servers/{server['id']}").ok()
        self.await_the_holds_return()

    def test_a_create_that_fails_the_late_quota_check_gives_the_hold_back(self):
        self.hold_the_cloud()
        with self.allocations_stalled():
            server = self.start(self.p, self.whole)
            self.set_quota(self.p, f"?user_id={self.p.user_id}", instances=0)
        fault = self.wait(self.p, server, "ERROR")["fault"]["message"]
        self.assertIn("Quota exceeded", fault)
        self.await_the_holds_return()

    def test_a_build_that_fails_with_its_alternate_full_leaves_the_hold_to_the_next(
        self,
    ):
        self.nodes("2x4:8192:100")
        flavor, computes = self.size(4, 8), self.sandbox.computes
        claim = self.book(self.p, shape(4, 8))
        host = self.only_hold(claim)["host"]
        computes.pause(host)
        server = self.start(self.p, flavor)
        self.wait_for(lambda: computes.paused(host))
        self.create(self.q, flavor)
        computes.fail(host)
        self.wait(self.p, server, "ERROR")
        self.assert_holds(claim, ("available", host))

        self.delete(self.p, server)
        computes.resume(host)
        self.assertIsNotNone(self.hold_of(claim, self.create(self.p, flavor)))

    def test_a_server_deleted_while_its_host_is_down_frees_a_hold_that_then_moves(self):
        self.nodes("4:8192:100", "2:4096:100")
        claim = self.book(self.p, shape(2, 4))
        server = self.create(self.p, self.size(2, 4))
        self.sandbox.computes.stop("node-1")
        self.assert_holds(claim, ("consumed", "node-1"))
        self.delete(self.p, server)
        self.await_holds(claim, ("available", "node-2"))

    def test_no_rollback_revives_a_claim_that_was_deleted_in_mid_create(self):
        self.hold_the_cloud()
        computes = self.sandbox.computes
        computes.pause("node-1")
        server = self.start(self.p, self.whole)
        self.wait_for(lambda: computes.paused("node-1"))
        self.release(self.p, self.claim)
        computes.fail("node-1")
        self.wait(self.p, server, "ERROR")
        computes.resume("node-1")
        self.create(self.q, self.whole)


class TestLivingWithAReservation(holding.HoldTestCase):
    def test_a_replacement_made_before_the_delete_is_unheld(self):
        self.nodes("8:16384:100")
        flavor = self.size(4, 8)
        claim = self.book(self.p, shape(4, 8))
        first, _ = self.create(self.p, flavor), self.create(self.p, flavor)
        self.delete(self.p, first)
        (hold,) = self.show(claim, self.p)["holds"]
        self.assert_fields(hold, state="available", server_id=None)
        self.refused(self.q, flavor)

    def test_expiry_frees_held_room_at_once_and_touches_no_server(self):
        self.nodes("8:16384:100")
        flavor = self.size(2, 4)
        claim = self.book(self.p, shape(2, 4, count=3))
        server = self.create(self.p, flavor)
        self.expire(self.p, claim)
        self.create(self.q, self.size(6, 12))
        self.wait(self.p, server, "ACTIVE")

    def test_a_server_deleted_as_its_claim_expires_leaves_its_room_free(self):
        self.nodes("4:8192:100")
        flavor = self.size(4, 8)
        claim = self.book(self.p, shape(4, 8))
        server = self.create(self.p, flavor)
        self.put_claim(self.p, claim, expires_in=1).ok()
        self.delete(self.p, server)
        self.wait_for(lambda: self.events(self.p, "ended"))
        self.create(self.q, flavor)
        self.assertNotIn(" ERROR ", self.log("placement") + self.log("scheduler"))

    def test_a_refused_booking_leaves_nothing_behind(self):
        self.nodes("2x4:8192:100")
        self.assert_error(self.post_claim(self.p, shape(4, 8, count=3)), 507)
        for count in (0, -1, 1.5):
            self.assert_error(self.post_claim(self.p, shape(1, 1, count)), 400)
        empty = {"claim": {"name": "c", "expires_in": 60, "shapes": []}}
        self.assert_error(self.p.compute.post(f"{ROOT}/claims", empty), 400)
        for table in ("claims", "holds", "amounts", "events"):
            rows = self.sandbox.sql("placement", f"SELECT * FROM placeable_{table}")
            self.assertEqual([], rows)


class HoldsAndQuota:
    def test_holds_do_not_count_against_the_creates_that_take_them(self):
        self.nodes("8:16384:100")
        flavor = self.size(2, 4)
        self.limit_vcpus(4)
        claim = self.book(self.p, shape(2, 4, count=2))
        for _ in range(2):
            self.create(self.p, flavor)
        self.assert_counts(claim, consumed=2)
        self.assertEqual(403, self.post_server(self.p, flavor).status)


class TestUnifiedLimits(HoldsAndQuota, holding.HoldTestCase):
    options = (
        *holding.HoldTestCase.options,
        "quota.driver=nova.quota.UnifiedLimitsDriver",
        "quota.unified_limits_resource_strategy=require",
        "quota.unified_limits_resource_list=class:VCPU",
    )

    def limit_vcpus(self, limit):
        identity = self.admin.identity
        (nova,) = identity.get("/services?type=compute").ok()["services"]
        (region,) = identity.get("/regions").ok()["regions"]
        registered = {
            "service_id": nova["id"],
            "region_id": region["id"],
            "resource_name": "class:VCPU",
            "default_limit": limit,
        }
        made = identity.post("/registered_limits", {"registered_limits": [registered]})
        path = f"/registered_limits/{made.ok()['registered_limits'][0]['id']}"
        self.addCleanup(identity.delete, path)


class TestHoldsThatCouldNotBeUsed(holding.HoldTestCase, asking.AskingTestCase):
    def test_a_claim_keeps_its_holds_when_its_images_name_passes_on(self):
        self.nodes("1x8:8192:100")
        name, flavor = self.getUniqueString(), self.size(1, 1)
        first = self.image(name=name)
        claim = self.book(self.p, {"flavor": flavor, "image": name, "count": 2})
        self.start(self.p, flavor, imageRef=first, min_count=2)
        self.assert_all_active(self.p, 2)
        self.p.image.delete(f"/v2/images/{first}").ok()
        self.image(name=name)
        grown = [{"flavor": flavor, "image": name, "count": 3}]
        self.put_claim(self.p, claim, shapes=grown).ok()
        self.assert_counts(claim, consumed=2, available=1)

    def test_a_tagged_create_leaves_the_hold_that_any_create_can_take(self):
        self.nodes("1x2:2048:100")
        flavor = self.size(1, 1)
        self.book(self.p, {"flavor": flavor})
        narrow = self.book(self.p, {"flavor": flavor}, match={"tags": ["ci"]})
        self.create(self.p, flavor, tags=["ci"])
        self.assert_counts(narrow, consumed=1)
        self.create(self.p, flavor)
