"""The cloud around the stored ledger, which is built to write it and to load it."""

import dataclasses

from tests.functional.base import HOST, Node, Resident
from tests.functional.plugin import GB

_DEVICES = {"numa_cells": 2, "dedicated_cpus": 8, "pci_devices": 2}
#: Each zone keeps one kind of hold away from the others.
NODES = [
    *(Node(f"east-{n}", 32, 64 * GB, 500, zone="east") for n in (1, 2, 3)),
    *(
        Node(f"devices-{n}", 16, 32 * GB, 100, zone="devices", **_DEVICES)
        for n in (1, 2)
    ),
    *(Node(f"shared-{n}", 4, 8 * GB, 100, zone="shared") for n in (1, 2)),
    *(Node(f"moving-{n}", 4, 8 * GB, 100, zone="moving") for n in (1, 2)),
    *(Node(f"drain-{n}", 4, 8 * GB, 100, zone="drain") for n in (1, 2)),
    *(Node(name, 4, 8 * GB, 100, zone=name) for name in ("full", "lost", "shrunk")),
    Node("used", 32, 64 * GB, 500, zone="used"),
]
#: By id: vCPUs, GB of memory, extra specs.
FLAVORS = {
    "small": (1, 1, None),
    "medium": (2, 4, None),
    "large": (4, 8, None),
    "pinned": (4, 4, {"hw:cpu_policy": "dedicated", "hw:numa_nodes": "2"}),
    "passthrough": (1, 2, {"pci_passthrough:alias": "device:1"}),
    "vgpu": (1, 3, {"resources:VGPU": "1"}),
}


def build(test, servers=()):
    """Give a test's sandbox the nodes, flavors, providers and server group.

    :param servers: running servers, as ``running`` lists them
    """

    def residents(node):
        here = (server for server in servers if server["host"] == node.host)
        return [Resident(*s["size"], s["project_id"], s["tags"]) for s in here]

    test.nodes(*(dataclasses.replace(n, residents=residents(n)) for n in NODES))
    for name, (cpus, gb, specs) in FLAVORS.items():
        test.flavor(cpus, gb * GB, 1, specs, id=name, name=f"größe-{name}")
    test.share_storage(200, "shared-1", "shared-2")
    # A shape with a zone takes only storage that is in the zone's aggregate.
    path = f"/resource_providers/{test.provider('shared-1')}/aggregates"
    aggregates = test.admin.placement.get(path).ok()["aggregates"]
    test.update_provider("storage", "aggregates", lambda old: aggregates)
    for number in (1, 2):
        test.add_provider(f"card-{number}", parent=f"devices-{number}", VGPU=2)
    test.server_group(test.p)


def damage(test):
    """Take away the room under the holds that are displaced or overbooked."""
    test.update_service("lost", status="disabled")
    test.update_provider(
        "shrunk", "inventories", lambda old: old | {"VCPU": {"total": 3}}
    )


def running(test):
    """The running servers, in an order that does not depend on their ids."""
    found = test.admin.compute.get("/servers/detail?all_tenants=1").ok()["servers"]
    servers = [
        {
            "host": server[HOST],
            "project_id": server["tenant_id"],
            "size": [server["flavor"][key] for key in ("vcpus", "ram", "disk")],
            "tags": sorted(server["tags"]),
            "id": server["id"],
        }
        for server in found
        if server[HOST]
    ]
    return sorted(servers, key=lambda server: list(server.values()))


def uuids(test):
    """By a lasting name, each uuid that is new whenever the cloud is built."""
    sql = test.sandbox.sql
    (group,) = test.p.compute.get("/os-server-groups").ok()["server_groups"]
    return {
        **dict(sql("placement", "SELECT name, uuid FROM resource_providers")),
        **dict(sql("nova_api", "SELECT name, uuid FROM cell_mappings")),
        **{f"server-{n}": server["id"] for n, server in enumerate(running(test))},
        "group": group["id"],
    }
