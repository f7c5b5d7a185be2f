"""The sandbox's nodes have hardware that Nova's own code hands out."""

import json

from tests.functional import base
from tests.functional.base import Node
from tests.functional.sandbox.test_sandbox import StockTestCase

PINNED = {"hw:cpu_policy": "dedicated"}
DEVICE = {"pci_passthrough:alias": "device:1"}


def node(name, **hardware):
    return Node(name, 16, 8192, 100, numa_cells=2, **hardware)


class HardwareTestCase(StockTestCase):
    def pinned_cpus(self, host):
        """The CPUs that are in use, for each NUMA cell."""
        query = "SELECT numa_topology FROM compute_nodes WHERE host = :host"
        ((topology,),) = self.sandbox.sql("nova_cell1", query, host=host)
        cells = json.loads(topology)["nova_object.data"]["cells"]
        return [sorted(cell["nova_object.data"]["pinned_cpus"]) for cell in cells]

    def devices_of(self, server):
        query = """SELECT host, address FROM pci_devices d JOIN compute_nodes n
            ON n.id = d.compute_node_id WHERE instance_uuid = :id"""
        rows = self.sandbox.sql("nova_cell1", query, id=server["id"])
        return [tuple(row) for row in rows]


class TestHardware(HardwareTestCase):
    def test_pinned_servers_take_whole_cores_and_spread_over_the_cells(self):
        self.nodes(node("a", dedicated_cpus=8, threads=2), node("b", dedicated_cpus=16))
        siblings = self.flavor(
            2, extra_specs={**PINNED, "hw:cpu_thread_policy": "require"}
        )
        for _ in range(2):
            self.create(self.tenant_a, siblings)
        first, second = self.pinned_cpus("a")
        self.assertIn(first, ([0, 1], [4, 5]))
        self.assertIn(second, ([2, 3], [6, 7]))

    def test_huge_pages_run_out_in_each_cell(self):
        self.nodes(node("a", huge_pages=3072))
        huge = self.flavor(extra_specs={"hw:mem_page_size": "2MB"})
        # 1,024 MB of pages are left, but in different NUMA cells.
        for expect in ("ACTIVE", "ACTIVE", "ERROR"):
            self.create(self.tenant_a, huge, expect=expect)
        small = {"hw:mem_page_size": "small"}
        self.create(self.tenant_a, self.flavor(1, 2561, 1, small), expect="ERROR")
        self.create(self.tenant_a, self.flavor(1, 2560, 1, small))

    def test_devices_are_stored_as_the_compute_would_store_them(self):
        self.nodes(node("a", pci_devices=3, sriov_functions=4))
        self.assertEqual([], list((self.sandbox.site.data / "awake").iterdir()))
        written = self.stored_devices()
        self.assertEqual((7, 5), tuple(map(len, written)))

        self.sandbox.sql("nova_cell1", "DELETE FROM pci_devices")
        self.sandbox.sql("nova_cell1", "UPDATE compute_nodes SET pci_stats = NULL")
        self.sandbox.computes.start("a")

        self.assertEqual(self.stored_devices(), written)

    def stored_devices(self):
        sql = self.sandbox.sql
        rows = sql("nova_cell1", "SELECT * FROM pci_devices ORDER BY address")
        own = dict.fromkeys(("id", "uuid", "created_at", "updated_at"))
        ((pools,),) = sql("nova_cell1", "SELECT pci_stats FROM compute_nodes")
        pools = json.loads(pools)["nova_object.data"]["objects"]
        return (
            [{**row._asdict(), **own} for row in rows],
            [pool["nova_object.data"] for pool in pools],
        )

    def test_a_direct_port_gets_a_virtual_function_wherever_its_server_goes(self):
        self.nodes(node("a", sriov_functions=1), node("b", sriov_functions=1))
        ports = [self.direct_port() for _ in range(3)]
        first, second, _ = (
            self.create(self.tenant_a, "1", networks=[{"port": port}], expect=expect)
            for port, expect in zip(ports, ("ACTIVE", "ACTIVE", "ERROR"), strict=True)
        )
        vacated = self.host_of(second)
        self.delete(self.tenant_a, second)
        self.act(self.admin, first, "migrate", expect="VERIFY_RESIZE")
        self.act(self.admin, first, "confirmResize")

        self.assertEqual([(vacated, "0001:00:00.1")], self.devices_of(first))
        port = self.admin.network.get(f"/v2.0/ports/{ports[0]}").ok()["port"]
        self.assertEqual(vacated, port["binding:host_id"])
        self.assertEqual("0001:00:00.1", port["binding:profile"]["pci_slot"])
        self.assertEqual("physnet1", port["binding:profile"]["physical_network"])

    def direct_port(self):
        project = self.tenant_a.project_id
        network = {
            "name": "physical",
            "tenant_id": project,
            "subnets": [],
            "port_security_enabled": False,
            "provider:network_type": "vlan",
            "provider:physical_network": "physnet1",
        }
        post = self.admin.network.post
        network = post("/v2.0/networks", {"network": network}).ok()["network"]
        port = {
            "network_id": network["id"],
            "project_id": project,
            "binding:vnic_type": "direct",
        }
        return post("/v2.0/ports", {"port": port}).ok()["port"]["id"]


