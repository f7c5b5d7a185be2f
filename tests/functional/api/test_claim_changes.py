"""Changing a claim: its shapes, its expiry, its servers and its displaced holds."""

import uuid

from tests.functional import plugin
from tests.functional.base import Node, Resident
from tests.functional.plugin import GB, ROOT, shape


def ids(claim):
    return [hold["id"] for hold in claim["holds"]]


class ChangeTestCase(plugin.PluginTestCase):
    def change(self, claim, *shapes):
        return self.put_claim(self.tenant_a, claim, shapes=list(shapes)).ok()["claim"]

    def rebook(self, claim):
        return self.tenant_a.compute.post(f"{ROOT}/claims/{claim['id']}/rebook")

    def residents(self, caller):
        found = caller.compute.get("/servers").ok()["servers"]
        return [server["id"] for server in sorted(found, key=lambda s: s["name"])]


class TestChange(ChangeTestCase):
    def test_holds_that_still_match_stay_where_they_are(self):
        self.nodes("2x8:16384:100")
        claim = self.book(self.tenant_a, shape(2, 2, 2, spread=True), shape(1, 1))
        places = {hold["id"]: hold["host_id"] for hold in claim["holds"]}
        changed = self.change(claim, shape(1, 1, 3), shape(2, 2, 2, spread=True))
        self.assertEqual(5, len(changed["holds"]))
        self.assertEqual(places, {h["id"]: h["host_id"] for h in changed["holds"][:3]})
        self.assertEqual([1, 1, 0, 0, 0], [hold["entry"] for hold in changed["holds"]])
        (event,) = self.events(self.tenant_a, "changed")
        self.assertEqual({"holds": 5, "fields": ["shapes"]}, event["details"])

    def test_growth_is_all_or_nothing_and_honours_spread(self):
        self.nodes("1x16:32768:100", "1x4:8192:100")
        a = self.tenant_a
        claim = self.book(a, shape(2, 2, spread=True))
        claim = self.change(claim, shape(2, 2, 2, spread=True))
        self.assertEqual(
            [("available", "node-1"), ("available", "node-2")], self.holds(claim)
        )
        for code, shapes in (
            (409, [shape(2, 2, 3, spread=True)]),
            (507, [shape(1, 1), shape(4, 4, 6)]),
        ):
            answer = self.put_claim(a, claim, name="new", expires_in=60, shapes=shapes)
            self.assert_error(answer, code)
            self.assertEqual(claim, self.show(claim, a))

    def test_on_a_full_cloud_new_shapes_take_the_room_of_the_old(self):
        self.nodes("1x8:16384:100")
        claim = self.book(self.tenant_a, shape(4, 8, 2))
        self.assertEqual(1, len(self.change(claim, shape(8, 16))["holds"]))
        self.assertEqual(4, len(self.change(claim, shape(2, 4, 4))["holds"]))
        self.assertFalse(self.ask(self.tenant_b, shape(1, 1))["fits"])

    def test_shrinking_drops_displaced_then_available_then_consumed_newest_first(self):
        self.nodes("1x4:8192:100", "1x1:2048:100")
        a, flavor = self.tenant_a, self.size(1, 2)
        claim = self.book(a, {"flavor": flavor, "count": 5})
        holds = self.show(claim)["holds"]
        (lost,) = (hold["id"] for hold in holds if hold["host"] == "node-2")
        first, second, third, fourth = (id_ for id_ in ids(claim) if id_ != lost)
        servers = [
            self.create(a, flavor, {"placeable:hold": h}) for h in (second, fourth)
        ]
        self.update_service("node-2", status="disabled")
        self.wait_for(lambda: self.show(claim)["counts"]["displaced"])
        self.admin.compute.delete(f"/flavors/{flavor}").ok()

        for count, dropped in zip(
            (4, 3, 2, 1), (lost, third, first, fourth), strict=True
        ):
            shrunk = self.change(claim, {"flavor": flavor, "count": count})
            self.assertEqual({dropped}, set(ids(claim)) - set(ids(shrunk)))
            claim = shrunk
        self.wait(a, servers[1], "ACTIVE")

    def test_rebooking_is_all_or_nothing(self):
        self.nodes("1x4:8192:100", "1x2:4096:100")
        self.update_service("node-2", status="disabled")
        claim = self.book(self.tenant_a, shape(2, 4, 2))
        self.assertEqual(claim, self.rebook(claim).ok()["claim"])
        self.update_service("node-1", status="disabled")
        self.wait_for(lambda: self.show(claim)["counts"]["displaced"] == 2)
        displaced = self.show(claim, self.tenant_a)["holds"][0]["displaced"]
        self.assertEqual({"host_id", "reason", "at"}, set(displaced))
        self.assertEqual(claim["holds"][0]["host_id"], displaced["host_id"])

        self.update_service("node-2", status="enabled")
        self.assert_error(self.rebook(claim), 507, transient=False)
        self.assert_counts(claim, displaced=2)
        self.update_service("node-1", status="enabled")
        self.assertEqual(ids(claim), ids(self.rebook(claim).ok()["claim"]))
        self.assert_counts(claim, available=2)
        self.assertEqual(1, len(self.events(self.tenant_a, "rebooked")))

    def test_if_match_guards_against_a_lost_update(self):
        self.nodes("1x4:8192:100")
        a = self.tenant_a
        booked = self.post_claim(a, shape(2, 2))
        claim, first = booked.json["claim"], {"If-Match": booked.headers["ETag"]}
        path = f"{ROOT}/claims/{claim['id']}"
        # A hold's state is not among the fields that an update sets.
        self.create(a, self.size(2, 2))
        renewed = self.put_claim(
            a, claim, first, expires_in=7200, match={"tags": ["ci"]}
        )
        self.assertGreater(renewed.ok()["claim"]["expires_at"], claim["expires_at"])
        self.assertEqual({"tags": ["ci"]}, self.show(claim)["match"])
        etag = a.compute.get(path).headers["ETag"]
        self.assertEqual(etag, renewed.headers["ETag"])

        for stale in (first, {"If-Match": "nonsense"}, {"If-Match": f"W/{etag}"}):
            self.assert_error(self.put_claim(a, claim, stale, name="lost"), 412)
        self.assert_error(a.compute.delete(path, headers=first), 412)
        self.put_claim(a, claim, {"If-Match": f'"other", {etag}'}, name="kept").ok()
        self.put_claim(a, claim, {"If-Match": "*"}, name="any").ok()
        other = self.book(a, shape(1, 1))
        self.assert_error(
            self.put_claim(a, other, name="any"), 409, reason="name_in_use"
        )


