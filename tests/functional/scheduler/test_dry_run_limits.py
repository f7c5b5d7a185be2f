"""Dry runs, bookings and creates agree on what limits them besides a node's room."""

from tests.functional import asking, holding
from tests.functional.plugin import GB, shape
from tests.functional.scheduler import test_drain

FOR_A_FLOOR = {"stage": "capacity_guard", "transient": True, "holdable": False}


class TestFloors(asking.AskingTestCase, holding.HoldTestCase):
    def grant(self, caller, **limits):
        return self.book(self.admin, project_id=caller.project_id, limits=limits)

    def test_room_under_anothers_floor_fits_only_that_project(self):
        self.nodes("2x4:8192:100")
        flavor = self.size(1, 1)
        for limits in ({"cpus": 8}, {"memory": 16 * GB}, {"disk": 200}):
            floor = self.grant(self.q, **limits)
            self.assert_refused({"flavor": flavor}, **FOR_A_FLOOR)
            booking = self.post_claim(self.p, {"flavor": flavor})
            self.assert_error(booking, 507, stage="capacity_guard")
            self.assertIn("stage=capacity_guard", self.refused(self.p, flavor))
            self.assert_fields(self.ask(self.q, {"flavor": flavor}), fits=True)
            self.release(self.admin, floor)

    def test_as_many_fit_as_the_floors_leave_room_for(self):
        self.nodes("2x4:8192:100")
        flavor = self.size(1, 1)
        self.grant(self.q, cpus=6)
        self.assert_most(2, {"flavor": flavor}, **FOR_A_FLOOR)
        for _ in range(2):
            self.create(self.p, flavor)
        self.assert_refused({"flavor": flavor}, **FOR_A_FLOOR)
        self.refused(self.p, flavor)

    def test_a_projects_own_holds_and_floor_fit_beside_anothers_floor(self):
        self.nodes("2x4:8192:100")
        flavor = self.size(2, 1)
        self.book(self.p, {"flavor": flavor})
        self.grant(self.p, cpus=4)
        self.grant(self.q, cpus=4)
        self.assert_most(2, {"flavor": flavor}, stage="capacity_guard")
        for _ in range(2):
            self.create(self.p, flavor)
        self.refused(self.p, flavor)


class TestServerGroupMembers(asking.AskingTestCase, holding.HoldTestCase):
    def setUp(self):
        super().setUp()
        self.nodes("2x16:32768:100")
        self.set_quota(self.p, server_group_members=10)
        self.id_ = self.group("soft-anti-affinity")

    def members(self, count, cpus=1):
        return shape(cpus, 1, count, server_group=self.id_)

    def assert_over_quota(self, answer):
        self.assert_error(answer, 403, reason="over_quota", transient=False)

    def test_a_claim_larger_than_a_group_may_be_is_refused_as_its_dry_run_is(self):
        for shapes in ([self.members(12)], [self.members(6), self.members(5, cpus=2)]):
            self.assert_refused(
                *shapes, stage="pre_schedule", cause="quota", holdable=False
            )
            self.assert_over_quota(self.post_claim(self.p, *shapes))
        other = self.group("soft-anti-affinity", name="other")
        self.book(self.p, self.members(10), shape(1, 1, 10, server_group=other))

    def test_a_groups_servers_and_holds_count_once_each_as_claims_grow(self):
        flavor, hints = self.size(1, 1), {"group": self.id_}
        self.create(self.p, flavor, hints)
        self.assert_over_quota(self.post_claim(self.p, self.members(10)))
        claim = self.book(self.p, self.members(5))
        self.assertIsNotNone(self.hold_of(claim, self.create(self.p, flavor, hints)))
        self.assert_over_quota(self.post_claim(self.p, self.members(5)))
        self.assert_over_quota(self.put_claim(self.p, claim, shapes=[self.members(10)]))
        self.put_claim(self.p, claim, shapes=[self.members(9)]).ok()


class TestDrainingHoldsThatKeepApart(test_drain.DrainTestCase, holding.HoldTestCase):
    def assert_no_drain(self, *hosts):
        for host in hosts:
            answer = self.ask_drain(host).ok()
            self.assert_fields(answer, fits=False, stage="affinity_constraints")

    def test_a_spread_hold_has_nowhere_to_go_but_beside_its_sibling(self):
        self.nodes("2x8:16384:100")
        self.book(self.p, shape(1, 1, 2, spread=True))
        self.assert_no_drain("node-1", "node-2")

    def test_a_consumed_sibling_keeps_a_spread_hold_away_too(self):
        self.nodes("2x8:16384:100")
        self.book(self.p, shape(1, 1, 2, spread=True))
        used = self.host_of(self.create(self.p, self.size(1, 1)))
        self.assert_no_drain(*{"node-1", "node-2"} - {used})

    def test_holds_of_an_anti_affinity_group_keep_apart(self):
        self.nodes("2x8:16384:100")
        self.book(self.p, shape(1, 1, 2, server_group=self.server_group(self.p)))
        self.assert_no_drain("node-1", "node-2")

    def test_the_spread_holds_of_each_claim_may_share_a_third_host(self):
        self.nodes("2x16:32768:100", "2:2048:100")
        for _ in range(2):
            claim = self.book(self.p, shape(1, 1, 2, spread=True))
            self.assert_holds(claim, ("available", "node-1"), ("available", "node-2"))
        self.assert_fields(self.ask_drain("node-1").ok(), fits=True)
        without = self.ask_drain("node-1", exclude_hosts=["node-3"]).ok()
        self.assert_fields(without, fits=False)
