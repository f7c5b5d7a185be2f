"""A resize into a hold leaves the server's old hold with its migration."""

from placeable_plugin.core.protocol import ledger_calls as calls
from tests.ledger.guard.test_moves import MovesTestCase
from tests.ledger.placement import new_id, shape


class TestResizeIntoAHold(MovesTestCase):
    def setUp(self):
        super().setUp()
        self.small, self.large = self.cpus(1), self.destination(3)
        self.old, self.new = (
            self.cloud.book("a", one) for one in (self.small, self.large)
        )
        self.consume(self.old, self.small)
        self.migration = self.hand_over(self.small)

    def destination(self, cpus):
        return self.cpus(cpus, self.other)

    def servers(self):
        return [self.hold(claim)[1] for claim in (self.old, self.new)]

    def held(self):
        return [self.cloud.show(claim).holds[0].held for claim in (self.old, self.new)]

    def revert(self):
        self.assert_done(
            self.cloud.hand_over(self.migration, self.server, "a", self.small)
        )

    def test_a_confirm_frees_the_old_hold(self):
        self.consume(self.new, self.destination(2))
        self.assertEqual([self.server] * 2, self.servers())
        self.assertEqual([{}, self.destination(1)], self.held())
        self.put({}, self.migration)
        self.assertEqual([None, self.server], self.servers())
        self.assertEqual([self.small, self.destination(1)], self.held())

    def test_a_revert_frees_the_new_hold_and_the_next_resize_can_take_it(self):
        self.consume(self.new, self.large)
        self.revert()
        self.assertEqual([self.server, None], self.servers())
        self.assertEqual([{}, self.large], self.held())
        # A reschedule hands over to the same migration again.
        self.hand_over(self.small, self.migration)
        self.consume(self.new, self.large)
        self.assertEqual([self.server] * 2, self.servers())

    def test_a_revert_frees_it_although_the_server_had_no_hold(self):
        self.cloud.call(calls.EndClaim(self.old.id))
        self.consume(self.new, self.large)
        self.revert()
        self.assertEqual((next(iter(self.large)), None), self.hold(self.new))

    def test_deleting_both_allocations_frees_both(self):
        self.consume(self.new, self.large)
        for consumer in (self.server, self.migration):
            self.cloud.ok("DELETE", f"/allocations/{consumer}")
        self.assertEqual([self.small, self.large], self.held())

    def test_a_hold_for_another_server_is_not_bound(self):
        theirs = [shape({"VCPU": 3}, for_server=new_id())]
        placed = [calls.Placed(0, next(iter(self.large)), self.large)]
        claim = self.cloud.write_claim(
            self.new.id, "a", shapes=theirs, placed=placed
        ).claim
        answer = self.cloud.put(self.server, "a", self.large, [claim.holds[0].id])
        self.assert_refused(answer, "placeable.hold_unavailable")
        self.assertEqual([self.server, None], self.servers())


class TestResizeIntoAHoldInPlace(TestResizeIntoAHold):
    def destination(self, cpus):
        return self.cpus(cpus)
