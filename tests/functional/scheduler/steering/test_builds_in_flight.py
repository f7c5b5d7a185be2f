"""Creates that follow each other before any compute has claimed one."""

from tests.functional import asking, holding
from tests.functional.asking import node
from tests.functional.plugin import shape
from tests.functional.sandbox import test_sandbox

HOSTS = "large", "medium", "small"


class TestBuildsInFlight(asking.AskingTestCase, holding.HoldTestCase):
    def setUp(self):
        super().setUp()
        # The weighers alone would put every server on the first.
        self.nodes(node("large", 64, 64), node("medium", 16, 16), node("small", 8, 8))

    def scheduled_to(self, flavor, hints):
        """Send a create, and return the host that the scheduler gives it."""
        server = self.start(self.p, flavor, hints)
        (host,) = self.wait_for(lambda: self.allocations(server))
        return host

    def assert_scheduled(self, expected, policy, **rules):
        flavor, hints = self.size(1, 1), {"group": self.group(policy, **rules)}
        for host in HOSTS:
            self.sandbox.computes.stop(host, silent_for=0)
        self.assertEqual(expected, [self.scheduled_to(flavor, hints) for _ in expected])
        for host in HOSTS:
            self.sandbox.computes.start(host)
        # A compute that starts takes such builds for failed, until it gets to them.
        self.wait_for(lambda: {s["status"] for s in self.settle(self.p)} == {"ACTIVE"})
        servers = self.settle(self.p)
        self.assertEqual(sorted(expected), sorted(map(self.host_of, servers)))

    def test_anti_affine_creates_go_to_three_hosts_with_no_reschedule(self):
        self.assert_scheduled(["large", "medium", "small"], "anti-affinity")

    def test_a_groups_limit_for_each_host_counts_builds_in_flight(self):
        self.assert_scheduled(
            ["large", "large", "medium"], "anti-affinity", max_server_per_host=2
        )


class TestBesideAnotherProjectsClaim(TestBuildsInFlight):
    def setUp(self):
        super().setUp()
        self.book(self.q, shape(1, 1))


class TestOnStockNova(TestBuildsInFlight):
    """What the others expect is what Nova does by itself."""

    @classmethod
    def settings(cls):
        return test_sandbox.StockTestCase.settings()