class TestPausedHardware(HardwareTestCase):
    def setUp(self):
        super().setUp()
        self.nodes(*(node(name, dedicated_cpus=4, pci_devices=1) for name in "ab"))
        self.computes = self.sandbox.computes
        self.gpu = self.flavor(2, extra_specs={**PINNED, **DEVICE})

    def assert_waits_unclaimed(self, host, server):
        paused = self.wait_for(lambda: self.computes.paused(host))
        self.assertEqual([server["id"]], paused)
        self.assertIn(host, self.allocations(server))
        self.assertEqual([[], []], self.pinned_cpus(host))
        self.assertNotIn(host, dict(self.devices_of(server)))

    def test_a_build_waits_before_its_claim_and_lets_other_hosts_work(self):
        self.computes.pause("a", "claim")
        server = self.post_server(self.admin, self.gpu, host="a").ok()["server"]
        self.assert_waits_unclaimed("a", server)
        self.create(self.admin, "1", host="b")
        self.computes.resume("a", "claim")
        self.wait(self.admin, server, "ACTIVE")
        self.assertEqual([[0, 2], []], self.pinned_cpus("a"))

    def test_a_failed_claim_sends_the_build_to_an_alternate(self):
        for host in "ab":
            self.computes.pause(host, "claim")
        server = self.post_server(self.tenant_a, self.gpu).ok()["server"]
        (first,) = self.wait_for(lambda: list(filter(self.computes.paused, "ab")))
        (other,) = {"a", "b"} - {first}
        self.computes.resume(other, "claim")
        self.computes.fail(first, "claim")
        self.wait(self.tenant_a, server, "ACTIVE")
        self.assertEqual(other, self.host_of(server))

    def test_a_move_waits_before_its_claim(self):
        server = self.create(self.tenant_a, self.gpu)
        source = self.host_of(server)
        (other,) = {"a", "b"} - {source}
        path = f"/servers/{server['id']}/action"

        self.computes.pause(other, "claim")
        self.admin.compute.post(path, {"migrate": {"host": other}}).ok()
        self.assert_waits_unclaimed(other, server)
        self.computes.resume(other, "claim")
        self.wait(self.admin, server, "VERIFY_RESIZE")
        self.act(self.admin, server, "confirmResize")

        self.computes.stop(other)
        self.computes.pause(source, "claim")
        self.admin.compute.post(path, {"evacuate": {}}).ok()
        self.assert_waits_unclaimed(source, server)
        self.computes.resume(source, "claim")
        # Nova saves it as ACTIVE, with no task, just before it stops it.
        self.wait_for(lambda: self.wait(self.admin, server)["status"] == "SHUTOFF")
        self.assertEqual(source, self.host_of(server))

    def test_an_unshelve_waits_before_its_claim(self):
        server = self.create(self.tenant_a, self.gpu)
        self.act(self.admin, server, "shelve", expect="SHELVED_OFFLOADED")
        self.computes.pause("b", "claim")
        path = f"/servers/{server['id']}/action"
        self.admin.compute.post(path, {"unshelve": {"host": "b"}}).ok()
        self.assert_waits_unclaimed("b", server)
        self.computes.resume("b", "claim")
        self.wait(self.admin, server, "ACTIVE")
        self.assertIn("b", dict(self.devices_of(server)))

    def test_a_delete_waits_with_its_allocation_and_hardware(self):
        server = self.create(self.tenant_a, self.gpu)
        host, path = self.host_of(server), f"/servers/{server['id']}"
        compute = self.tenant_a.compute
        self.computes.pause(host, "free")
        compute.delete(path).ok()
        self.wait_for(lambda: self.computes.paused(host))

        self.assertEqual("DELETED", compute.get(path).ok()["server"]["status"])
        (listed,) = compute.get("/servers/detail").ok()["servers"]
        self.assertEqual("DELETED", listed["status"])
        self.assertIn(host, self.allocations(server))
        self.assertIn(host, dict(self.devices_of(server)))
        self.assertEqual([[0, 2], []], self.pinned_cpus(host))

        self.computes.resume(host, "free")
        self.wait_for(lambda: compute.get(path).status == 404)
        self.assertEqual({}, self.allocations(server))
        self.assertEqual([], self.devices_of(server))

    def test_a_delete_that_fails_to_free_leaves_the_server_in_error(self):
        server = self.create(self.tenant_a, self.gpu)
        host, path = self.host_of(server), f"/servers/{server['id']}"
        compute = self.tenant_a.compute
        self.computes.fail(host, "free")
        compute.delete(path).ok()
        self.wait_for(lambda: compute.get(path).ok()["server"]["status"] == "ERROR")
        self.assertIn(host, self.allocations(server))


class TestHardwareOptions(HardwareTestCase):
    options = (
        base.NUMA_AND_PCI,
        *base.PCI_IN_PLACEMENT,
        "compute.packing_host_numa_cells_allocation_strategy=true",
    )

    def test_devices_are_in_placement_after_every_reset(self):
        for _ in range(2):
            self.nodes(node("a", pci_devices=1, sriov_functions=2), node("b"))
            device = self.flavor(extra_specs=DEVICE)
            server = self.create(self.tenant_a, device)
            self.assertEqual(
                {"CUSTOM_PCI_1B36_0005": 1}, self.allocations(server)["a_0000:81:00.0"]
            )
            self.assertEqual([("a", "0000:81:00.0")], self.devices_of(server))
            self.create(self.tenant_a, device, expect="ERROR")

    def test_a_compute_that_packs_fills_one_cell_first(self):
        self.nodes(node("a", dedicated_cpus=8))
        for _ in range(2):
            self.create(self.tenant_a, self.flavor(2, extra_specs=PINNED))
        self.assertEqual([[0, 2, 4, 6], []], self.pinned_cpus("a"))
