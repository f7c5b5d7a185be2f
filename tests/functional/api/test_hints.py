"""Creates that name a hold or a claim, and the checks before Nova accepts them."""

import uuid

from tests.functional import holding
from tests.functional.base import IMAGE_ID, Node
from tests.functional.plugin import shape

HOLD, CLAIM = "placeable:hold", "placeable:claim"


class TestHints(holding.HoldTestCase):
    def assert_rejected(self, flavor, hints, code, reason, caller=None, **fields):
        answer = self.post_server(caller or self.p, flavor, hints, **fields)
        return self.assert_error(answer, code, reason=reason)

    def assert_nothing_was_accepted(self):
        self.assertEqual(
            [], self.sandbox.sql("nova_api", "SELECT 1 FROM request_specs")
        )

    def test_each_form_takes_what_it_names(self):
        self.nodes("16:32768:100")
        flavor = self.size(1, 1)
        better = self.book(self.p, shape(1, 1))
        shapes = shape(4, 4), shape(3, 3), shape(2, 2)
        claim = self.book(self.p, *shapes, name="ci / ü", match="explicit")
        (largest,) = (hold["id"] for hold in claim["holds"] if hold["entry"] == 0)
        for hints, entry in (
            ({HOLD: largest.upper()}, 0),
            ({CLAIM: "ci / ü"}, 2),
            ({CLAIM: claim["id"]}, 1),
        ):
            server = self.create(self.p, flavor, hints)
            self.assertEqual(entry, self.hold_of(claim, server)["entry"])

        self.create(self.p, flavor, {HOLD: "none"})
        self.assert_counts(better, available=1)
        (event,) = self.events(self.p, "hold_missed")
        self.assertEqual({"reason": "opted_out"}, event["details"])

        self.assert_rejected(flavor, {HOLD: largest}, 409, "hold_consumed")
        self.assert_rejected(flavor, {CLAIM: claim["id"]}, 409, "no_hold_available")

    def test_a_malformed_hint_is_a_400(self):
        self.nodes("4:8192:100")
        flavor, id_ = self.size(1, 1), str(uuid.uuid4())
        for hints in (
            {"placeable:hodl": id_},
            {"Placeable:hold": id_},
            {HOLD: "first"},
            {HOLD: [id_, id_]},
            {HOLD: {"id": id_}},
            {CLAIM: ""},
            {CLAIM: 7},
            {HOLD: id_, CLAIM: "ci"},
            {"placeable:require_with_tag": [None]},
        ):
            self.assert_error(self.post_server(self.p, flavor, hints), 400)
        server = {"name": "s", "imageRef": IMAGE_ID, "flavorRef": flavor}
        body = {"server": server, "OS-SCH-HNT:scheduler_hints": {"placeable:x": "y"}}
        error = self.assert_error(self.p.compute.post("/servers", body), 400)
        self.assertIn("placeable:x", error["message"])
        self.assert_nothing_was_accepted()

    def test_what_cannot_be_taken_is_refused_before_nova_accepts_the_create(self):
        self.nodes("4:8192:100")
        flavor = self.size(2, 4)
        claim = self.book(self.p, shape(2, 4), name="ci")
        hold = claim["holds"][0]["id"]
        for hints in ({HOLD: hold}, {CLAIM: "ci"}, {CLAIM: claim["id"]}):
            self.assert_rejected(flavor, hints, 404, "not_found", self.q)
        self.assert_rejected(flavor, {HOLD: str(uuid.uuid4())}, 404, "not_found")

        large = self.size(2, 5)
        for hints in ({HOLD: hold}, {CLAIM: "ci"}):
            self.assert_rejected(large, hints, 409, "hold_too_small")
            self.assert_rejected(flavor, hints, 409, "no_hold_available", max_count=2)
        beside_db = {HOLD: hold, "placeable:require_with_tag": "db"}
        self.assert_rejected(flavor, beside_db, 409, "hold_affinity")

        # What Nova refuses, it refuses in its own words.
        self.assertIn("badRequest", self.post_server(self.p, "?", {HOLD: hold}).json)
        self.assertIn(
            "forbidden", self.post_server(self.reader, flavor, {HOLD: hold}).json
        )

        self.update_service("node-1", status="disabled")
        self.await_holds(claim, ("displaced", ""))
        self.assert_rejected(flavor, {HOLD: hold}, 409, "hold_displaced")
        self.expire(self.p, claim)
        for hints in ({HOLD: hold}, {CLAIM: "ci"}, {CLAIM: claim["id"]}):
            self.assert_rejected(flavor, hints, 409, "claim_ended")
        self.assert_nothing_was_accepted()

    def test_a_live_check_refuses_the_holds_node_and_never_falls_back(self):
        self.nodes("4:8192:100", Node("far", 2, 4096, 100, zone="z"))
        claim = self.book(self.p, shape(4, 8))
        hold = claim["holds"][0]["id"]
        for hints in ({HOLD: hold}, {CLAIM: claim["id"]}):
            error = self.assert_rejected(
                self.size(2, 4), hints, 507, "does_not_fit", availability_zone="z"
            )
            self.assert_fields(
                error, stage="is_hypervisor", hold_id=hold, hold_retained=True
            )
            self.assertNotIn("node-1", str(error))
        self.assert_nothing_was_accepted()

    def test_of_two_accepted_creates_that_name_one_hold_the_second_fails(self):
        self.nodes("8:16384:100")
        flavor = self.size(2, 4)
        claim = self.book(self.p, shape(2, 4))
        with self.allocations_stalled():
            for _ in range(2):
                self.start(self.p, flavor, {HOLD: claim["holds"][0]["id"]})
        statuses = sorted(server["status"] for server in self.settle(self.p))
        self.assertEqual(["ACTIVE", "ERROR"], statuses)
        self.assertEqual(1, len(self.events(self.p, "create_refused")))

    def test_an_alternate_whose_hold_was_lost_gives_a_named_create_no_free_room(self):
        self.nodes("2x8:16384:100")
        claim = self.book(self.p, shape(2, 4, count=2, spread=True))
        lost, other = self.show(claim)["holds"]
        # The guard answers 409 to binding the older hold, as if a rival had been first.
        self.sandbox.sql(
            "placement",
            "CREATE TRIGGER rival AFTER UPDATE OF server_id ON placeable_holds "
            f"WHEN OLD.uuid = '{lost['id']}' BEGIN "
            "UPDATE placeable_amounts SET amount = 999999 WHERE hold_id = OLD.id; END",
        )
        self.addCleanup(self.sandbox.sql, "placement", "DROP TRIGGER rival")
        self.sandbox.computes.fail(other["host"])
        self.create(self.p, self.size(2, 4), {CLAIM: claim["id"]}, expect="ERROR")
        (event,) = self.events(self.p, "consumed")
        self.assertEqual(other["id"], event["hold_id"])

    def test_a_hint_binds_the_first_build_only(self):
        self.nodes("2x4:8192:100")
        claim = self.book(self.p, shape(2, 4))
        server = self.create(self.p, self.size(2, 4), {CLAIM: claim["id"]})
        self.release(self.p, claim)
        self.act(self.admin, server, "migrate", expect="VERIFY_RESIZE")
        self.act(self.p, server, "confirmResize")
        self.act(self.p, server, "shelve", expect="SHELVED_OFFLOADED")
        self.act(self.p, server, "unshelve")
