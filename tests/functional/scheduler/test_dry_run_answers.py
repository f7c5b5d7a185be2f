"""The fields of a dry run's answer, and who may see them."""

from placeable_plugin.sandbox import accounts
from tests.functional import asking
from tests.functional.asking import node
from tests.functional.ledger import test_claim_limits
from tests.functional.plugin import GB, shape


class TestStages(asking.AskingTestCase):
    def test_a_cloud_with_no_node_is_refused_before_scheduling(self):
        self.nodes()
        answer = self.assert_refused(shape(1, 1), stage="pre_schedule", transient=False)
        self.assert_create_fails_alike(answer, self.size(1, 1))

    def test_hosts_out_of_service_are_no_hypervisors(self):
        self.nodes("3x4:8192:100")
        self.update_service("node-1", status="disabled")
        self.update_service("node-2", forced_down=True)
        self.assertEqual(["node-3"], self.candidates(shape(1, 1)))
        self.sandbox.computes.silence("node-3")
        answer = self.assert_refused(
            shape(1, 1), stage="is_hypervisor", transient=False, cause="constraint"
        )
        self.assert_create_fails_alike(answer, self.size(1, 1))

    def test_each_kind_of_room_has_its_stage_and_the_create_says_the_same(self):
        self.nodes(*(node(name, 8, 16, used=(4, 8), disk=10) for name in "ab"))
        for size, stage, check, transient, cause, advice in [
            ((9, 1, 1), "cpu_max_per_instance", "VCPU", False, "constraint", "fewer"),
            ((5, 1, 1), "sufficient_idle_cpu", "VCPU", True, "fragmentation", "later"),
            (
                (1, 17, 1),
                "sufficient_idle_memory",
                "MEMORY_MB",
                False,
                "saturation",
                "smaller",
            ),
            (
                (1, 1, 10),
                "sufficient_free_disk",
                "DISK_GB",
                True,
                "fragmentation",
                "later",
            ),
        ]:
            flavor = self.flavor(size[0], size[1] * GB, size[2])
            answer = self.assert_refused(
                {"flavor": flavor},
                stage=stage,
                check=check,
                transient=transient,
                cause=cause,
            )
            self.assertIn(advice, answer["message"])
            self.assertIn(flavor, answer["message"])
            self.assert_create_fails_alike(answer, flavor)

    def test_a_create_of_several_servers_or_on_a_named_host_is_explained_too(self):
        self.nodes(node("a", 8, 4), node("b", 8, 1))
        flavor = self.size(1, 3)
        answer = self.assert_refused({"flavor": flavor, "count": 2}, transient=False)
        self.assert_create_fails_alike(answer, flavor, min_count=2)
        for where in {"host": "b"}, {"availability_zone": "nova:b"}:
            fault = self.refused(self.admin, flavor, **where)
            self.assertIn("stage=sufficient_idle_memory transient=false", fault)

    def test_the_stage_is_the_one_that_empties_the_list(self):
        self.nodes(
            node("no-cpu", 4, 16, used=(4, 1)), node("no-ram", 4, 8, used=(1, 8))
        )
        self.assert_refused(shape(2, 4), stage="sufficient_idle_memory", transient=True)

    def test_a_node_that_is_barred_does_not_make_a_shape_transient(self):
        self.nodes(node("small", 8, 8), node("large", 8, 64, used=(1, 60)))
        self.assert_refused(shape(2, 16), transient=True)
        self.update_service("large", forced_down=True)
        self.assert_refused(
            shape(2, 16),
            stage="sufficient_idle_memory",
            transient=False,
            cause="saturation",
        )

    def test_a_full_node_that_affinity_wants_is_reported_as_full(self):
        self.nodes(node("a", 4, 8, residents=[asking.tagged("db")]), node("b", 8, 16))
        self.assert_refused(
            shape(4, 4, affinity={"require_with_tag": ["db"]}),
            stage="sufficient_idle_cpu",
            transient=True,
        )

    def test_ratios_reserved_amounts_and_units_count(self):
        self.nodes("4:8192:100")
        self.set_inventory("node-1", "VCPU", allocation_ratio=2.5, max_unit=2)
        self.assert_most(5, {"cpus": 2, "memory": 1}, check="VCPU")
        self.assert_refused(shape(3, 1), stage="cpu_max_per_instance")
        self.set_inventory("node-1", "MEMORY_MB", reserved=1)
        self.assert_most(7, shape(1, 1), check="MEMORY_MB")


