"""The sandbox is a cloud that later tests can trust, on both backends."""

import os
import subprocess
import sys
from concurrent import futures

from placeable_plugin.sandbox.errors import SandboxError
from tests.functional import base
from tests.functional.base import Node, Resident

SMALL = {"VCPU": 1, "MEMORY_MB": 2048, "DISK_GB": 20}
M1_SMALL, M1_MEDIUM = "2", "3"


class StockTestCase(base.CloudTestCase):
    stock = True
    cells = 2
    options = (base.NUMA_AND_PCI, "oslo_messaging_notifications.driver=log")


class TestSandbox(StockTestCase):
    def test_a_node_takes_servers_up_to_its_stated_size(self):
        self.nodes("1x2:4096:40")
        first = self.create(self.tenant_a, M1_SMALL)
        self.create(self.tenant_b, M1_SMALL)
        self.assertEqual({"node-1": SMALL}, self.allocations(first))
        refused = self.create(self.tenant_b, self.flavor(1, 1, 1), expect="ERROR")
        self.assertIn("No valid host", refused["fault"]["message"])
        self.delete(self.tenant_a, first)
        self.create(self.tenant_b, M1_SMALL)
        self.assertIn("compute.instance.create.end", self.log("computes"))

    def test_a_server_can_be_resized_moved_and_shelved(self):
        self.nodes("2x4:8192:100")
        admin, resize = self.admin, {"flavorRef": M1_MEDIUM}
        server = self.create(self.tenant_a, M1_SMALL, networks="auto")
        self.act(admin, server, "resize", resize, expect="VERIFY_RESIZE")
        source = self.act(admin, server, "revertResize")[base.HOST]
        self.assertEqual({source: SMALL}, self.allocations(server))
        self.act(admin, server, "migrate", expect="VERIFY_RESIZE")
        self.assertNotEqual(source, self.act(admin, server, "confirmResize")[base.HOST])
        live = {"host": None, "block_migration": "auto"}
        moved = self.act(admin, server, "os-migrateLive", live)
        self.assertEqual(source, moved[base.HOST])
        self.act(admin, server, "shelve", expect="SHELVED_OFFLOADED")
        self.assertEqual({}, self.allocations(server))
        host = self.act(admin, server, "unshelve")[base.HOST]
        self.assertEqual({host: SMALL}, self.allocations(server))

    def test_a_stopped_host_is_evacuated_and_lets_go_when_it_returns(self):
        resident = Resident(1, 2048, 20, "tenant-a", tags=["web"])
        self.nodes(Node("a", 4, 8192, 100, residents=[resident]), "1x4:8192:100")
        (server,) = self.settle(self.tenant_a)
        self.assertEqual(["web"], server["tags"])
        self.sandbox.computes.stop("a")
        self.act(self.admin, server, "evacuate", {}, expect="SHUTOFF")
        self.assertEqual({"a": SMALL, "node-2": SMALL}, self.allocations(server))
        self.sandbox.computes.start("a")
        self.assertEqual({"node-2": SMALL}, self.allocations(server))

    def test_an_unreachable_cell_takes_no_servers(self):
        self.nodes(Node("near", 4, 8192, 100), Node("far", 64, 65536, 500, cell=2))
        self.sandbox.set_cell_reachable(2, False)
        self.assertEqual("near", self.host_of(self.create(self.tenant_a, M1_SMALL)))
        self.sandbox.set_cell_reachable(2, True)
        server = self.create(self.tenant_a, M1_SMALL)
        self.assertEqual("far", self.host_of(server))
        self.delete(self.tenant_a, server)

    def test_a_reset_leaves_nothing_of_the_last_cloud(self):
        self.nodes(Node("a", 4, 8192, 100, zone="east"), "1x4:8192:100")
        compute, quota = self.admin.compute, f"/os-quota-sets/{self.admin.project_id}"
        compute.put(quota, {"quota_set": {"cores": 1}}).ok()
        group = {"server_group": {"name": "g", "policy": "affinity"}}
        compute.post("/os-server-groups", group).ok()
        self.sandbox.computes.stop("node-2")
        self.sandbox.computes.pause("a")
        self.post_server(self.tenant_a, self.flavor()).ok()
        query = "SELECT id, uuid FROM resource_providers"
        old = self.sandbox.sql("placement", query)

        self.nodes(Node("a", 4, 8192, 100))

        (new,) = self.sandbox.sql("placement", query)
        self.assertEqual(set(), set(new) & {value for row in old for value in row})
        self.assertEqual([], self.settle(self.tenant_a))
        self.assertEqual([], self.sandbox.sql("placement", "SELECT * FROM allocations"))
        self.assertEqual([], compute.get("/os-aggregates").json["aggregates"])
        self.assertEqual([], compute.get("/os-server-groups").json["server_groups"])
        self.assertEqual(5, len(compute.get("/flavors").json["flavors"]))
        self.assertEqual(-1, compute.get(quota).json["quota_set"]["cores"])
        server = self.create(self.tenant_a, M1_SMALL)
        self.assertEqual("nova", server["OS-EXT-AZ:availability_zone"])


