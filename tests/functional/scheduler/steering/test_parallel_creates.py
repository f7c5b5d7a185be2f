"""Creates that race each other, through two schedulers and two Placements."""

import functools
import threading
from concurrent import futures

from tests.functional import hardware, holding
from tests.functional.plugin import shape


def at_once(*jobs):
    barrier = threading.Barrier(len(jobs))

    def run(job):
        barrier.wait()
        return job()

    with futures.ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


class TestParallelCreates(holding.HoldTestCase):
    backend = "servers"
    schedulers = 2
    placements = 2

    def create_at_once(self, *creates):
        """Each is the arguments of one ``start``."""
        return at_once(*(functools.partial(self.start, *one) for one in creates))

    def test_twenty_booked_members_fill_the_cloud_while_another_project_tries(self):
        self.nodes("5x9:18432:100")
        counts = {(4, 8): 5, (2, 4): 10, (1, 2): 5}
        flavors = {size: self.size(*size) for size in counts}
        claim = self.book(self.p, *(shape(*size, n) for size, n in counts.items()))
        self.create_at_once(
            *((self.p, flavors[size]) for size, n in counts.items() for _ in range(n)),
            *[(self.q, flavors[1, 2])] * 10,
        )
        self.assert_all_active(self.p, 20)
        self.assert_counts(claim, consumed=20)
        for server in self.settle(self.q):
            self.assertStartsWith(
                server["fault"]["message"], "No valid host was found."
            )

    def test_multi_creates_of_two_sizes_share_a_full_cloud(self):
        self.nodes("3x2:4096:100", "9x1:2048:100")
        claim = self.book(self.p, shape(2, 4, count=3), shape(1, 2, count=9))
        small, large = self.size(1, 2), self.size(2, 4)
        at_once(
            *(
                functools.partial(self.start, self.p, flavor, min_count=3, max_count=3)
                for flavor in (small, small, small, large)
            )
        )
        self.assert_all_active(self.p, 12)
        self.assert_counts(claim, consumed=12)

    def test_creates_beyond_the_holds_take_the_free_room(self):
        self.nodes("6x4:8192:100")
        claim = self.book(self.p, shape(1, 2, count=20))
        self.create_at_once(*[(self.p, self.size(1, 2))] * 24)
        self.assert_all_active(self.p, 24)
        self.assert_counts(claim, consumed=20)

    def test_anti_affine_creates_each_take_one_of_the_spread_holds(self):
        self.nodes("3x8:16384:100")
        claim = self.book(self.p, shape(2, 4, count=3, spread=True))
        hints = {"group": self.server_group(self.p)}
        self.create_at_once(*[(self.p, self.size(2, 4), hints)] * 3)
        servers = self.assert_all_active(self.p, 3)
        self.assertEqual(3, len({server["hostId"] for server in servers}))
        self.assert_counts(claim, consumed=3)

    def test_one_of_two_bookings_wins_and_so_does_the_holders_create(self):
        self.nodes("8:16384:100")
        callers = self.p, self.q
        answers = at_once(
            *(lambda c=c: self.post_claim(c, shape(6, 12)) for c in callers)
        )
        self.assertEqual([201, 507], sorted(answer.status for answer in answers))
        holder, other = callers if answers[0].status == 201 else callers[::-1]
        self.book(holder, shape(2, 4))
        flavor = self.size(6, 12)
        self.create_at_once((other, flavor), (holder, flavor))
        self.assert_all_active(holder, 1)
        self.assertEqual(["ERROR"], [server["status"] for server in self.settle(other)])

    def test_two_schedulers_upkeep_moves_or_displaces_each_hold_once(self):
        self.nodes("12:24576:100", "2x4:8192:100")
        with self.only_on("node-1"):
            claim = self.book(self.p, shape(1, 2, count=12))
        self.update_service("node-1", status="disabled")
        self.await_holds(
            claim,
            *[("available", "node-2"), ("available", "node-3"), ("displaced", "")] * 4,
        )
        self.expire(self.p, claim)
        self.wait_for(lambda: self.events(self.p, "ended"))
        types = [event["type"] for event in self.events(self.p)]
        self.assertEqual(
            [8, 4, 1], list(map(types.count, ("moved", "displaced", "ended")))
        )
        self.assertNotIn("Upkeep failed", self.log("scheduler"))

    def test_racing_bookings_and_creates_never_share_a_device(self):
        self.nodes(*(hardware.gpu_node(name, devices=4) for name in "ab"))
        gpu = self.size(1, 1, hardware.gpus())
        first = self.book(self.p, {"flavor": gpu, "count": 2, "spread": True})
        with futures.ThreadPoolExecutor(12) as pool:
            sent = []
            for _ in range(6):
                pool.submit(self.start, self.q, gpu)
                sent.append(pool.submit(self.post_claim, self.p, {"flavor": gpu}))
        booked = 2 + sum(answer.result().status == 201 for answer in sent)
        built = sum(server["status"] == "ACTIVE" for server in self.settle(self.q))
        self.assertEqual(8, booked + built)
        self.create_at_once(*[(self.p, gpu)] * booked)
        self.assert_all_active(self.p, booked)
        self.assert_counts(first, consumed=2)