class TestIndexes(asking.AskingTestCase):
    def test_shape_and_entry_are_in_request_order(self):
        self.nodes("16:20480:100")
        # The walk goes 8, 8, 3, and then has no room for the second 3.
        self.assert_refused(
            shape(1, 1, 3), shape(1, 3, 2), shape(1, 8, 2), placed=3, shape=4, entry=1
        )

    def test_an_admin_sees_the_members_in_request_order(self):
        self.nodes(node("small", 2, 4), node("large", 8, 16))
        self.assertEqual(
            ["small", "small", "large"], self.placed_on(shape(1, 2, 2), shape(8, 16))
        )

    def test_each_member_sees_the_charges_before_it(self):
        self.nodes("2x4:8192:100")
        self.assertEqual(["node-1", "node-2"] * 2, self.placed_on(shape(2, 4, 4)))
        self.assert_most(4, shape(2, 4), cause="saturation", transient=False)

    def test_an_admin_sees_the_ten_best_hosts(self):
        self.nodes(*(node(f"h{gb}", 4, gb) for gb in range(1, 13)))
        best = [f"h{gb}" for gb in range(12, 2, -1)]
        self.assertEqual(best, self.candidates(shape(1, 1)))


class TestHolds(asking.AskingTestCase):
    def test_members_take_holds_as_creates_would(self):
        self.nodes("2x4:8192:100")
        a = self.tenant_a
        self.book(a, shape(4, 8), name="open")
        self.book(a, shape(2, 4), name="named", match="explicit")
        self.assert_fits(shape(4, 8), shape(2, 4), placed=2, held=1)
        self.assert_refused(shape(2, 4, 3), placed=2, held=1, blocked_by_holds=True)
        answer = self.ask(a, shape(4, 8), use_holds=False)
        self.assert_fields(answer, fits=False, held=0, blocked_by_holds=True)
        self.assert_fields(self.ask(a, shape(2, 4), claim="named"), fits=True, held=1)
        answer = self.ask(a, shape(1, 1, 2), claim="named")
        self.assert_fields(answer, fits=False, held=1, check="hold", holdable=True)
        self.assertIn("grow the claim", answer["message"])
        body = {"shapes": [shape(1, 1)], "claim": "named"}
        self.assert_error(self.post(self.tenant_b, body), 404)

    def test_holds_are_blamed_only_when_the_set_would_fit_without_them(self):
        self.nodes("4:8192:100")
        self.book(self.tenant_b, shape(2, 4))
        answer = self.assert_refused(shape(4, 8), blocked_by_holds=True, transient=True)
        self.assertIn("is held", answer["message"])
        self.assert_refused(shape(4, 8, 2), blocked_by_holds=False)


class TestQuota(asking.AskingTestCase):
    def limit(self, **limits):
        path = f"/os-quota-sets/{self.tenant_a.project_id}"
        self.admin.compute.put(path, {"quota_set": limits}).ok()

    def test_quota_counts_running_servers_and_every_member(self):
        self.nodes(node("a", 32, 64, residents=[asking.tagged()]))
        for name, limit in ("instances", 3), ("cores", 5), ("ram", 5 * GB):
            self.limit(**{name: limit})
            self.assert_fits(shape(2, 2, 2))
            answer = self.assert_refused(
                shape(2, 2, 3),
                stage="pre_schedule",
                check=name,
                cause="quota",
                transient=False,
                shape=2,
                holdable=False,
            )
            self.assertIn("more quota", answer["message"])
            self.assert_fields(self.detail(shape(2, 2, 3)), cause="quota")
            self.assertTrue(self.ask(self.tenant_b, shape(2, 2, 3))["fits"])
            create = self.post_server(self.tenant_a, self.size(2, 2), min_count=3)
            self.assertEqual(403, create.status)
            self.limit(**{name: -1})

    def test_a_group_has_a_quota_of_members(self):
        self.nodes("8:16384:100")
        self.limit(server_group_members=2)
        member = shape(1, 1, server_group=self.group("affinity"))
        self.assert_fits(member, member)
        self.assert_refused(member, member, member, check="server_group_members")

    def test_a_set_is_not_holdable_beyond_the_quota_that_holds_leave(self):
        self.nodes("7:14336:100", "10:20480:100", "1:1024:100")
        self.update_service("node-1", forced_down=True)
        self.update_service("node-2", forced_down=True)
        self.book(self.tenant_a, shape(1, 1))
        self.update_service("node-1", forced_down=False)
        self.update_service("node-2", forced_down=False)
        shapes = shape(7, 14), shape(5, 10, 2)
        self.assert_refused(*shapes, holdable=True)
        self.limit(instances=3)
        self.assert_refused(*shapes, holdable=False)
        self.assert_error(self.post_claim(self.tenant_a, *shapes), 403)


