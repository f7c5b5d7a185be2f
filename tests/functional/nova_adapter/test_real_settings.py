"""Settings that deployment tools ship, and that differ from service to service."""

import json
import re
import time

from tests.functional import asking, operated
from tests.functional.asking import node
from tests.functional.base import IMAGE_ID
from tests.functional.plugin import GB, ROOT, shape
from tests.functional.whole import test_end_to_end

UNCHECKED = "placeable_quota_unchecked_projects"


class TestOptionsOfOneService(operated.OperatedTestCase):
    def assert_served(self, flavor, **keys):
        """A shape that fills one of the nodes a and b is asked about, held and used."""
        asked = {"flavor": flavor, **keys}
        self.assert_most(2, asked)
        self.assertEqual(2, self.headroom()[flavor]["fits"])
        claim = self.book(self.p, asked)
        first = self.only_hold(claim)["host"]
        (other,) = {"a", "b"} - {first}
        self.assertEqual(1, self.headroom()[flavor]["fits"])
        drain = self.post(self.admin, {"drain_host": first})
        self.assert_fields(drain.ok(), fits=True)
        self.update_service(first, status="disabled")
        self.await_holds(claim, ("available", other))
        server = self.create(self.p, flavor, {"placeable:claim": claim["id"]})
        self.assertIsNotNone(self.hold_of(claim, server))
        self.assertIn("stage=", self.refused(self.q, flavor))
        self.update_service(first, status="enabled")
        drain = self.post(self.admin, {"drain_host": other})
        self.assert_fields(drain.ok(), fits=True, placed=1)

    def test_a_shape_with_no_image_passes_the_image_type_prefilter(self):
        self.nodes(node("a", 4, 8), node("b", 4, 8))
        self.assert_most(2, shape(4, 8))
        self.assert_most(2, shape(4, 8, boot_from_volume=True))
        self.assert_served(self.size(4, 8))

    def test_a_shapes_image_keeps_it_off_hosts_that_cannot_run_its_format(self):
        self.nodes(node("a", 4, 8), node("b", 8, 16))
        self.update_provider(
            "b", "traits", lambda old: sorted(set(old) - {"COMPUTE_IMAGE_TYPE_RAW"})
        )
        flavor = self.size(4, 8)
        self.assert_most(1, {"flavor": flavor, "image": IMAGE_ID})
        claim = self.book(self.p, {"flavor": flavor, "image": IMAGE_ID})
        self.create(self.p, flavor)
        self.assert_holds(claim, ("consumed", "a"))

    def test_a_device_alias_that_the_scheduler_lacks_is_resolved_by_the_api(self):
        self.nodes(
            node("a", 8, 16, pci_devices=1),
            node("b", 8, 16, pci_devices=1),
            node("plain", 64, 64),
        )
        gpu = self.size(8, 1, {"pci_passthrough:alias": "gpu:1"})
        self.assert_served(gpu, image=IMAGE_ID)

    def test_a_filter_finds_the_fields_of_real_images_and_servers(self):
        self.nodes(node("a", 4, 8))
        flavor = self.size(1, 1, {"vendor:pry": "yes"})
        self.book(self.q, {"flavor": flavor, "image": IMAGE_ID})
        self.assert_most(3, {"flavor": flavor, "image": IMAGE_ID})
        self.assert_most(3, {"flavor": flavor})
        self.assertEqual(3, self.headroom()[flavor]["fits"])
        self.create(self.p, flavor)
        self.assertNotIn("Traceback", self.log("scheduler"))

    def test_holds_within_the_apis_quota_outlast_the_schedulers_lower_one(self):
        self.nodes("32:65536:100")
        # The warning comes once, so the project must be one that upkeep has not seen.
        owner = self.new_project()
        self.assert_error(self.post_claim(owner, shape(1, 1, 21)), 403)
        claim = self.book(owner, shape(1, 1, 15))
        self.await_a_pass()
        self.assert_counts(claim, available=15)
        self.wait_for(lambda: self.metric(UNCHECKED) == 1)
        self.assertRegex(self.log("scheduler"), f"WARNING .*{owner.project_id}")
        self.release(owner, claim)
        self.wait_for(lambda: self.metric(UNCHECKED) == 0)


class TestAllocationRatios(operated.OperatedTestCase):
    """MariaDB keeps a ratio in single precision, so 1,000 times 0.9 is below 900."""

    def test_dry_runs_bookings_and_creates_agree_at_the_last_gigabyte(self):
        for ratio, disk, count in (
            (0.9, 900, 1),
            (0.9, 899, 1),
            (0.7, 350, 2),
            (1.1, 550, 2),
        ):
            self.nodes("8:16384:1000")
            self.set_inventory("node-1", "DISK_GB", allocation_ratio=ratio)
            flavor = self.flavor(1, GB, disk)
            asked = {"flavor": flavor, "count": count}
            answer, room = self.ask(self.p, asked), self.headroom()[flavor]["fits"]
            booking = self.post_claim(self.p, asked)
            if booking.status == 201:
                self.release(self.p, booking.json["claim"])
            servers = [self.create(self.p, flavor, expect=None) for _ in range(count)]
            built = [server["status"] for server in servers].count("ACTIVE")
            fits = built == count
            self.assertEqual(
                (fits, built, 201 if fits else 507, False),
                (answer["fits"], room, booking.status, answer.get("transient", False)),
                (ratio, disk, answer),
            )


