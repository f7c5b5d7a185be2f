"""Quota under each of Nova's drivers, and the ledger's own ceilings."""

from placeable_plugin.sandbox import accounts
from tests.functional import plugin
from tests.functional.base import Node, Resident
from tests.functional.plugin import GB, ROOT, shape


class QuotaTests:
    """The cloud is so large that only quota can refuse."""

    cores, ram = "cores", "ram"

    def setUp(self):
        super().setUp()
        resident = Resident(2, 2 * GB, 1, "tenant-a")
        self.nodes(Node("node", 64, 128 * GB, 1000, residents=[resident]))

    def set_quota(self, **limits):
        path = f"/os-quota-sets/{self.tenant_a.project_id}"
        self.admin.compute.put(path, {"quota_set": {**limits, "force": True}}).ok()

    def assert_over(self, answer, check):
        self.assert_error(
            answer,
            403,
            reason="over_quota",
            check=check,
            cause="quota",
            transient=False,
        )

    def test_holds_and_servers_share_one_quota_and_nothing_counts_twice(self):
        a, flavor = self.tenant_a, self.size(2, 4)
        self.set_quota(cores=6)
        self.assert_over(self.post_claim(a, shape(2, 4, 3)), self.cores)
        claim = self.book(a, shape(2, 4))
        self.create(a, flavor)
        self.put_claim(a, claim, shapes=[shape(2, 4, 2)]).ok()
        self.assert_over(self.post_claim(a, shape(1, 1)), self.cores)
        self.assert_over(self.put_claim(a, claim, shapes=[shape(2, 4, 3)]), self.cores)
        self.create(a, flavor)
        self.assert_counts(claim, consumed=2)
        self.assertEqual(403, self.post_server(a, flavor).status)

        self.set_quota(cores=1)
        self.put_claim(a, claim, expires_in=7200, shapes=[shape(2, 4)]).ok()
        self.release(a, claim)

    def test_each_available_hold_counts_as_a_server(self):
        a = self.tenant_a
        self.set_quota(instances=3, ram=8 * GB)
        self.assert_over(self.post_claim(a, shape(1, 1, 3)), "instances")
        self.assert_over(self.post_claim(a, shape(1, 7)), self.ram)
        claim = self.book(a, shape(1, 3, 2))
        # What a change gives up, it may book again.
        self.put_claim(a, claim, shapes=[shape(4, 6)]).ok()
        booking = self.post_claim(self.admin, shape(1, 1), project_id=a.project_id)
        self.assert_over(booking, self.ram)

    def test_adoption_costs_only_what_the_server_leaves_held(self):
        a = self.tenant_a
        (server,) = a.compute.get("/servers").ok()["servers"]
        self.set_quota(instances=1, cores=3)
        claim = self.book(a, shape(3, 2, servers=[server["id"]]))
        larger = [shape(4, 2, servers=[server["id"]])]
        self.assert_over(self.put_claim(a, claim, shapes=larger), self.cores)


class TestDatabaseQuota(QuotaTests, plugin.PluginTestCase):
    pass


class TightTestCase(plugin.PluginTestCase):
    options = (
        *plugin.PluginTestCase.options,
        "quota.count_usage_from_placement=true",
        "placeable.max_held_percent=25",
        "placeable.max_holds_per_claim=3",
        "placeable.max_claims_per_project=2",
    )


class TestQuotaCountedFromPlacement(QuotaTests, TightTestCase):
    pass


class TestUnifiedLimits(QuotaTests, plugin.PluginTestCase):
    cores, ram = "VCPU", "MEMORY_MB"
    options = (
        *plugin.PluginTestCase.options,
        "quota.driver=nova.quota.UnifiedLimitsDriver",
        "quota.unified_limits_resource_strategy=require",
        "quota.unified_limits_resource_list=class:VGPU",
    )
    NAMES = {
        "instances": "servers",
        "cores": "class:VCPU",
        "ram": "class:MEMORY_MB",
        "disk": "class:DISK_GB",
        "members": "server_group_members",
    }

    def set_quota(self, **limits):
        identity = self.admin.identity
        for name, limit in limits.items():
            path = f"/registered_limits?resource_name={self.NAMES[name]}"
            for old in identity.get(path).ok()["registered_limits"]:
                identity.delete(f"/registered_limits/{old['id']}").ok()
            new = {
                "service_id": accounts.fixed_id("service", "compute"),
                "region_id": accounts.REGION,
                "resource_name": self.NAMES[name],
                "default_limit": limit,
            }
            identity.post("/registered_limits", {"registered_limits": [new]}).ok()

    def test_a_groups_members_are_limited_only_once_that_is_registered(self):
        a = self.tenant_a
        body = {"server_group": {"name": "g", "policy": "soft-affinity"}}
        group = a.compute.post("/os-server-groups", body).ok()["server_group"]["id"]
        flavor, two = self.size(1, 1), shape(1, 1, 2, server_group=group)
        self.create(self.admin.new_user(a), flavor, {"group": group})
        self.assert_fields(self.ask(a, two), fits=True)
        self.set_quota(members=2)  # Another user's server counts too.
        self.assert_fields(self.ask(a, two), fits=False, placed=0, cause="quota")
        self.assert_over(self.post_claim(a, two), "server_group_members")
        self.create(a, flavor, {"group": group})
        self.assertEqual(403, self.post_server(a, flavor, {"group": group}).status)

    def test_a_limit_applies_to_any_class_and_only_where_nova_enforces_it(self):
        a = self.tenant_a
        self.add_provider("gpu", parent="node", VGPU=2)
        gpu = self.size(1, 1, {"resources:VGPU": "1"})
        self.assert_over(self.post_claim(a, {"flavor": gpu}), "VGPU")
        self.set_quota(disk=11, cores=-1)
        self.book(a, shape(32, 64, disk=10))
        self.assert_over(self.post_claim(a, shape(1, 1)), "DISK_GB")


