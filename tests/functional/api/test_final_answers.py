"""What a tenant reads after a 503 stays true, and no wait for a lock is endless."""

import concurrent.futures
import contextlib
import uuid

from tests.functional import operated
from tests.functional.plugin import ROOT, shape


class FinalTestCase(operated.OperatedTestCase):
    def claims(self):
        found = self.admin.compute.get(f"{ROOT}/claims?all_projects=true").ok()
        return found["claims"]

    def assert_unavailable(self, *requests, timeout=45):
        late = concurrent.futures.wait(requests, timeout).not_done
        self.assertEqual([], [requests.index(request) for request in late])
        for request in requests:
            self.assert_error(request.result(), 503, transient=True)

    def assert_still(self, claims):
        """Once all that was under way has had its turn, these are the claims."""
        self.await_a_pass()
        self.assertEqual(claims, self.claims())


class TestLateSchedulers(FinalTestCase):
    def setUp(self):
        super().setUp()
        self.nodes("8:16384:100")
        self.asked = {"flavor": self.gated(1, 1)}
        self.claim = self.book(self.q, self.asked)
        self.new = {"id": str(uuid.uuid4()), "name": "new"}
        self.before = self.claims()

    def book_and_grow(self):
        grown = [self.asked | {"count": 2}]
        return (
            self.pool.submit(self.post_claim, self.p, self.asked, **self.new),
            self.pool.submit(self.put_claim, self.q, self.claim, shapes=grown),
        )

    @contextlib.contextmanager
    def frozen(self, services):
        with contextlib.ExitStack() as frozen:
            for leader in map(self.sandbox.processes.find, services):
                for process in (leader, *leader.children(recursive=True)):
                    process.suspend()
                    frozen.callback(process.resume)
            yield

    def assert_nothing_came_of_it_and_a_repeat_works(self):
        self.assert_still(self.before)
        self.assert_error(self.p.compute.get(f"{ROOT}/claims/{self.new['id']}"), 404)
        booked, grown = (request.result() for request in self.book_and_grow())
        self.assertEqual((201, 200), (booked.status, grown.status), booked.text)

    def test_a_scheduler_that_starts_after_the_503_books_nothing(self):
        self.sandbox.kill("scheduler")
        self.assert_unavailable(*self.book_and_grow())
        self.assertEqual(self.before, self.claims())
        self.sandbox.start("scheduler")
        self.assert_nothing_came_of_it_and_a_repeat_works()

    def assert_final_when_frozen_in_mid_walk(self, *services):
        with contextlib.ExitStack() as thaw:
            with self.gate_shut() as walks:
                requests = self.book_and_grow()
                self.wait_for(lambda: walks() == 2)
                thaw.enter_context(self.frozen(services))
            self.assert_unavailable(*requests, timeout=90)
        self.assert_nothing_came_of_it_and_a_repeat_works()

    def test_a_scheduler_that_froze_in_mid_walk_books_nothing_when_it_thaws(self):
        self.assert_final_when_frozen_in_mid_walk("scheduler-1", "scheduler-2")

    def test_an_attempt_that_the_ledger_is_not_there_to_cancel_is_outwaited(self):
        self.assert_final_when_frozen_in_mid_walk(
            "placement-1", "placement-2", "scheduler-1", "scheduler-2"
        )


class TestLocks(FinalTestCase):
    def test_a_renewal_or_delete_that_the_api_gave_up_on_is_not_made_later(self):
        self.nodes("8:16384:100")
        mine, theirs = self.book(self.p, shape(1, 1)), self.book(self.q, shape(1, 1))
        before = self.claims()
        with self.session("placement", "SELECT * FROM placeable_claims FOR UPDATE"):
            self.assert_unavailable(
                self.pool.submit(self.put_claim, self.p, mine, expires_in=86400),
                self.pool.submit(
                    self.q.compute.delete, f"{ROOT}/claims/{theirs['id']}"
                ),
            )
        self.assert_still(before)

    def test_writes_that_need_a_locked_provider_give_up_and_leave_nothing(self):
        self.nodes("8:16384:100")
        self.book(self.q, shape(1, 1))
        before = self.claims()
        allocation = {
            "allocations": {self.provider("node-1"): {"resources": {"VCPU": 1}}},
            "project_id": self.q.project_id,
            "user_id": self.q.user_id,
            "consumer_generation": None,
            "consumer_type": "INSTANCE",
        }
        placement, first, second = self.service.placement, uuid.uuid4(), uuid.uuid4()
        with self.session("placement", "SELECT * FROM resource_providers FOR UPDATE"):
            writes = [
                self.pool.submit(placement.put, f"/allocations/{first}", allocation),
                self.pool.submit(
                    placement.post, "/allocations", {str(second): allocation}
                ),
            ]
            booking = self.pool.submit(self.post_claim, self.p, shape(1, 1))
            self.assert_unavailable(booking)
            for write in writes:
                answer = write.result(timeout=10)
                self.assertIn(answer.status, (409, 503), answer.text)
        self.assert_still(before)
        for table in ("allocations", "consumers"):
            rows = self.sandbox.sql("placement", f"SELECT * FROM {table}")
            self.assertEqual([], rows)