class TestDisabledCell(operated.OperatedTestCase):
    def set_disabled(self, disabled):
        """Schedulers read this as they start."""
        change = "UPDATE cell_mappings SET disabled = :disabled WHERE name = 'cell2'"
        self.sandbox.sql("nova_api", change, disabled=disabled)

    def test_nothing_waits_for_a_disabled_cell_whose_database_hangs(self):
        self.nodes(node("a", 16, 32), node("b", 8, 16), node("far", 64, 64, cell=2))
        flavor = self.size(1, 1)
        far = self.book(self.q, shape(32, 1))
        self.assert_holds(far, ("available", "far"))
        self.addCleanup(self.set_disabled, False)
        self.set_disabled(True)
        for host in self.sandbox.site.settings.scheduler_hosts:
            # With the API's quota, upkeep counts the projects' servers too.
            self.stop_to_configure(host, f"{host}.conf", "quota.instances=20")
        self.sandbox.start("scheduler")
        claim = self.book(self.p, {"flavor": flavor, "count": 2})

        # The test's own polling must not wait for it either.
        self.patch(self.sandbox, "reachable_cell_databases", lambda: ["nova_cell1"])
        lock = "LOCK TABLES compute_nodes WRITE, instances WRITE, pci_devices WRITE"
        with self.session("nova_cell2", lock):
            for _ in range(2):
                self.promptly(self.create, self.q, flavor, {"placeable:hold": "none"})
                self.promptly(self.create, self.p, flavor)
                self.promptly(self.assert_fits, {"flavor": flavor, "count": 3})
                self.promptly(self.show, claim)
                self.promptly(self.show, far)
                self.promptly(self.await_a_pass)
            self.promptly(self.assert_counts, claim, consumed=2)
            self.promptly(self.book, self.p, {"flavor": flavor})
            self.promptly(self.create, self.q, flavor)


class KollaTestCase(operated.WatchedTestCase):
    """Nova's user for Placement has the role ``admin``, and not ``service``."""

    GRACE = 5
    options = (
        "placement.username=admin",
        "placement.project_name=admin",
        "placeable.upkeep_interval=0.5",
        f"placeable.over_quota_grace_period={GRACE}",
    )


class TestPlacementUser(KollaTestCase, test_end_to_end.EndToEndTestCase):
    def test_every_hook_works_for_a_user_that_is_only_an_admin(self):
        self.nodes("3x4:8192:100")
        self.pass_through_every_hook()
        checks = json.loads(self.status().stdout)["checks"]
        results = {check["check"]: check["result"] for check in checks}
        self.assertEqual(0, results["Placement hook"], checks)

    def test_each_call_of_the_ledger_takes_either_role_and_refuses_a_member(self):
        sample = (asking.REPOSITORY / "etc/placement-policy.yaml.sample").read_text()
        paths = re.findall(r"# POST +(\S+)", sample)
        self.assertIn("/placeable/v3/ping", paths)
        service = self.admin.new_user(self.service, roles=["service"])
        for path in paths:
            # No call has this field, so those that are let in do nothing.
            found = [
                caller.placement.post(path, {"unknown": 1}).status
                for caller in (self.admin, service, self.p, self.reader)
            ]
            self.assertEqual(
                [False, False, True, True], [status == 403 for status in found], path
            )
        for caller in (self.admin, service):
            caller.placement.post("/placeable/v3/ping", {}).ok()


class TestQuotaGracePeriod(KollaTestCase):
    def test_holds_are_displaced_only_after_an_unbroken_spell_over_quota(self):
        self.nodes("16:32768:100")
        self.set_quota(self.p, cores=4)
        old, new = (self.book(self.p, shape(2, 4)) for _ in range(2))
        self.set_quota(self.p, cores=2)
        self.await_a_pass()
        self.set_quota(self.p, cores=4)
        self.await_a_pass()
        if self.show(new)["counts"]["displaced"]:  # The machine was that slow.
            self.p.compute.post(f"{ROOT}/claims/{new['id']}/rebook", {}).ok()

        since = time.monotonic()
        self.set_quota(self.p, cores=2)
        self.await_holds(new, ("displaced", ""))
        self.assertGreaterEqual(time.monotonic() - since, self.GRACE)
        self.assert_counts(old, available=1)
        self.assertEqual("over_quota", self.reasons("displaced")[-1])
        self.assertEqual(0, self.metric(UNCHECKED))