class TestCeilings(TightTestCase):
    def assert_over(self, answer, check):
        self.assert_error(
            answer, 403, reason="over_held_limit", check=check, transient=False
        )

    def test_a_project_holds_at_most_its_share_of_any_class_rounded_up(self):
        self.nodes("2x7:32768:100")
        a = self.tenant_a
        self.assert_over(self.post_claim(a, shape(1, 1, disk=51)), "DISK_GB")
        # Waiting for room would be of no use, so that is not the answer.
        self.assert_over(self.post_claim(a, shape(7, 1, 3)), "VCPU")
        claim = self.book(a, shape(2, 1, 2))
        self.assert_over(self.post_claim(a, shape(1, 1)), "VCPU")
        self.put_claim(a, claim, shapes=[shape(4, 1)]).ok()
        self.book(self.tenant_b, shape(4, 1))
        # Only room that no server uses is held.
        self.create(a, self.size(3, 1))
        self.book(a, shape(3, 1))

    def test_an_admin_may_book_past_a_share_and_the_project_may_keep_it(self):
        self.nodes("1x8:32768:100")
        a = self.tenant_a
        given = self.book(self.admin, shape(2, 1, 3), project_id=a.project_id)
        self.put_claim(a, given, expires_in=7200, shapes=[shape(2, 1, 2)]).ok()
        self.assert_over(self.put_claim(a, given, shapes=[shape(2, 1, 3)]), "VCPU")

    def test_claims_and_holds_are_limited_in_number(self):
        self.nodes("1x64:131072:1000")
        a = self.tenant_a
        for count in (4, 2**31 - 1):
            self.assert_over(
                self.post_claim(a, shape(1, 1, count)), "max_holds_per_claim"
            )
        claim = self.book(a, shape(1, 1, 3))
        answer = self.put_claim(a, claim, shapes=[shape(1, 1, 3), shape(2, 1)])
        self.assert_over(answer, "max_holds_per_claim")
        self.book(a, shape(1, 1))
        self.assert_over(self.post_claim(a, shape(1, 1)), "max_claims_per_project")
        self.put_claim(a, claim, name="renamed").ok()
        self.release(a, claim)
        self.book(a, shape(1, 1))
        self.assert_fields(
            a.compute.get(f"{ROOT}/").ok()["limits"],
            max_holds_per_claim=3,
            max_claims_per_project=2,
            max_held_percent=25,
        )


class TestAggregateLimits(plugin.PluginTestCase):
    def test_limits_are_a_floor_and_never_a_cap(self):
        self.nodes("2x4:16384:100")
        a, b, admin = self.tenant_a, self.tenant_b, self.admin
        flavor = self.size(2, 1)
        claim = self.book(admin, project_id=a.project_id, limits={"cpus": 4})
        answer = self.post_claim(admin, project_id=b.project_id, limits={"cpus": 5})
        self.assert_error(answer, 507, stage="capacity_guard", transient=True)
        theirs = self.book(b, shape(2, 1))
        self.create(b, flavor, {"placeable:hold": "none"})
        self.assert_error(self.post_claim(b, shape(1, 1)), 507, stage="capacity_guard")
        self.refused(b, flavor, {"placeable:hold": "none"})
        self.assert_error(self.put_claim(admin, claim, limits={"cpus": 5}), 507)

        self.release(b, theirs)
        grown = self.put_claim(a, claim, shapes=[shape(2, 1, 3)]).ok()["claim"]
        self.assertEqual({"cpus": 6}, grown["limits"])
        self.assert_error(self.put_claim(admin, claim, limits={"cpus": 5}), 400)
        self.put_claim(a, claim, shapes=[shape(2, 1)], limits=None).ok()
        self.assertEqual({"cpus": 4}, self.show(claim)["limits"])
        self.assertIsNone(
            self.put_claim(admin, claim, limits=None).ok()["claim"]["limits"]
        )
        self.book(b, shape(2, 1, 2))

    def test_only_a_claim_with_limits_may_have_no_shapes(self):
        self.nodes("1x4:16384:100")
        claim = self.book(self.admin, shapes=[], limits={"cpus": 2})
        self.put_claim(self.admin, claim, shapes=[shape(1, 1)]).ok()
        self.assert_error(
            self.put_claim(self.admin, claim, shapes=[], limits=None), 400
        )
        emptied = self.put_claim(self.admin, claim, shapes=[]).ok()["claim"]
        self.assert_fields(emptied, holds=[], limits={"cpus": 2})
