"""Booking, reading and ending claims, through HTTP."""

import datetime
import uuid

from tests.functional import plugin
from tests.functional.base import Node, Resident
from tests.functional.plugin import ROOT, shape

CLAIMS = f"{ROOT}/claims"


def from_now(**delta):
    moment = datetime.datetime.now(datetime.UTC) + datetime.timedelta(**delta)
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


class ClaimsTestCase(plugin.PluginTestCase):
    def names(self, caller, query=""):
        found = caller.compute.get(f"{CLAIMS}?{query}").ok()["claims"]
        return [claim["name"] for claim in found]

    def ledger(self, *more):
        # First, since listing new events takes a lock to put them in order.
        events = self.events(self.admin, all_projects=1)
        tables = ("claims", "holds", "amounts", *more)
        rows = [
            self.sandbox.sql("placement", f"SELECT * FROM placeable_{t}")
            for t in tables
        ]
        return rows, events


class TestClaims(ClaimsTestCase):
    def test_a_claim_is_booked_shown_listed_and_deleted(self):
        self.nodes("1x8:16384:100")
        a, flavor = self.tenant_a, self.flavor(2, 4096, 20)
        shapes = [{"flavor": flavor, "count": 2}, {"cpus": 1, "memory": 512}]
        expiry = from_now(hours=1)
        answer = self.post_claim(a, *shapes, name="ci", expires_at=expiry)
        self.assertEqual(201, answer.status, answer.text)
        claim = answer.json["claim"]
        self.assert_fields(
            claim,
            name="ci",
            project_id=a.project_id,
            user_id=a.user_id,
            state="active",
            match="any",
            expires_at=expiry,
            shapes=shapes,
            limits=None,
            counts={"available": 3, "consumed": 0, "displaced": 0},
        )
        self.assertEqual(
            [(0, 2, 4096, 20), (0, 2, 4096, 20), (1, 1, 512, 0)],
            [(h["entry"], h["cpus"], h["memory"], h["disk"]) for h in claim["holds"]],
        )
        (warning,) = claim["warnings"]
        self.assertIn("shapes[1]", warning)
        self.assertEqual(
            f"{a.compute.url}{CLAIMS}/{claim['id']}", answer.headers["Location"]
        )
        self.assertEqual(claim, self.show(claim, self.reader))
        self.assertEqual([claim], a.compute.get(CLAIMS).ok()["claims"])
        self.assertFalse(self.ask(self.tenant_b, shape(4, 1))["fits"])

        self.release(a, claim)
        for method in ("GET", "DELETE"):
            self.assert_error(a.compute.request(method, f"{CLAIMS}/{claim['id']}"), 404)
        self.assertEqual([], self.names(a, "state=all"))
        self.assertTrue(self.ask(self.tenant_b, shape(8, 16))["fits"])
        self.assertEqual(["booked", "ended"], [e["type"] for e in self.events(a)])

    def test_only_an_admin_learns_where_a_hold_is(self):
        self.nodes("1x8:16384:100")
        a = self.tenant_a
        claim = self.book(a, shape(2, 2))
        server = self.create(a, self.size(2, 2))
        self.assertEqual(server["hostId"], claim["holds"][0]["host_id"])
        self.assertEqual([("consumed", "node-1")], self.holds(claim))
        seen = repr([claim, self.show(claim, a), self.events(a)])
        seen += self.post_claim(a, shape(8, 2)).text
        self.assertNotIn("node-1", seen)
        self.assertNotIn(self.provider("node-1"), seen)
        (event,) = self.events(a, server_id=server["id"])
        self.assert_fields(
            event,
            type="consumed",
            claim_id=claim["id"],
            hold_id=claim["holds"][0]["id"],
        )

    def test_a_refused_booking_says_why_and_leaves_nothing(self):
        busy = Node("busy", 4, 8192, 100, residents=[Resident(1, 1024, 1)])
        self.nodes("4:8192:100", busy)
        a, before = self.tenant_a, self.ledger()
        answer = self.post_claim(a, shape(4, 8, 2))
        self.assert_error(answer, 507, reason="does_not_fit", transient=True)
        self.assertEqual("15", answer.headers["Retry-After"])
        answer = self.post_claim(a, shape(1, 1, 2), shape(1, 9))
        self.assert_error(
            answer,
            507,
            stage="sufficient_idle_memory",
            transient=False,
            shape=2,
            entry=1,
        )
        answer = self.post_claim(a, shape(1, 1, 3, spread=True))
        self.assert_error(answer, 409, stage="affinity_constraints", transient=False)
        self.assertEqual(before, self.ledger())

    def test_an_expired_claim_books_nothing_and_cannot_be_revived(self):
        self.nodes("1x4:8192:100")
        a, request = self.tenant_a, {"id": str(uuid.uuid4()), "name": "brief"}
        claim = self.book(a, shape(4, 8), **request)
        self.put_claim(a, claim, expires_in=1).ok()
        self.wait_for(lambda: self.show(claim)["state"] == "expired")
        self.assertEqual([], self.show(claim)["holds"])
        self.assertEqual([], self.names(a))
        self.assertEqual(["brief"], self.names(a, "state=expired"))
        for answer in (
            self.put_claim(a, claim, expires_in=60),
            a.compute.post(f"{CLAIMS}/{claim['id']}/rebook"),
            self.post_claim(a, shape(4, 8), **request),
        ):
            self.assert_error(answer, 409, reason="claim_ended")
        self.book(a, shape(4, 8), name="brief")
        self.release(a, claim)
        (ended,) = self.events(a, "ended")
        self.assertEqual({"reason": "expired"}, ended["details"])

    def test_a_client_id_makes_a_booking_safe_to_repeat(self):
        self.nodes("1x4:8192:100")
        a, request = self.tenant_a, {"id": str(uuid.uuid4()), "name": "once"}
        claim = self.book(a, shape(2, 4, 2), **request)
        again = self.post_claim(a, shape(2, 4, 2), **request, expires_in=60)
        self.assertEqual((200, claim), (again.status, again.json["claim"]))
        for caller, other in ((a, shape(1, 1)), (self.tenant_b, shape(2, 4, 2))):
            answer = self.post_claim(caller, other, **request)
            self.assert_error(answer, 409, reason="id_in_use")
        answer = self.post_claim(a, shape(1, 1), name="once")
        self.assert_error(answer, 409, reason="name_in_use")

        self.put_claim(a, claim, shapes=[shape(2, 4)], name="renamed").ok()
        again = self.post_claim(a, shape(2, 4, 2), **request)
        self.assertEqual((200, 1), (again.status, len(again.json["claim"]["holds"])))
        self.release(a, claim)
        answer = self.post_claim(a, shape(2, 4, 2), **request)
        self.assert_error(answer, 409, reason="claim_ended")

    def test_a_repeat_is_answered_after_its_flavor_is_deleted(self):
        self.nodes("1x4:8192:100")
        flavor, request = self.size(1, 1), {"id": str(uuid.uuid4()), "name": "once"}
        claim = self.book(self.tenant_a, {"flavor": flavor}, **request)
        self.admin.compute.delete(f"/flavors/{flavor}").ok()
        again = self.post_claim(self.tenant_a, {"flavor": flavor}, **request)
        self.assertEqual((200, claim), (again.status, again.json.get("claim")))

    def test_lists_are_paged_and_filtered(self):
        self.nodes("1x8:16384:100")
        a, b, admin = self.tenant_a, self.tenant_b, self.admin
        claims = [self.book(a, shape(1, 1), name=name) for name in "xyz"]
        theirs = self.book(b, shape(1, 1), name="theirs")
        page = a.compute.get(f"{CLAIMS}?limit=2").ok()
        self.assertEqual(["z", "y"], [claim["name"] for claim in page["claims"]])
        self.assertEqual(["y"], self.names(a, "name=y"))
        # A marker outlives its claim.
        self.release(a, claims[1])
        link = page["claims_links"][0]["href"].removeprefix(a.compute.url)
        self.assertEqual({"claims": [claims[0]]}, a.compute.get(link).ok())

        self.assertEqual([], self.names(admin))
        self.assertEqual(["theirs", "z", "x"], self.names(admin, "all_projects=1"))
        self.assertEqual(["theirs"], self.names(admin, f"project_id={b.project_id}"))
        first, *rest = self.events(a)
        self.assertEqual(rest[:2], self.events(a, marker=first["id"], limit=2))
        found = self.events(a, claim_id=claims[1]["id"])
        self.assertEqual(["booked", "ended"], [event["type"] for event in found])
        self.assertEqual([], self.events(a, claim_id=theirs["id"]))
        self.assertEqual(5, len(self.events(admin, all_projects="true")))
        for path in (CLAIMS, f"{ROOT}/events"):
            for query in ("all_projects=1", f"project_id={b.project_id}"):
                self.assert_error(a.compute.get(f"{path}?{query}"), 403)
            for query in (f"marker={theirs['id']}", "marker=x", "limit=-1", "limit=x"):
                self.assert_error(a.compute.get(f"{path}?{query}"), 400)
        for query in ("state=deleted", "name=%ff", "name=%00", "colour=red"):
            self.assert_error(a.compute.get(f"{CLAIMS}?{query}"), 400)

    def test_each_caller_may_do_only_what_its_role_allows(self):
        self.nodes("1x8:16384:100")
        a = self.tenant_a
        claim = self.book(self.admin, shape(1, 1), project_id=a.project_id)
        path, body = f"{CLAIMS}/{claim['id']}", {"claim": {"name": "other"}}
        writes = [("PUT", path, body), ("POST", f"{path}/rebook"), ("DELETE", path)]
        for request in writes:
            self.assert_error(self.tenant_b.compute.request(*request), 404)
            self.assert_error(self.reader.compute.request(*request), 403)
            self.assertEqual(401, self.anonymous.compute.request(*request).status)
        self.assert_error(self.tenant_b.compute.get(path), 404)
        self.assert_error(self.post_claim(self.reader, shape(1, 1)), 403)
        for answer in (
            self.post_claim(a, shape(1, 1), project_id=self.tenant_b.project_id),
            self.post_claim(a, shape(1, 1), limits={"cpus": 2}),
            self.post_claim(a, drain_host="node-1"),
            self.put_claim(a, claim, limits={"cpus": 2}),
        ):
            self.assert_error(answer, 403, reason="forbidden")
        self.assertEqual([claim["name"]], self.names(a))
        for request in writes:
            self.admin.compute.request(*request).ok()
        self.assertEqual([], self.names(a))

    def test_bad_input_is_a_400_that_names_the_field_and_writes_nothing(self):
        self.nodes("1x8:16384:100")
        a, one = self.tenant_a, shape(1, 1)
        claim = self.book(self.tenant_b, one)
        before = self.ledger("locks")
        server = str(uuid.uuid4())
        bad = {
            "name": ["", " ", "n" * 256, "a\0", 7, None],
            "expires_in": [0, -1, 1.5, True, "soon", 31 * 86400, 2**63],
            "expires_at": ["2001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:00", "x", 1],
            "match": ["some", {}, {"tags": []}, {"metadata": {"k": 1}}, {"x": 1}, None],
            "shapes": [
                *([], {}, [{}], [None], [{"flavor": "missing"}]),
                *([one | {"count": count}] for count in (0, -1, 1.5, 2**31)),
                [one | {"servers": ["x"]}],
                [one | {"servers": [server, server], "count": 2}],
                [one | {"availability_zone": "nowhere"}],
            ],
            "colour": ["red"],
        }
        for field, values in bad.items():
            for value in values:
                fields = {"shapes": [one], field: value}
                for answer in (
                    self.post_claim(a, **fields),
                    self.put_claim(self.tenant_b, claim, **{field: value}),
                ):
                    self.assertIn(field, self.assert_error(answer, 400)["message"])
        valid = {"name": "n", "shapes": [one], "expires_in": 60}
        for body in (
            *(b"", b"{", b"\xff", b'{"claim": {"name": "\\ud800"}}', b"[" * 50000),
            *([], {}, {"claim": None}, {"claim": valid | {"id": "x"}}),
            *(
                {"claim": {k: v for k, v in valid.items() if k != gone}}
                for gone in valid
            ),
            {"claim": valid | {"expires_at": from_now(hours=1)}},
        ):
            self.assert_error(a.compute.post(CLAIMS, body), 400)
        for limits in ({}, {"cpus": 0}, {"gpus": 1}, {"memory": 1023}):
            answer = self.post_claim(self.admin, one, limits=limits)
            self.assertIn("limits", self.assert_error(answer, 400)["message"])
        for id_ in ("x", "%ff", "%00", server):
            self.assert_error(a.compute.get(f"{CLAIMS}/{id_}"), 404)
        self.assertEqual(before, self.ledger("locks"))