class TestAdoption(ChangeTestCase):
    def setUp(self):
        super().setUp()
        mine, theirs = (
            Resident(2, 2 * GB, 1, "tenant-a"),
            Resident(2, 2 * GB, 1, "tenant-b"),
        )
        self.nodes(
            Node("full", 6, 6 * GB, 100, residents=[mine, mine, theirs]),
            Node("spare", 2, 2 * GB, 100),
        )
        self.first, self.second = self.residents(self.tenant_a)

    def test_an_adopted_servers_room_survives_a_delete_on_a_full_cloud(self):
        a, flavor = self.tenant_a, self.size(2, 2)
        claim = self.book(a, shape(2, 2, 2, servers=[self.first]))
        self.assertEqual(
            [("available", "spare"), ("consumed", "full")], self.holds(claim)
        )
        (event,) = self.events(a, server_id=self.first)
        self.assert_fields(event, type="consumed", details={"adopted": True})

        both = shape(2, 2, 2, servers=[self.first, self.second])
        claim = self.change(claim, both)
        self.assertEqual([("consumed", "full")] * 2, self.holds(claim))
        self.create(self.tenant_b, flavor)
        self.delete(a, self.first)
        self.refused(self.tenant_b, flavor)
        self.assertEqual(ids(claim), ids(self.change(claim, both)))
        self.create(a, flavor)
        self.assert_counts(claim, consumed=2)

    def test_another_projects_server_is_ignored_like_one_that_never_was(self):
        for server in (*self.residents(self.tenant_b), str(uuid.uuid4())):
            claim = self.book(self.tenant_a, shape(1, 1, servers=[server]))
            self.assertEqual([("available", "spare")], self.holds(claim))

    def test_a_server_that_cannot_be_adopted_is_a_409(self):
        a = self.tenant_a

        def refused(reason, *sizes, **keys):
            answer = self.post_claim(a, shape(*sizes, **keys))
            self.assert_error(answer, 409, reason=reason)

        both = [self.first, self.second]
        refused("hold_too_small", 1, 2, servers=[self.first])
        refused("hold_affinity", 2, 2, 2, servers=both, spread=True)
        answer = self.post_claim(a, shape(4, 2, servers=[self.first]))
        self.assertNotIn("lost_race", self.assert_error(answer, 507, check="VCPU"))
        claim = self.book(a, shape(2, 2, 2, servers=both))
        refused("server_has_hold", 2, 2, servers=[self.first])
        spread = shape(2, 2, 2, servers=both, spread=True)
        self.assert_error(
            self.put_claim(a, claim, shapes=[spread]), 409, reason="hold_affinity"
        )

        self.release(a, claim)
        self.act(self.admin, self.second, "migrate", expect="VERIFY_RESIZE")
        refused("server_moving", 2, 2, servers=[self.second])
