"""Every key of a shape, and affinity hints on real creates."""

from tests.functional import asking
from tests.functional.asking import node, tagged
from tests.functional.base import IMAGE_ID
from tests.functional.plugin import GB, shape


class TestSizes(asking.AskingTestCase):
    def test_a_flavor_is_named_by_id_or_name_and_needs_all_of_its_disks(self):
        self.nodes("64:65536:20")
        more = {"OS-FLV-EXT-DATA:ephemeral": 3, "swap": 1025, "name": "grö\N{SNOWMAN}"}
        flavor = self.flavor(1, GB, 5, **more)
        self.assert_most(2, {"flavor": flavor}, check="DISK_GB")
        self.assert_most(4, {"flavor": more["name"], "boot_from_volume": True})

    def test_disk_spec_is_summed_and_a_null_size_adds_nothing(self):
        self.nodes("64:65536:20")
        raw = {"cpus": "1", "memory": "512"}
        disks = [{"size": 4}, {"size": None}, {"size": "6"}, {}]
        self.assert_most(2, raw | {"disk_spec": disks}, stage="sufficient_free_disk")
        self.assert_fits(raw | {"disk": 20}, raw | {"count": 63}, placed=64)

    def test_the_largest_numbers_get_an_answer(self):
        self.nodes("4:8192:100")
        most = 2**31 - 1
        self.assert_refused(
            {"cpus": most, "memory": most, "disk": most}, transient=False
        )

    def test_a_raw_shape_is_fenced_like_the_smallest_flavor_that_covers_it(self):
        self.nodes(node("plain", 64, 128), node("fenced", 32, 64))
        self.add_traits("fenced", "CUSTOM_LARGE")
        self.size(10, 20, {"resources:VGPU": "1"})
        self.size(12, 24, {"trait:CUSTOM_LARGE": "required"})
        self.size(16, 32)
        self.assertEqual(["fenced"], self.candidates(shape(10, 20)))
        self.assertEqual(["plain", "fenced"], self.candidates(shape(13, 20)))

    def test_an_image_brings_its_constraints(self):
        self.nodes("2x4:8192:100")
        self.add_traits("node-2", "CUSTOM_T")
        name = "in:os:22, \N{SNOWMAN}"
        self.image(name=name, **{"trait:CUSTOM_T": "required"})
        self.assertEqual(["node-2"], self.candidates(shape(1, 1, image=name)))
        self.assert_fits(shape(1, 1, image=IMAGE_ID), shape(1, 1, image="sandbox"))
        foreign = self.image(hw_architecture="s390x")
        answer = self.assert_refused(shape(1, 1, image=foreign), stage="is_hypervisor")
        self.assert_create_fails_alike(answer, self.size(1, 1), imageRef=foreign)


class TestGroups(asking.AskingTestCase):
    def test_an_affinity_group_stays_on_one_host(self):
        self.nodes("4:8192:100", "6:12288:100")
        group = self.group("affinity", name="near")
        member = shape(2, 4, server_group="near")
        self.assert_most(3, member, stage="sufficient_idle_cpu", holdable=False)
        server = self.create(
            self.admin, self.size(2, 4), {"group": group}, host="node-1"
        )
        self.assertEqual("node-1", self.host_of(server))
        self.assertEqual(["node-1", None], self.placed_on(member, member))

    def test_max_server_per_host_counts_members_of_every_shape(self):
        self.nodes("2x8:16384:100")
        group = self.group("anti-affinity", max_server_per_host=2)
        large, small = (shape(n, n, 2, server_group=group) for n in (2, 1))
        self.assert_fits(large, small)
        self.assert_refused(large, small | {"count": 3}, shape=4, holdable=False)

    def test_soft_policies_order_the_hosts(self):
        for policy, other, unbound, bound in [
            ("soft-anti-affinity", node("b", 16, 32, disk=50), "aa", "ab"),
            ("soft-affinity", node("b", 24, 48), "ab", "aa"),
        ]:
            self.nodes(node("a", 32, 64), other)
            pair, group = {"flavor": "1", "count": 2}, self.group(policy)
            self.assertEqual(list(unbound), self.placed_on(pair))
            self.assertEqual(
                list(bound), self.placed_on(pair | {"server_group": group})
            )
            for host in bound:
                server = self.create(self.tenant_a, "1", {"group": group})
                self.assertEqual(host, self.host_of(server))


class TestTags(asking.AskingTestCase):
    def setUp(self):
        super().setUp()
        self.nodes(
            node("bare", 64, 128, residents=[tagged("db", "web", project="tenant-b")]),
            node("db", 16, 32, residents=[tagged("db"), tagged("db")]),
            node("both", 32, 64, residents=[tagged("db"), tagged("web")]),
        )

    def test_rules_match_the_projects_own_servers_in_dry_runs_and_creates(self):
        flavor = self.size(1, 1)
        for key, tags, expected in [
            ("require_with_tag", ["db", "web"], ["both"]),
            ("require_without_tag", ["web", "db"], ["bare"]),
            ("prefer_with_tag", ["db"], ["db", "both", "bare"]),
            ("prefer_without_tag", ["web"], ["bare", "db", "both"]),
        ]:
            asked = {"flavor": flavor, "affinity": {key: tags}}
            self.assertEqual(expected, self.candidates(asked), key)
            server = self.create(self.tenant_a, flavor, {f"placeable:{key}": tags})
            self.assertEqual(expected[0], self.host_of(server), key)

    def test_a_rule_that_no_node_meets_refuses_dry_run_and_create_alike(self):
        answer = self.assert_refused(
            shape(1, 1, affinity={"require_with_tag": ["gr\N{SNOWMAN}'%"]}),
            stage="affinity_constraints",
            check="require_with_tag",
            transient=False,
            holdable=False,
        )
        hints = {"placeable:require_with_tag": "gr\N{SNOWMAN}'%"}
        self.assert_create_fails_alike(answer, self.size(1, 1), hints)

    def test_members_see_each_others_tags(self):
        cache = shape(2, 2, tags=["cache"], affinity={"prefer_with_tag": ["db"]})
        client = shape(1, 1, affinity={"require_with_tag": ["cache"]})
        self.assertEqual(["db", "db"], self.placed_on(client, cache))
        loner = shape(1, 1, tags=["x"], affinity={"require_without_tag": ["x"]})
        self.assert_most(3, loner, check="require_without_tag", holdable=False)

    def test_the_servers_of_one_create_see_each_others_tags(self):
        hints = {"placeable:require_without_tag": "x"}
        self.post_server(
            self.tenant_a, self.size(1, 1), hints, tags=["x"], min_count=3
        ).ok()
        servers = [s for s in self.settle(self.tenant_a) if s["tags"] == ["x"]]
        self.assertEqual(3, len({s["hostId"] for s in servers} - {""}))

    def test_spread_parts_the_members_of_one_shape_only(self):
        spread = shape(1, 1, spread=True)
        self.assert_most(3, spread, stage="affinity_constraints", check="spread")
        self.assert_fits(spread | {"count": 3}, spread | {"count": 3})
