"""Dry runs on a cloud with two cells, special hardware and more filters."""

import sqlalchemy as sa

from tests.functional import base, plain_walk
from tests.functional.asking import THIRD_PARTY, node, tagged
from tests.functional.plugin import shape
from tests.functional.scheduler import test_holdable

PINNED = {"hw:cpu_policy": "dedicated"}
DEVICE = {"pci_passthrough:alias": "device:1"}


class OperatorTestCase(test_holdable.HoldableTestCase):
    cells = 2
    options = (
        f"{base.NUMA_AND_PCI},AggregateNumInstancesFilter,AggregateIoOpsFilter,"
        "AggregateInstanceExtraSpecsFilter,DifferentHostFilter,HeadroomFilter",
        f"filter_scheduler.available_filters={THIRD_PARTY}.HeadroomFilter",
        "filter_scheduler.weight_classes=nova.scheduler.weights.all_weighers,"
        f"{THIRD_PARTY}.FavouriteWeigher",
        "filter_scheduler.max_io_ops_per_host=100",
        "scheduler.limit_tenants_to_placement_aggregate=true",
        "oslo_messaging_notifications.driver=log",
    )

    def fill(self, flavor, count, **fields):
        """The dry run and real creates agree that exactly this many fit."""
        answer = self.assert_most(count, {"flavor": flavor}, **fields)
        for host in self.placed_on({"flavor": flavor, "count": count}):
            self.assertEqual(host, self.host_of(self.create(self.tenant_a, flavor)))
        answer = self.assert_refused({"flavor": flavor}, stage=answer["stage"])
        self.assert_create_fails_alike(answer, flavor)
        return answer


class TestHardware(OperatorTestCase):
    def test_pinned_members_fill_numa_cells_one_by_one(self):
        self.nodes(
            node("a", 16, 16, numa_cells=2, dedicated_cpus=12), node("b", 32, 32)
        )
        self.assert_most(
            1,
            {"flavor": self.size(12, 2, PINNED | {"hw:numa_nodes": "2"})},
            check="PCPU",
        )
        self.assert_refused({"flavor": self.size(8, 1, PINNED)}, transient=False)
        # Twelve would do for three, but each cell has six.
        answer = self.fill(self.size(4, 1, PINNED), 2, stage="sufficient_idle_cpu")
        self.assert_fields(answer, check="NUMATopologyFilter", transient=True)

    def test_members_use_up_pci_devices(self):
        self.nodes(node("a", 8, 16, pci_devices=2), node("b", 32, 32))
        three = self.size(1, 1, {"pci_passthrough:alias": "device:3"})
        self.assert_refused({"flavor": three}, transient=False, holdable=False)
        answer = self.fill(self.size(1, 1, DEVICE), 2, stage="sufficient_idle_cpu")
        self.assert_fields(answer, check="PciPassthroughFilter", transient=True)

    def test_members_use_up_vgpus_on_child_providers(self):
        self.nodes(node("a", 8, 16), node("b", 32, 32))
        for name in "gpu-1", "gpu-2":
            self.add_provider(name, "a", VGPU=1)
        self.add_traits("gpu-2", "CUSTOM_FAST")
        pair = self.size(1, 1, {"resources:VGPU": "2"})
        self.assert_refused({"flavor": pair}, check="VGPU", transient=False)
        fast = {"resources1:VGPU": "1", "trait1:CUSTOM_FAST": "required"}
        self.assert_most(1, {"flavor": self.size(1, 1, fast)}, check="VGPU")
        flavor = self.size(1, 1, {"resources:VGPU": "1"})
        answer = self.fill(flavor, 2, stage="sufficient_idle_cpu", holdable=False)
        self.assert_fields(answer, check="VGPU", transient=True)

    def test_shared_storage_is_counted_once(self):
        self.nodes(node("a", 8, 16), node("b", 9, 17))
        self.share_storage(25, "a", "b")
        self.fill(
            self.flavor(1, 1024, 10),
            2,
            stage="sufficient_free_disk",
            cause="saturation",
            transient=False,
            holdable=False,
        )


