"""The plugin on a cloud as operators run one, with its default ceilings."""

import psutil

from placeable_plugin.sandbox import ini
from tests.functional import holding
from tests.functional.base import IMAGE_ID
from tests.functional.plugin import ROOT
from tests.functional.whole import test_story

EVERYWHERE = {
    "DEFAULT",
    "placement",
    "oslo_concurrency",
    "oslo_messaging_notifications",
}
DATABASES = {"database", "api_database"}
CLIENTS = {"neutron", "cinder", "service_user"}


class TestDeployed(holding.HoldTestCase, test_story.TestStory):
    """One class, so that the story and these tests share one cloud."""

    backend = "deployed"
    options = ("quota.key_pairs=7",)

    def port(self, caller):
        (network,) = caller.network.get("/v2.0/networks?name=sandbox").ok()["networks"]
        body = {"port": {"network_id": network["id"]}}
        return caller.network.post("/v2.0/ports", body).ok()["port"]["id"]

    def volume(self, caller):
        body = {"volume": {"size": 1, "imageRef": IMAGE_ID}}
        path = f"/volumes/{caller.volume.post('/volumes', body).ok()['volume']['id']}"
        self.wait_for(
            lambda: caller.volume.get(path).ok()["volume"]["status"] != "creating"
        )
        return path.rpartition("/")[2]

    def test_servers_with_a_port_and_from_a_volume_take_holds_on_a_full_cloud(self):
        self.nodes("2x8:16384:100")
        p, q, quarter = self.p, self.q, self.size(2, 4)
        claim = self.book(
            p, {"flavor": quarter}, {"flavor": quarter, "boot_from_volume": True}
        )
        self.assert_error(
            self.post_claim(p, {"flavor": quarter}), 403, reason="over_held_limit"
        )
        self.post_server(q, quarter, min_count=6).ok()
        self.assert_all_active(q, 6)
        self.assertIn("stage=sufficient_idle", self.refused(q, quarter))

        port, volume = self.port(p), self.volume(p)
        root = {"source_type": "volume", "destination_type": "volume", "boot_index": 0}
        from_volume = self.create(
            p, quarter, imageRef="", block_device_mapping_v2=[{**root, "uuid": volume}]
        )
        self.refused(q, quarter)
        with_port = self.create(p, quarter, networks=[{"port": port}])

        self.assertEqual(
            {0: with_port["id"], 1: from_volume["id"]},
            {hold["entry"]: hold["server_id"] for hold in self.show(claim)["holds"]},
        )
        bound = self.admin.network.get(f"/v2.0/ports/{port}").ok()["port"]
        self.assertEqual(
            ("ovs", self.host_of(with_port)),
            (bound["binding:vif_type"], bound["binding:host_id"]),
        )
        (attached,) = p.volume.get(f"/volumes/{volume}").ok()["volume"]["attachments"]
        self.assertEqual(from_volume["id"], attached["server_id"])

        self.delete_all(p, [with_port, from_volume])
        self.assert_counts(claim, available=2)
        self.refused(q, quarter)
        self.assert_all_on_loopback()

    def assert_all_on_loopback(self):
        processes = self.sandbox.processes
        leaders = [processes.find(name) for name in processes.running()]
        addresses = {
            connection.laddr.ip
            for leader in leaders
            for process in (leader, *leader.children(recursive=True))
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        }
        self.assertEqual({"127.0.0.1"}, addresses - {"::1"})

    def test_each_service_has_only_its_own_settings(self):
        def read(service):
            (path,) = self.sandbox.site.nova_files(service)
            return ini.read(path)

        quotas = {"quota", "oslo_limit"}
        api_only = {"keystone_authtoken", "pci", "vnc"}
        self.assertEqual(
            {
                "api-1": DATABASES | CLIENTS | quotas | api_only,
                "conductor": DATABASES | CLIENTS | quotas | {"conductor"},
                "scheduler-1": DATABASES | {"scheduler", "filter_scheduler"},
                "computes": CLIENTS | {"compute", "pci", "vnc"},
            },
            {
                service: read(service).keys() - EVERYWHERE
                for service in self.settings().nova_services
            },
        )
        self.assertEqual({"alias"}, set(read("api-1")["pci"]))
        self.assertEqual(["2"], read("scheduler-1")["scheduler"]["workers"])
        self.assert_fields(
            self.p.compute.get(f"/os-quota-sets/{self.p.project_id}").ok()["quota_set"],
            instances=10,
            cores=20,
            key_pairs=7,
        )
        limits = self.p.compute.get(f"{ROOT}/").ok()["limits"]
        self.assert_fields(limits, max_held_percent=25)
