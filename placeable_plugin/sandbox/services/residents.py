"""Writes running servers as the rows that their creates would have left.

They can be listed, moved, adopted and deleted like any other server.
"""

import dataclasses
import functools
import json
import uuid
from collections.abc import Sequence

import nova.conf
from nova import context as nova_context
from nova import objects
from nova.compute import power_state, vm_states

from placeable_plugin.sandbox import accounts
from placeable_plugin.sandbox.nodes import Node, Resident
from placeable_plugin.sandbox.services.tables import Database, Databases, Row, now
from placeable_plugin.sandbox.site import IMAGE_ID

CONF = nova.conf.CONF
USER_ID = accounts.fixed_id("user", "residents")
IMAGE = {"disk_format": "raw", "container_format": "bare", "min_ram": 0, "min_disk": 0}
# Stands for the server's uuid in a request spec that is serialised once a size.
_PLACEHOLDER = str(uuid.uuid4())


@dataclasses.dataclass(frozen=True)
class _Server:
    uuid: str
    name: str
    node: Node
    resident: Resident

    @property
    def project_id(self) -> str:
        return accounts.project_id(self.resident.project)

    @property
    def size(self) -> tuple[int, int, int]:
        return self.resident.cpus, self.resident.memory, self.resident.disk


def add(databases: Databases, nodes: Sequence[Node]) -> None:
    servers = [
        _Server(str(uuid.uuid4()), f"{node.name}-resident-{number}", node, resident)
        for node in nodes
        for number, resident in enumerate(node.residents, 1)
    ]
    if not servers:
        return
    _add_allocations(databases.placement, servers)
    for number, cell in enumerate(databases.cells):
        _add_instances(cell, [s for s in servers if s.node.cell == number])
    _add_mappings(databases.api, servers)


def flavor_columns(cpus: int, memory: int, disk: int) -> Row:
    return {
        "vcpus": cpus,
        "memory_mb": memory,
        "root_gb": disk,
        "ephemeral_gb": 0,
        "swap": 0,
        "rxtx_factor": 1.0,
        "vcpu_weight": 0,
        "disabled": False,
        "is_public": True,
        "description": None,
    }


def _flavor(size: tuple[int, int, int]) -> objects.Flavor:
    name = "resident-{}-{}-{}".format(*size)
    columns = flavor_columns(*size)
    return objects.Flavor(id=0, flavorid=name, name=name, extra_specs={}, **columns)


@functools.cache
def _flavor_json(size: tuple[int, int, int]) -> str:
    flavor = _flavor(size).obj_to_primitive()
    return json.dumps({"cur": flavor, "old": None, "new": None})


@functools.cache
def _spec_json(size: tuple[int, int, int], project_id: str) -> str:
    spec = objects.RequestSpec.from_components(
        nova_context.RequestContext(USER_ID, project_id, overwrite=False),
        _PLACEHOLDER,
        objects.ImageMeta.from_dict({"id": IMAGE_ID, **IMAGE}),
        _flavor(size),
        numa_topology=None,
        pci_requests=objects.InstancePCIRequests(requests=[]),
        filter_properties={},
        instance_group=None,
        availability_zone=None,
    )
    spec.is_bfv = False
    return json.dumps(spec.obj_to_primitive())


def _add_allocations(placement: Database, servers: Sequence[_Server]) -> None:
    project_ids = {server.project_id for server in servers}
    placement.insert("projects", ({"external_id": id_} for id_ in project_ids))
    placement.insert("users", [{"external_id": USER_ID}])
    projects = placement.ids("projects", "external_id")
    user = placement.ids("users", "external_id")[USER_ID]
    providers = placement.ids("resource_providers", "name")
    classes = placement.ids("resource_classes", "name")
    placement.insert(
        "consumers",
        (
            {
                "uuid": server.uuid,
                "project_id": projects[server.project_id],
                "user_id": user,
                "generation": 1,
            }
            for server in servers
        ),
    )
    placement.insert(
        "allocations",
        (
            {
                "consumer_id": server.uuid,
                "resource_provider_id": providers[server.node.name],
                "resource_class_id": classes[name],
                "used": used,
            }
            for server in servers
            for name, used in zip(
                ("VCPU", "MEMORY_MB", "DISK_GB"), server.size, strict=True
            )
            if used
        ),
    )


def _add_instances(cell: Database, servers: Sequence[_Server]) -> None:
    computes = cell.ids("compute_nodes", "hypervisor_hostname")
    cell.insert("instances", (_instance(s, computes[s.node.name]) for s in servers))
    cell.insert(
        "instance_extra",
        (
            {
                "instance_uuid": s.uuid,
                "flavor": _flavor_json(s.size),
                "pci_requests": "[]",
            }
            for s in servers
        ),
    )
    cell.insert(
        "instance_info_caches",
        ({"instance_uuid": s.uuid, "network_info": "[]"} for s in servers),
    )
    cell.insert(
        "instance_system_metadata",
        (
            {"instance_uuid": s.uuid, "key": f"image_{key}", "value": str(value)}
            for s in servers
            for key, value in IMAGE.items()
        ),
    )
    cell.insert(
        "tags",
        ({"resource_id": s.uuid, "tag": t} for s in servers for t in s.resident.tags),
    )


def _instance(server: _Server, compute_id: int) -> Row:
    node, resident = server.node, server.resident
    return {
        "uuid": server.uuid,
        "display_name": server.name,
        "hostname": f"resident-{server.uuid[:8]}",
        "reservation_id": f"r-{server.uuid[:8]}",
        "project_id": server.project_id,
        "user_id": USER_ID,
        "image_ref": IMAGE_ID,
        "kernel_id": "",
        "ramdisk_id": "",
        "config_drive": "",
        "host": node.host,
        "node": node.name,
        "compute_id": compute_id,
        "availability_zone": node.zone or CONF.default_availability_zone,
        "instance_type_id": 0,
        "vcpus": resident.cpus,
        "memory_mb": resident.memory,
        "root_gb": resident.disk,
        "ephemeral_gb": 0,
        "root_device_name": "/dev/sda",
        "vm_state": vm_states.ACTIVE,
        "power_state": power_state.RUNNING,
        "launched_at": now(),
        "updated_at": now(),
        "launch_index": 0,
        "progress": 0,
        "cleaned": 0,
        "locked": False,
        "hidden": False,
    }


def _add_mappings(api: Database, servers: Sequence[_Server]) -> None:
    cells = api.ids("cell_mappings", "name")
    api.insert(
        "instance_mappings",
        (
            {
                "instance_uuid": server.uuid,
                "cell_id": cells[f"cell{server.node.cell}"],
                "project_id": server.project_id,
                "user_id": USER_ID,
                "queued_for_delete": False,
            }
            for server in servers
        ),
    )
    api.insert(
        "request_specs",
        (
            {
                "instance_uuid": s.uuid,
                "spec": _spec_json(s.size, s.project_id).replace(_PLACEHOLDER, s.uuid),
            }
            for s in servers
        ),
    )
