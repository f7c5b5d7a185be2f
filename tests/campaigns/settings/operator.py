"""What an operator does to set a case's scene."""

import struct
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from placeable_plugin.sandbox.cloud import Sandbox

# Glance checks that the data is of the image's format.
_IMAGE_DATA = {
    "raw": b"",
    "qcow2": struct.pack(">4sIQIIQ", b"QFI\xfb", 2, 0, 0, 16, 2**20),
}


class Operator:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.admin = sandbox.caller("admin")

    def project(self, user: str) -> str:
        return self.sandbox.caller(user).project_id

    def flavor(
        self, name: str, memory: int, disk: int, extra_specs: Mapping[str, str]
    ) -> None:
        flavor = {"id": name, "name": name, "vcpus": 1, "ram": memory, "disk": disk}
        self.admin.compute.post("/flavors", {"flavor": flavor}).ok()
        if extra_specs:
            path = f"/flavors/{name}/os-extra_specs"
            self.admin.compute.post(path, {"extra_specs": extra_specs}).ok()

    def image(self, disk_format: str = "raw", **properties: str) -> str:
        """The id of a public image. Images outlast a reset, so each is made once."""
        glance, image = self.admin.image, image_id(disk_format, **properties)
        if glance.get(f"/v2/images/{image}").status == 404:
            formats = {"disk_format": disk_format, "container_format": "bare"}
            body = {"id": image, "visibility": "public", **formats, **properties}
            glance.post("/v2/images", body).ok()
            data = _IMAGE_DATA[disk_format].ljust(1024, b"\0")
            binary = {"Content-Type": "application/octet-stream"}
            glance.put(f"/v2/images/{image}/file", data, binary).ok()
        return image

    def aggregate(self, *hosts: str, **metadata: str) -> str:
        """Make a host aggregate, and return its uuid."""
        compute = self.admin.compute
        body = {"aggregate": {"name": uuid.uuid4().hex}}
        made = compute.post("/os-aggregates", body).ok()["aggregate"]
        path = f"/os-aggregates/{made['id']}/action"
        if metadata:
            compute.post(path, {"set_metadata": {"metadata": metadata}}).ok()
        for host in hosts:
            compute.post(path, {"add_host": {"host": host}}).ok()
        return made["uuid"]

    def group(self, policy: str) -> str:
        """Make a server group of tenant-a's, and return its id."""
        body = {"server_group": {"name": "group", "policy": policy}}
        made = self.sandbox.caller("tenant-a").compute.post("/os-server-groups", body)
        return made.ok()["server_group"]["id"]

    def residents(self) -> list[str]:
        listed = self.sandbox.caller("tenant-a").compute.get("/servers").ok()
        return [server["id"] for server in listed["servers"]]

    def add_traits(self, hosts: tuple[str, ...], *traits: str) -> None:
        for trait in traits:
            if trait.startswith("CUSTOM_"):
                self.admin.placement.put(f"/traits/{trait}").ok()
        for host in hosts:
            self.change_provider(host, "traits", lambda old: [*old, *traits])

    def remove_trait(self, host: str, trait: str) -> None:
        self.change_provider(host, "traits", lambda old: sorted(set(old) - {trait}))

    def change_provider(
        self, name: str, part: str, change: Callable[[Any], Any]
    ) -> None:
        placement = self.admin.placement
        found = placement.get(f"/resource_providers?name={name}").ok()
        path = f"/resource_providers/{found['resource_providers'][0]['uuid']}/{part}"
        body = placement.get(path).ok()
        placement.put(path, {**body, part: change(body[part])}).ok()

    def update_service(self, host: str, **fields: Any) -> None:
        found = self.admin.compute.get(f"/os-services?binary=nova-compute&host={host}")
        (service,) = found.ok()["services"]
        self.admin.compute.put(f"/os-services/{service['id']}", fields).ok()

    def add_network_extension(self, alias: str) -> None:
        body = {"extension": {"id": alias, "alias": alias}}
        self.admin.network.post("/v2.0/extensions", body).ok()

    def audit(self, host: str) -> None:
        """Have a host report its usage and load, as it does once a minute."""
        self.sandbox.computes.run_periodic(host, "update_available_resource")

    def report(self, host: str, column: str, value: Any) -> None:
        """Replace one thing that a host's hypervisor reports, until it has work."""
        # A host audits itself when it first has work, unless it has done so before.
        self.audit(host)
        statement = f"UPDATE compute_nodes SET {column} = :value WHERE host = :host"
        for cell in self.sandbox.reachable_cell_databases():
            self.sandbox.sql(cell, statement, value=value, host=host)


def image_id(disk_format: str = "raw", **properties: str) -> str:
    """The id that ``Operator.image`` gives, for an option that must name it."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr((disk_format, properties))))
