"""Writes hosts as the rows that their compute services would have written."""

import collections
import json
import uuid
from collections.abc import Sequence

import nova.conf
from nova.objects import service as service_object

from placeable_plugin.sandbox.nodes import Node
from placeable_plugin.sandbox.services import devices, hardware, residents
from placeable_plugin.sandbox.services.tables import Database, Databases, Row, now
from placeable_plugin.sandbox.site import HOST

CONF = nova.conf.CONF
# Name: vCPUs, MB, GB. Their ids count from 1.
FLAVORS = {
    "m1.tiny": (1, 512, 1),
    "m1.small": (1, 2048, 20),
    "m1.medium": (2, 4096, 40),
    "m1.large": (4, 8192, 80),
    "m1.xlarge": (8, 16384, 160),
}


def populate(databases: Databases, nodes: Sequence[Node]) -> None:
    by_uuid = {str(uuid.uuid4()): node for node in nodes}
    _add_flavors(databases.api)
    _add_providers(databases.placement, by_uuid)
    for number, cell in enumerate(databases.cells):
        _add_computes(cell, {u: n for u, n in by_uuid.items() if n.cell == number})
    cells = databases.api.ids("cell_mappings", "name")
    hosts = {node.host: cells[f"cell{node.cell}"] for node in nodes}
    databases.api.insert(
        "host_mappings", ({"host": h, "cell_id": cell} for h, cell in hosts.items())
    )
    _add_zones(databases, [node for node in nodes if node.zone])
    residents.add(databases, nodes)


def _add_flavors(api: Database) -> None:
    api.insert(
        "flavors",
        (
            {"flavorid": str(number), "name": name, **residents.flavor_columns(*size)}
            for number, (name, size) in enumerate(FLAVORS.items(), 1)
        ),
    )


def _add_providers(placement: Database, nodes: dict[str, Node]) -> None:
    placement.insert(
        "resource_providers",
        ({"uuid": u, "name": node.name, "generation": 1} for u, node in nodes.items()),
    )
    table = placement.table("resource_providers")
    placement.execute(table.update().values(root_provider_id=table.c.id))
    providers = placement.ids("resource_providers", "name")
    classes = placement.ids("resource_classes", "name")
    traits = placement.ids("traits", "name")
    placement.insert(
        "inventories",
        (
            {
                "resource_provider_id": providers[node.name],
                "resource_class_id": classes[name],
                **inventory,
            }
            for node in nodes.values()
            for name, inventory in hardware.inventories(node).items()
        ),
    )
    placement.insert(
        "resource_provider_traits",
        (
            {"resource_provider_id": providers[node.name], "trait_id": traits[trait]}
            for node in nodes.values()
            for trait in hardware.traits(node)
        ),
    )


def _add_computes(cell: Database, nodes: dict[str, Node]) -> None:
    if not nodes:
        return
    service = {
        "binary": "nova-compute",
        "topic": "compute",
        "version": service_object.SERVICE_VERSION,
        "report_count": 1,
        "disabled": False,
        "forced_down": False,
        "last_seen_up": now(),
        "updated_at": now(),
    }
    hosts = dict.fromkeys(node.host for node in nodes.values())
    cell.insert(
        "services", ({**service, "host": h, "uuid": str(uuid.uuid4())} for h in hosts)
    )
    services = cell.ids("services", "host")
    cell.insert(
        "compute_nodes",
        (
            {**_compute_node(node), "uuid": u, "service_id": services[node.host]}
            for u, node in nodes.items()
        ),
    )
    computes = cell.ids("compute_nodes", "uuid")
    cell.insert(
        "pci_devices",
        (
            {**row, "uuid": str(uuid.uuid4()), "compute_node_id": computes[u]}
            for u, node in nodes.items()
            for row in devices.stored(node).rows
        ),
    )


def _compute_node(node: Node) -> Row:
    row = hardware.resources(node)
    row["vcpus_used"] += CONF.reserved_host_cpus
    row["memory_mb_used"] += CONF.reserved_host_memory_mb
    row["local_gb_used"] += CONF.reserved_host_disk_mb // 1024
    stats = {"num_instances": len(node.residents), "io_workload": 0, "failed_builds": 0}
    return {
        **row,
        **{
            f"{kind}_allocation_ratio": hardware.allocation_ratio(kind)
            for kind in ("cpu", "ram", "disk")
        },
        "host": node.host,
        "host_ip": HOST,
        "free_ram_mb": node.memory - row["memory_mb_used"],
        "free_disk_gb": node.disk - row["local_gb_used"],
        "running_vms": len(node.residents),
        "current_workload": 0,
        "supported_instances": json.dumps(row["supported_instances"]),
        "stats": json.dumps({key: str(value) for key, value in stats.items()}),
        "pci_stats": devices.stored(node).pools,
        "metrics": "[]",
        "mapped": 1,
        "updated_at": now(),
    }


def _add_zones(databases: Databases, nodes: Sequence[Node]) -> None:
    """Each zone is an aggregate of its name, in Nova and mirrored in Placement."""
    if not nodes:
        return
    api, placement = databases.api, databases.placement
    zones = collections.defaultdict(list)
    for node in nodes:
        zones[str(node.zone)].append(node)
    uuids = {zone: str(uuid.uuid4()) for zone in zones}
    api.insert("aggregates", ({"name": z, "uuid": u} for z, u in uuids.items()))
    placement.insert("placement_aggregates", ({"uuid": u} for u in uuids.values()))
    aggregates = api.ids("aggregates", "name")
    mirrors = placement.ids("placement_aggregates", "uuid")
    providers = placement.ids("resource_providers", "name")
    api.insert(
        "aggregate_metadata",
        (
            {"aggregate_id": aggregates[z], "key": "availability_zone", "value": z}
            for z in zones
        ),
    )
    api.insert(
        "aggregate_hosts",
        (
            {"aggregate_id": aggregates[zone], "host": host}
            for zone, members in zones.items()
            for host in dict.fromkeys(node.host for node in members)
        ),
    )
    placement.insert(
        "resource_provider_aggregates",
        (
            {
                "aggregate_id": mirrors[uuids[zone]],
                "resource_provider_id": providers[node.name],
            }
            for zone, members in zones.items()
            for node in members
        ),
    )
