"""What a node looks like to Nova and to Placement."""

import functools
import json
from typing import Any

import nova.conf
import os_traits
from nova import objects
from nova.virt import fake

from placeable_plugin.sandbox.nodes import Node
from placeable_plugin.sandbox.site import PCI_DEVICE

CONF = nova.conf.CONF
CAPABILITIES = {
    **fake.FakeDriver.capabilities,
    "supports_pcpus": True,
    "supports_image_type_qcow2": True,
}
PAGE_KB = 4


@functools.cache
def traits() -> list[str]:
    driver = fake.FakeDriver(None)
    driver.capabilities = CAPABILITIES
    capable = [trait for trait, has in driver.capabilities_as_traits().items() if has]
    return [*capable, os_traits.COMPUTE_NODE, os_traits.OWNER_NOVA]


def allocation_ratio(kind: str) -> float:
    option = f"{kind}_allocation_ratio"
    return float(CONF[option] or CONF[f"initial_{option}"])


def inventories(node: Node) -> dict[str, dict[str, Any]]:
    shared = node.cpus - node.dedicated_cpus
    reserved_gb = -(-CONF.reserved_host_disk_mb // 1024)
    classes = {
        "VCPU": (shared, CONF.reserved_host_cpus, allocation_ratio("cpu")),
        "PCPU": (node.dedicated_cpus, 0, 1.0),
        "MEMORY_MB": (
            node.memory,
            CONF.reserved_host_memory_mb,
            allocation_ratio("ram"),
        ),
        "DISK_GB": (node.disk, reserved_gb, allocation_ratio("disk")),
    }
    return {
        name: {
            "total": total,
            "reserved": reserved,
            "allocation_ratio": ratio,
            "min_unit": 1,
            "max_unit": total,
            "step_size": 1,
        }
        for name, (total, reserved, ratio) in classes.items()
        if total
    }


def resources(node: Node) -> dict[str, Any]:
    """The columns of a compute node that its hypervisor reports."""
    return {
        "hypervisor_hostname": node.name,
        "hypervisor_type": "fake",
        "hypervisor_version": node.hypervisor_version,
        "cpu_info": json.dumps({"arch": "x86_64"}),
        "vcpus": node.cpus,
        "memory_mb": node.memory,
        "local_gb": node.disk,
        "vcpus_used": node.used("cpus"),
        "memory_mb_used": node.used("memory"),
        "local_gb_used": node.used("disk"),
        "disk_available_least": None,
        "supported_instances": [("x86_64", "fake", "hvm")],
        "numa_topology": _numa_topology(node),
    }


def pci_devices(node: Node) -> list[dict[str, Any]]:
    return [
        {
            **PCI_DEVICE,
            "address": f"0000:{0x81 + number // 32:02x}:{number % 32:02x}.0",
            "dev_id": f"pci_{number}",
            "dev_type": "type-PCI",
            "label": "sandbox",
            "numa_node": number % node.numa_cells if node.numa_cells else None,
        }
        for number in range(node.pci_devices)
    ]


def _numa_topology(node: Node) -> str | None:
    if not node.numa_cells:
        return None
    cells = []
    dedicated = set(range(node.dedicated_cpus))
    for number in range(node.numa_cells):
        cpus = set(range(number, node.cpus, node.numa_cells))
        memory = node.memory // node.numa_cells
        pages = objects.NUMAPagesTopology(
            size_kb=PAGE_KB, total=memory * 1024 // PAGE_KB, used=0, reserved=0
        )
        cells.append(
            objects.NUMACell(
                id=number,
                socket=number,
                cpuset=cpus - dedicated,
                pcpuset=cpus & dedicated,
                siblings=[{cpu} for cpu in sorted(cpus)],
                pinned_cpus=set(),
                cpu_usage=0,
                memory=memory,
                memory_usage=0,
                mempages=[pages],
            )
        )
    return str(objects.NUMATopology(cells=cells)._to_json())
