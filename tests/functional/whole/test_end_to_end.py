"""One short pass through every hook, for each release of Nova and each server."""

from tests.functional import holding
from tests.functional.plugin import ROOT


class EndToEndTestCase(holding.HoldTestCase):
    def pass_through_every_hook(self):
        """Needs the nodes ``3x4:8192:100``."""
        p, q, whole = self.p, self.q, self.size(4, 8)
        self.assert_fields(self.ask(p, {"flavor": whole, "count": 3}), fits=True)
        self.assert_fields(
            self.ask(p, {"flavor": whole, "count": 4}),
            fits=False,
            stage="sufficient_idle_cpu",
        )

        claim = self.book(p, {"flavor": whole, "count": 2})
        self.assert_error(self.post_claim(q, {"flavor": whole, "count": 2}), 507)
        rival = self.create(q, whole)
        self.assertIn("stage=sufficient_idle_cpu", self.refused(q, whole))

        server = self.create(p, whole, {"placeable:claim": claim["name"]})
        first, second = self.host_of(server), self.host_of(rival)
        (third,) = {"node-1", "node-2", "node-3"} - {first, second}
        self.assert_holds(claim, ("consumed", first), ("available", third))

        # The guard alone stands in the way of a write that no scheduler made.
        path = f"/allocations/{rival['id']}"
        body = self.admin.placement.get(path).ok()
        body["allocations"] = {self.provider(third): {"resources": {"VCPU": 1}}}
        body["consumer_type"] = "INSTANCE"
        self.assertEqual(409, self.admin.placement.put(path, body).status)

        self.delete(q, rival)
        self.act(self.admin, server, "migrate", expect="VERIFY_RESIZE")
        self.act(p, server, "confirmResize")
        self.await_holds(claim, ("consumed", second), ("available", third))

        self.update_service(third, status="disabled")
        self.await_holds(claim, ("consumed", second), ("available", first))

        self.delete(p, server)
        self.assert_counts(claim, available=2)
        total = self.admin.compute.get(f"{ROOT}/resources").ok()["total"]
        self.assert_fields(total["cpus"], capacity=8, held=8, free=0)
        self.release(p, claim)
        self.assert_fields(self.ask(q, {"flavor": whole, "count": 2}), fits=True)


class TestEndToEnd(EndToEndTestCase):
    def test_room_is_asked_about_booked_used_moved_and_tended(self):
        self.nodes("3x4:8192:100")
        self.pass_through_every_hook()
