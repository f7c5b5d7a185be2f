"""Makes in the stand-in for Neutron, and in Placement, what a real Neutron would."""

import uuid

from placeable_plugin.sandbox.services import network as stand_in
from placeable_plugin.sandbox.site import PHYSICAL_NETWORK
from tests.functional import base, holding, plugin

EGRESS = "NET_BW_EGR_KILOBIT_PER_SEC"
FUNCTIONS = f"sriov:{PHYSICAL_NETWORK}"


class NetworkTestCase(holding.HoldTestCase):
    options = (*plugin.PluginTestCase.options, base.NUMA_AND_PCI)

    def _post(self, noun, fields):
        made = self.admin.network.post(f"/v2.0/{noun}s", {noun: fields}).ok()[noun]
        # The stand-in outlives a reset, and other tests expect its one network.
        self.addCleanup(self.admin.network.delete, f"/v2.0/{noun}s/{made['id']}")
        return made["id"]

    def network(self, *segments, physnet=PHYSICAL_NETWORK):
        """Make a shared network. Each segment is a list of hosts."""
        network = str(uuid.uuid4())
        subnets = [
            self._post(
                "subnet",
                {
                    "network_id": network,
                    "segment_id": self.segment(*hosts),
                    "cidr": f"10.{number}.0.0/24",
                    "gateway_ip": f"10.{number}.0.1",
                },
            )
            for number, hosts in enumerate(segments)
        ]
        fields = {
            **stand_in.NETWORK,
            "id": network,
            "name": network,
            "subnets": subnets or stand_in.NETWORK["subnets"],
            "provider:network_type": "vlan",
            "provider:physical_network": physnet,
        }
        self._post("network", fields)
        return fields

    def segment(self, *hosts):
        """A segment is a provider in an aggregate of its hosts."""
        segment, aggregate = str(uuid.uuid4()), self.aggregate(*hosts)["uuid"]
        provider = {"name": segment, "uuid": segment}
        self.admin.placement.post("/resource_providers", provider).ok()
        self.update_provider(segment, "aggregates", lambda old: [aggregate])
        return segment

    def port(self, caller, network=None, *, segment=None, kbps=0, direct=False, **more):
        """Make a port, and return it as an item of ``networks``.

        It has an address only if it is given the number of one of the segments.
        """
        network = network or self.network()
        fields = {"project_id": caller.project_id, "network_id": network["id"], **more}
        if segment is not None:
            address = f"10.{segment}.0.9"
            subnet = network["subnets"][segment]
            fields["fixed_ips"] = [{"subnet_id": subnet, "ip_address": address}]
        if kbps:
            fields["resource_request"] = {"resources": {EGRESS: kbps}, "required": []}
        if direct:
            fields["binding:vnic_type"] = "direct"
        return {"port": self._post("port", fields)}

    def delete_port(self, item):
        self.admin.network.delete(f"/v2.0/ports/{item['port']}").ok()

    def add_bandwidth(self, node, kbps, device="ens0"):
        """Give a node a device's provider, and return its name.

        Nova reads the parent of a virtual function from the name's third part.
        """
        name = f"{node}:agent:{device}"
        self.add_provider(name, parent=node, **{EGRESS: kbps})
        return name
