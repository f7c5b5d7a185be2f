"""A worker that was left without the plugin gives no held room away, and is named."""

import json

import yaml

from tests.functional import asking, operated
from tests.functional.asking import node
from tests.functional.plugin import ROOT, shape

FAILURE = 2


class HalfEnabledTestCase(operated.OperatedTestCase):
    def without_the_plugin(self, service, file, option):
        """Run a service with this option until the test ends."""
        self.nodes(
            node("held-1", 8, 64, zone="held"),
            node("held-2", 8, 64, zone="held"),
            *(node(f"free-{number}", 8, 8, zone="free") for number in (1, 2, 3)),
        )
        self.stop_to_configure(service, file, option)
        self.sandbox.start(service)

    def hold_a_zone(self):
        """The weighers prefer its nodes to the others."""
        asked = shape(4, 32, 4, availability_zone="held")
        for _ in range(4):
            self.assert_fits(asked)
        self.claim = self.book(self.p, asked)
        for _ in range(4):
            self.release(self.q, self.book(self.q, shape(1, 1)))
            self.q.compute.get(ROOT).ok()

    def assert_others_keep_out(self):
        small = self.size(1, 1)
        for _ in range(12):
            self.start(self.q, small, availability_zone="held")
        statuses = [server["status"] for server in self.settle(self.q)]
        self.assertEqual(["ERROR"] * 12, statuses)

        rival = self.new_project()
        for _ in range(4):
            self.start(rival, small)
        first, *_ = self.assert_all_active(rival, 4)
        self.act(self.admin, first, "migrate", expect="VERIFY_RESIZE")
        self.act(self.admin, first, "confirmResize")
        dead = self.host_of(first)
        self.update_service(dead, forced_down=True)
        self.act(self.admin, first, "evacuate", {}, expect="SHUTOFF")
        self.assertNotEqual(dead, self.host_of(first))

        for name in ("held-1", "held-2"):
            path = f"/resource_providers/{self.provider(name)}/allocations"
            self.assertEqual({}, self.admin.placement.get(path).ok()["allocations"])
        self.assert_counts(self.claim, available=4)

    def status_failures(self):
        done = self.status()
        self.assertEqual(FAILURE, done.returncode, done.stdout + done.stderr)
        checks = json.loads(done.stdout)["checks"]
        return " ".join(c["details"] for c in checks if c["result"] == FAILURE)

    def assert_alert_on(self, metric):
        alerts = (asking.REPOSITORY / "etc/prometheus-alerts.yaml").read_text()
        (group,) = yaml.safe_load(alerts)["groups"]
        self.assertIn(metric, " ".join(rule["expr"] for rule in group["rules"]))


class TestPlacementWorker(HalfEnabledTestCase):
    def setUp(self):
        super().setUp()
        # It alone keeps connections open, so every caller soon comes to stay with it.
        self.without_the_plugin(
            "placement-2",
            "placement-2-uwsgi.ini",
            "uwsgi.module=placement.wsgi.api:application",
        )

    def test_all_work_goes_on_outside_held_room_and_the_worker_is_reported(self):
        self.hold_a_zone()
        self.assert_others_keep_out()
        flavor = self.size(4, 32)
        for _ in range(4):
            self.start(self.p, flavor)
        self.assert_all_active(self.p, 4)
        self.assert_counts(self.claim, consumed=4)

        metric = "placeable_placement_without_plugin"
        self.wait_for(lambda: self.metric(metric) == 1)
        self.assert_alert_on(metric)
        self.assertIn("Placement worker", self.status_failures())


class TestScheduler(HalfEnabledTestCase):
    def setUp(self):
        super().setUp()
        self.without_the_plugin(
            "scheduler-2",
            "scheduler-2.conf",
            "filter_scheduler.enabled_filters=ComputeFilter",
        )

    def test_all_work_goes_on_outside_held_room_and_its_host_is_named(self):
        self.hold_a_zone()
        self.assert_others_keep_out()

        metric = "placeable_scheduler_without_plugin"
        for _ in range(2):  # The schedulers take calls in turn.
            named = [s.labels["host"] for s in self.samples(metric) if s.value]
            self.assertEqual(["scheduler-2"], named)
        self.assert_alert_on(metric)
        failures = self.status_failures()
        self.assertIn("scheduler-2", failures)
        self.assertNotIn("scheduler-1", failures)


class TestWhollyEnabled(HalfEnabledTestCase):
    def test_nothing_is_reported(self):
        self.nodes("4:8192:100")
        for part in ("placement", "scheduler"):
            self.assertEqual(0, self.metric(f"placeable_{part}_without_plugin"))
        done = self.status()
        self.assertEqual(0, done.returncode, done.stdout + done.stderr)