class TestUnifiedLimits(asking.AskingTestCase):
    options = test_claim_limits.TestUnifiedLimits.options

    def test_a_limit_on_any_class_refuses_dry_run_and_create_alike(self):
        self.nodes("8:16384:100")
        identity = self.admin.identity
        limit = {
            "service_id": accounts.fixed_id("service", "compute"),
            "region_id": accounts.REGION,
            "resource_name": "class:CUSTOM_SEAT",
            "default_limit": 2,
        }
        made = identity.post("/registered_limits", {"registered_limits": [limit]})
        (limit,) = made.ok()["registered_limits"]
        self.addCleanup(identity.delete, f"/registered_limits/{limit['id']}")
        self.add_provider("seats", "node-1", CUSTOM_SEAT=8)
        flavor = self.flavor(1, 1, 1, {"resources:CUSTOM_SEAT": "1"})
        self.assert_fits({"flavor": flavor, "count": 2})
        self.assert_refused(
            {"flavor": flavor, "count": 3}, cause="quota", check="CUSTOM_SEAT", shape=2
        )
        create = self.post_server(self.tenant_a, flavor, min_count=3)
        self.assertEqual(403, create.status)
        self.assertIn("CUSTOM_SEAT", create.text)


class TestWhoSeesWhat(asking.AskingTestCase):
    def test_no_answer_to_a_tenant_names_a_host(self):
        self.nodes(
            node("secret-1", 4, 8, zone="z"), node("secret-2", 4, 8, used=(2, 4))
        )
        self.book(self.tenant_a, shape(1, 1))
        secrets = ["secret", self.provider("secret-1"), self.provider("secret-2")]
        group = self.group("anti-affinity")
        for asked in (
            shape(1, 1),
            shape(4, 8, 2),
            shape(64, 1),
            shape(4, 8, 2, availability_zone="z"),
            shape(1, 1, 3, server_group=group),
            shape(1, 1, affinity={"require_with_tag": ["db"]}),
        ):
            self.assertIn("secret", str(self.detail(asked)))
            for caller in self.tenant_a, self.reader:
                answer = self.post(caller, {"shapes": [asked]})
                self.assertNotIn("shapes", answer.ok())
                for secret in secrets:
                    self.assertNotIn(secret, answer.text)

    def test_only_an_admin_names_hosts_or_other_projects(self):
        self.nodes("2x4:8192:100")
        body = {"shapes": [shape(1, 1)]}
        self.assertEqual(401, self.post(self.anonymous, body).status)
        for field in (
            {"exclude_hosts": ["node-1"]},
            {"project_id": self.tenant_b.project_id},
        ):
            self.assert_error(self.post(self.tenant_a, body | field), 403)

    def test_an_excluded_host_takes_no_member(self):
        self.nodes("2x4:8192:100")
        answer = self.detail(shape(4, 8, 2), exclude_hosts=["node-1"])
        self.assert_fields(answer, fits=False, holdable=False, cause="saturation")
        self.assertEqual(["node-2", None], [m["node"] for m in answer["shapes"]])
        for host in "node-9", "\N{ROCKET}":
            body = {"shapes": [shape(1, 1)], "exclude_hosts": [host]}
            error = self.assert_error(self.post(self.admin, body), 400)
            self.assertIn("exclude_hosts", error["message"])