class TestFilters(OperatorTestCase):
    def test_aggregates_fence_flavors_and_tenants(self):
        self.nodes(node("ssd", 4, 8), node("ours", 8, 16), node("other", 16, 32))
        self.aggregate("ssd", ssd="true")
        flavor = self.size(1, 1, {"aggregate_instance_extra_specs:ssd": "true"})
        self.assertEqual(["ssd"], self.candidates({"flavor": flavor}))
        self.aggregate("ours", filter_tenant_id=self.tenant_a.project_id)
        self.assertEqual(["ours"], self.candidates(shape(2, 2)))
        self.assertTrue(self.ask(self.tenant_b, {"flavor": flavor})["fits"])
        answer = self.assert_refused({"flavor": flavor}, stage="is_hypervisor")
        self.assert_create_fails_alike(answer, flavor)

    def test_a_cap_on_servers_is_the_queue_state(self):
        self.nodes(node("a", 8, 16, residents=[tagged()]))
        self.aggregate("a", max_instances_per_host="3")
        self.fill(
            self.size(1, 1),
            2,
            stage="queue_state",
            check="AggregateNumInstancesFilter",
            transient=True,
            holdable=False,
        )

    def test_members_that_build_together_load_the_disk(self):
        self.nodes(node("a", 8, 16))
        self.aggregate("a", max_io_ops_per_host="2")
        self.assert_most(2, shape(1, 1), stage="sufficient_idle_disk", transient=True)

    def test_the_search_learns_each_hosts_cap_on_servers(self):
        small = [f"small-{number}" for number in range(14)]
        self.nodes(node("large", 64, 64), *(node(name, 8, 8) for name in small))
        self.aggregate("large", *small, max_instances_per_host="1")
        self.assert_not_holdable(shape(1, 1, 16))
        # Creates give the large host's one place to a member that fits anywhere.
        found = self.booked(shape(1, 2, 14), shape(9, 1))
        self.assertEqual([sorted(small), ["large"]], found)

    def test_a_third_party_filter_sees_each_members_charge(self):
        self.nodes(node("a", 8, 8), node("b", 8, 5))
        flavor = self.size(1, 2, {"vendor:headroom": "4096"})
        self.fill(flavor, 2, stage="is_hypervisor", check="HeadroomFilter")

    def test_a_third_party_weigher_orders_the_hosts(self):
        self.nodes(node("a", 8, 16), node("b", 1, 1), node("c", 4, 8))
        flavor = self.size(1, 1, {"vendor:favourite": "b"})
        self.assertEqual(["b", "a", "c"], self.candidates({"flavor": flavor}))
        self.assertEqual(["b", "a"], self.placed_on({"flavor": flavor, "count": 2}))
        self.assertEqual("b", self.host_of(self.create(self.tenant_a, flavor)))

    def test_a_fault_explains_novas_own_hints(self):
        self.nodes(node("a", 8, 16, residents=[tagged()]))
        (resident,) = self.settle(self.tenant_a)
        fault = self.refused(self.tenant_a, "1", {"different_host": [resident["id"]]})
        self.assertIn("stage=affinity_constraints transient=false", fault)


class TestCells(OperatorTestCase):
    def test_with_a_cell_down_a_set_fits_or_gets_no_answer(self):
        self.nodes(
            node("one", 4, 8), node("two", 4, 8, cell=2, residents=[tagged("db")])
        )
        self.assertEqual(["one", "two"], self.placed_on(shape(3, 6, 2)))
        near = shape(1, 1, affinity={"require_with_tag": ["db"]})
        self.assertEqual(["two"], self.placed_on(near))
        self.sandbox.set_cell_reachable(2, False)
        self.assertEqual(["one"], self.placed_on(shape(3, 6)))
        for asked in shape(3, 6, 2), near:
            answer = self.post(self.tenant_a, {"shapes": [asked]})
            self.assert_error(answer, 503, transient=True)
        self.sandbox.set_cell_reachable(2, True)
        self.assert_fits(shape(3, 6, 2))


class TestNoTrace(OperatorTestCase):
    def setUp(self):
        super().setUp()
        self.nodes(node("a", 8, 16, numa_cells=2, dedicated_cpus=4, pci_devices=2))
        self.special = self.size(2, 2, PINNED | DEVICE)
        self.shapes = [
            {"flavor": self.special, "count": 2, "tags": ["x"]},
            shape(2, 2, 2, server_group=self.group("affinity")),
        ]

    def rows(self):
        """Every row of Nova and Placement, but for the services' heartbeats."""
        found = {}
        for database in self.sandbox.site.settings.databases:
            engine = self.sandbox.backend.engine(database)
            for table in set(sa.inspect(engine).get_table_names()) - {"services"}:
                query = f'SELECT * FROM "{table}"'
                found[database, table] = self.sandbox.sql(database, query)
        return found

    def notifications(self):
        return self.log("scheduler").count("oslo.messaging.notification")

    def test_dry_runs_write_no_row_and_send_no_notification(self):
        claim = self.book(self.tenant_a, shape(2, 2))
        rows, notifications = self.rows(), self.notifications()
        for _ in range(3):
            self.assert_fits(*self.shapes, held=1)
            self.assert_refused(*self.shapes, shape(1, 1))
        self.assertEqual(rows, self.rows())
        self.assertEqual(notifications, self.notifications())

        self.release(self.tenant_a, claim)
        self.create(self.tenant_b, self.size(4, 16))
        self.assertGreater(self.notifications(), notifications)

    def test_a_dry_run_leaves_what_the_scheduler_keeps_as_it_was(self):
        self.age_nodes()
        body = {"shapes": self.shapes, "project_id": self.tenant_a.project_id}
        with plain_walk.process(self.sandbox) as over_there:
            before, answer, after = over_there(plain_walk.kept_around, body)
        self.assert_fields(answer, fits=True, placed=4)
        self.assertEqual(1, len(before["states"]))
        self.assertEqual(before, after)
