"""The plugin on a cloud as operators run one, with its default ceilings."""

import contextlib

import psutil

from placeable_plugin.sandbox import ini
from placeable_plugin.sandbox.deployed import neutron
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
EGRESS = "NET_BW_EGR_KILOBIT_PER_SEC"
PACKETS = "NET_PACKET_RATE_KILOPACKET_PER_SEC"


class TestDeployed(holding.HoldTestCase, test_story.TestStory):
    """One class, so that the story and these tests share one cloud."""

    backend = "deployed"
    options = (
        "quota.key_pairs=7",
        "scheduler.query_placement_for_routed_network_aggregates=true",
    )

    def port(self, caller, **fields):
        (network,) = caller.network.get("/v2.0/networks?name=sandbox").ok()["networks"]
        body = {"port": {"network_id": network["id"], **fields}}
        return caller.network.post("/v2.0/ports", body).ok()["port"]["id"]

    def guaranteed(self, caller, kbps, kpps=0):
        """The ``networks`` of a new port with a minimum bandwidth and packet rate."""
        post = self.admin.network.post
        made = post("/v2.0/qos/policies", {"policy": {"shared": True}})
        policy = made.ok()["policy"]["id"]
        rules = {"minimum_bandwidth_rule": {"min_kbps": kbps}}
        if kpps:
            rules["minimum_packet_rate_rule"] = {"min_kpps": kpps, "direction": "any"}
        for kind, rule in rules.items():
            post(f"/v2.0/qos/policies/{policy}/{kind}s", {kind: rule}).ok()
        return [{"port": self.port(caller, qos_policy_id=policy)}]

    def routed_network(self, rack):
        """Make a shared network whose one segment is in a rack, and return its id."""
        api = self.admin.network
        taken = api.get(f"/v2.0/segments?physical_network={rack}").ok()["segments"]
        fields = {
            "shared": True,
            "provider:network_type": "vlan",
            "provider:physical_network": rack,
            "provider:segmentation_id": len(taken) + 1,
        }
        network = api.post("/v2.0/networks", {"network": fields}).ok()["network"]["id"]
        (segment,) = api.get(f"/v2.0/segments?network_id={network}").ok()["segments"]
        subnet = {"network_id": network, "segment_id": segment["id"], "ip_version": 4}
        api.post("/v2.0/subnets", {"subnet": {**subnet, "cidr": "10.1.0.0/24"}}).ok()
        # Neutron writes this last, after it has put the hosts in an aggregate.
        path = f"/resource_providers/{segment['id']}/inventories/IPV4_ADDRESS"
        self.wait_for(lambda: self.admin.placement.get(path).status == 200)
        return network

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

    def test_a_hold_with_a_bandwidth_port_is_consumed_on_a_full_cloud(self):
        self.nodes("2x4:8192:100")
        p, q, half, quarter = self.p, self.q, self.size(2, 4), self.size(1, 2)
        kbps, kpps = neutron.BANDWIDTH // 4, 100
        model = self.guaranteed(p, kbps, kpps)
        two_ports = {"flavor": quarter, "networks": model * 2, "count": 5}
        self.assert_fields(self.ask(p, two_ports), fits=False, placed=4, check=EGRESS)
        claim = self.book(p, {"flavor": half, "networks": model})
        hold = self.only_hold(claim)
        self.assert_fields(hold["resources"], **{EGRESS: kbps, PACKETS: kpps})
        # Neutron hides a port from other projects.
        theirs = self.post_claim(q, {"flavor": half, "networks": model})
        self.assertIn(model[0]["port"], self.assert_error(theirs, 400)["message"])
        p.network.delete(f"/v2.0/ports/{model[0]['port']}").ok()

        self.create(q, half, networks=self.guaranteed(q, neutron.BANDWIDTH))
        self.create(q, quarter, networks=self.guaranteed(q, neutron.BANDWIDTH - kbps))
        # Both nodes still have vCPUs and memory to spare.
        self.refused(q, quarter, networks=self.guaranteed(q, 1))
        for _ in range(3):
            self.create(q, quarter)
        self.refused(q, quarter)

        server = self.create(p, half, networks=self.guaranteed(p, kbps, kpps))
        self.assert_fields(self.only_hold(claim), id=hold["id"], server_id=server["id"])
        agent = f"{hold['host']}:Open vSwitch agent"
        self.assert_fields(
            self.allocations(server),
            **{agent: {PACKETS: kpps}, f"{agent}:br-ex": {EGRESS: kbps}},
        )

    def test_a_hold_in_a_routed_segment_is_consumed_on_a_full_cloud(self):
        # The weighers prefer node-1, which is in the other rack.
        self.nodes("12:24576:100", "4:8192:100")
        p, q, flavor = self.p, self.q, self.size(4, 8)
        routed = [{"uuid": self.routed_network(neutron.RACKS[1])}]
        claim = self.book(p, {"flavor": flavor, "networks": routed})
        self.assert_holds(claim, ("available", "node-2"))
        self.assert_fields(self.ask(q, {"flavor": flavor}), fits=True)
        self.assert_fields(
            self.ask(q, {"flavor": flavor, "networks": routed}),
            fits=False,
            blocked_by_holds=True,
        )
        private = p.network.post("/v2.0/networks", {"network": {}}).ok()["network"][
            "id"
        ]
        theirs = self.post_claim(q, {"flavor": flavor, "networks": [{"uuid": private}]})
        self.assertIn(private, self.assert_error(theirs, 400)["message"])

        self.refused(q, flavor, networks=routed)
        self.post_server(q, flavor, min_count=3).ok()
        statuses = sorted(server["status"] for server in self.settle(q))
        self.assertEqual(["ACTIVE"] * 3 + ["ERROR"], statuses)
        self.refused(q, flavor)

        server = self.create(p, flavor, networks=routed)
        self.assert_fields(self.only_hold(claim), host="node-2", server_id=server["id"])
        found = self.admin.network.get(f"/v2.0/ports?device_id={server['id']}")
        (port,) = found.ok()["ports"]
        self.assertEqual("node-2", port["binding:host_id"])
        self.assertStartsWith(port["fixed_ips"][0]["ip_address"], "10.1.0.")

    def assert_all_on_loopback(self):
        processes = self.sandbox.processes
        leaders = [processes.find(name) for name in processes.running()]
        children = [
            one for parent in leaders for one in parent.children(recursive=True)
        ]
        connections = []
        for process in (*leaders, *children):
            # Services run short commands, which may end before they are asked.
            with contextlib.suppress(psutil.NoSuchProcess):
                connections += process.net_connections()
        addresses = {c.laddr.ip for c in connections if c.status == psutil.CONN_LISTEN}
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
                # Only the request filter for routed networks needs Neutron.
                "scheduler-1": DATABASES | {"scheduler", "filter_scheduler", "neutron"},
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
