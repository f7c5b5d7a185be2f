"""One request id leads an operator through the API, the scheduler and the ledger."""

from tests.functional import holding
from tests.functional.plugin import shape

LEVELS = "DEFAULT.default_log_levels=placeable_plugin=DEBUG"


class TestLogs(holding.HoldTestCase):
    options = (*holding.HoldTestCase.options, LEVELS)

    def lines(self, part, answer):
        """What one part of the plugin logged under the request id of an answer."""
        return "\n".join(
            line
            for line in self.log("placement" if part == "ledger" else part).splitlines()
            if f" placeable_plugin.{part}." in line
            and answer.headers["X-OpenStack-Request-Id"] in line
        )

    def at_info(self, service, *words):
        return [
            line
            for line in self.log(service).splitlines()
            if all(word in line for word in (" INFO placeable_plugin.", *words))
        ]

    def test_a_booking_and_a_create_can_be_followed_by_their_request_ids(self):
        self.nodes("1x8:16384:100")
        self.sandbox.configure("placement.conf", LEVELS)
        self.sandbox.restart("placement")

        booking = self.post_claim(self.p, shape(1, 1), shape(4, 4))
        claim = booking.ok()["claim"]
        self.assertIn("Serving POST /claims", self.lines("api", booking))
        self.assertIn("node-1", self.lines("scheduler", booking))
        self.assertIn(f"Writing claim {claim['id']}", self.lines("ledger", booking))

        refused = self.put_claim(self.p, claim, {"If-Match": '"99"'}, expires_in=60)
        reason = self.assert_error(refused, 412)["reason"]
        self.assertIn(reason, self.lines("api", refused))
        self.assertIn(reason, self.lines("ledger", refused))

        create = self.post_server(self.p, self.size(4, 4))
        (server,) = self.assert_all_active(self.p, 1)
        taken = self.hold_of(claim, server)["id"]
        (small,) = {hold["id"] for hold in claim["holds"]} - {taken}
        steering = self.lines("scheduler", create)
        self.assertIn(f"Hold {small} is passed over: hold_too_small", steering)
        self.assertIn(f"{server['id']} takes hold {taken} on host node-1", steering)
        self.assertIn(
            f"binds hold {taken} to {server['id']}", self.lines("ledger", create)
        )

    def test_a_refusal_by_the_guard_and_a_move_by_upkeep_are_logged_at_info(self):
        self.nodes("2x8:16384:100")
        claim = self.book(self.p, shape(8, 8))
        hold = self.only_hold(claim)
        (other,) = {"node-1", "node-2"} - {hold["host"]}

        consumer = "c1a7f5d2-93b4-4e0a-8a53-0d6c2f1b7e44"
        body = {
            "allocations": {self.provider(hold["host"]): {"resources": {"VCPU": 1}}},
            "project_id": self.q.project_id,
            "user_id": self.q.user_id,
            "consumer_generation": None,
            "consumer_type": "INSTANCE",
        }
        answer = self.admin.placement.put(f"/allocations/{consumer}", body)
        self.assertEqual(409, answer.status, answer.text)
        self.assertTrue(self.at_info("placement", consumer, "held by a claim"))

        self.update_service(hold["host"], status="disabled")
        self.wait_for(
            lambda: self.at_info("scheduler", hold["id"], f"moves to {other}")
        )