class TestSandboxControls(StockTestCase):
    """These use the same code on both backends."""

    def test_simultaneous_creates_all_finish(self):
        self.nodes("3x16:65536:500")
        with futures.ThreadPoolExecutor(12) as pool:
            for _ in range(12):
                pool.submit(self.post_server, self.tenant_a, M1_SMALL)
        statuses = [server["status"] for server in self.settle(self.tenant_a)]
        self.assertEqual(["ACTIVE"] * 12, statuses)

    def test_residents_take_room_until_they_are_deleted(self):
        self.nodes(Node("a", 4, 8192, 100, residents=[Resident(1, 5000, 0)]))
        self.create(self.tenant_a, M1_MEDIUM, expect="ERROR")
        owner = self.sandbox.caller("residents")
        self.delete(owner, *self.settle(owner))
        self.create(self.tenant_a, M1_MEDIUM)

    def test_a_failed_build_goes_to_an_alternate(self):
        self.nodes("1x64:65536:500", "1x4:8192:100")
        self.sandbox.computes.pause("node-1")
        server = self.post_server(self.tenant_a, M1_SMALL).ok()["server"]
        paused = self.wait_for(lambda: self.sandbox.computes.paused("node-1"))
        self.assertEqual([server["id"]], paused)
        self.sandbox.computes.fail("node-1")
        self.wait(self.tenant_a, server, "ACTIVE")
        self.assertEqual({"node-2": SMALL}, self.allocations(server))

    def test_a_failed_move_leaves_the_server_where_it_was(self):
        self.nodes("2x4:8192:100")
        server = self.create(self.tenant_a, M1_SMALL)
        host = self.host_of(server)
        live = {"host": None, "block_migration": "auto"}
        for step, action, body in (
            ("migrate", "migrate", None),
            ("live_migrate", "os-migrateLive", live),
        ):
            self.sandbox.computes.fail(host, step)
            self.act(self.admin, server, action, body)
            self.wait_for(lambda: self.allocations(server) == {host: SMALL})
            self.assertEqual(host, self.host_of(server))

    def test_zones_and_shared_hosts_steer_creates(self):
        pair = [Node(name, 1, 2048, 20, "east", host="pair") for name in ("a", "b")]
        self.nodes("1x64:65536:500", *pair)
        servers = [
            self.create(self.tenant_a, M1_SMALL, availability_zone="east") for _ in pair
        ]
        self.assertEqual({"a", "b"}, {n for s in servers for n in self.allocations(s)})
        self.assertEqual({"pair"}, set(map(self.host_of, servers)))

    def test_pinned_cpus_and_devices_run_out(self):
        self.nodes(
            Node("a", 8, 8192, 100, numa_cells=2, dedicated_cpus=6, pci_devices=1)
        )
        pinned = self.flavor(2, extra_specs={"hw:cpu_policy": "dedicated"})
        device = self.flavor(extra_specs={"pci_passthrough:alias": "device:1"})
        # Two CPUs are left, but in different NUMA cells.
        for expect in ("ACTIVE", "ACTIVE", "ERROR"):
            self.create(self.tenant_a, pinned, expect=expect)
        for expect in ("ACTIVE", "ERROR"):
            self.create(self.tenant_a, device, expect=expect)

    def test_computes_keep_child_providers_and_shared_storage(self):
        self.nodes("1x4:8192:1")
        self.add_provider("gpu", parent="node-1", VGPU=2)
        self.share_storage(100, "node-1")
        flavor = self.flavor(1, 512, 30, {"resources:VGPU": "1"})
        for _ in range(2):
            self.assertEqual(
                {
                    "node-1": {"VCPU": 1, "MEMORY_MB": 512},
                    "gpu": {"VGPU": 1},
                    "storage": {"DISK_GB": 30},
                },
                self.allocations(self.create(self.tenant_a, flavor)),
            )

    def test_callers_have_their_own_rights(self):
        self.nodes("1x4:8192:100")
        server = self.create(self.tenant_a, M1_SMALL)
        path = f"/servers/{server['id']}"
        self.assertEqual(401, self.anonymous.compute.get(path).status)
        self.assertEqual(404, self.new_project().compute.get(path).status)
        self.assertEqual(
            200, self.admin.new_user(self.tenant_a).compute.get(path).status
        )
        self.assertEqual(403, self.reader.compute.delete(path).status)
        self.assertEqual(403, self.tenant_a.placement.get("/traits").status)
        self.assertEqual(200, self.service.placement.get("/traits").status)

    def test_a_killed_service_restarts_with_its_edited_file_until_a_reset(self):
        self.nodes("1x4:8192:100")
        server = self.create(self.tenant_a, M1_SMALL)
        self.sandbox.kill("api")
        self.sandbox.configure("nova.conf", "quota.instances=1")
        self.sandbox.start("api")
        self.assertEqual(403, self.post_server(self.tenant_a, M1_SMALL).status)
        self.act(self.tenant_a, server, "os-stop", expect="SHUTOFF")
        self.nodes()
        limits = self.tenant_a.compute.get("/limits").json["limits"]["absolute"]
        self.assertEqual(-1, limits["maxTotalInstances"])

    def test_a_periodic_task_runs_on_request(self):
        self.nodes("1x4:8192:100")
        self.sandbox.sql("nova_cell1", "UPDATE compute_nodes SET vcpus_used = 3")
        self.sandbox.computes.run_periodic("node-1", "update_available_resource")
        used = self.sandbox.sql("nova_cell1", "SELECT vcpus_used FROM compute_nodes")
        self.assertEqual([(0,)], used)

    def test_an_unknown_host_or_service_is_an_error(self):
        self.assertRaises(SandboxError, self.sandbox.computes.stop, "node-9")
        self.assertRaises(SandboxError, self.sandbox.stop, "cinder")

    def test_the_usual_commands_work(self):
        self.nodes("1x4:8192:100")
        create = "server create --image sandbox --flavor m1.small first"
        subprocess.run(
            [sys.executable, "-m", "openstackclient.shell", *create.split()],
            env={
                **os.environ,
                "OS_CLIENT_CONFIG_FILE": str(self.sandbox.site.clouds_yaml),
                "OS_CLOUD": "tenant-a",
            },
            check=True,
            capture_output=True,
        )
        self.assertEqual(["ACTIVE"], [s["status"] for s in self.settle(self.tenant_a)])
        hosts = self.sandbox.nova_manage("cell_v2", "list_hosts")
        self.assertIn("node-1", hosts.stdout, hosts.stderr)


class TestSandboxOnServers(TestSandbox):
    backend = "servers"
    apis = 2
    schedulers = 2
    placements = 2
    options = (
        *StockTestCase.options,
        "api/quota.key_pairs=7",
        "api-2/quota.key_pairs=8",
    )

    def test_an_option_with_a_prefix_reaches_only_that_service(self):
        path = f"/os-quota-sets/{self.tenant_a.project_id}"
        for stopped, limit in (("api-2", 7), ("api-1", 8)):
            self.sandbox.kill(stopped)
            quotas = self.tenant_a.compute.get(path).ok()["quota_set"]
            self.assertEqual(limit, quotas["key_pairs"])
            self.sandbox.start(stopped)

    def test_the_cloud_works_on_after_its_servers_are_killed(self):
        self.nodes("1x4:8192:100")
        first = self.create(self.tenant_a, M1_SMALL)
        for service in ("mariadb", "rabbitmq", "computes"):
            self.sandbox.kill(service)
            self.sandbox.start(service)
        self.sandbox.stop("scheduler-1")
        self.sandbox.kill("placement-1")
        self.create(self.tenant_a, M1_SMALL)
        self.delete(self.tenant_a, first)
