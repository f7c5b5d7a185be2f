"""What a node looks like to Nova and to Placement."""

import functools
import json
from typing import Any

import nova.conf
import os_traits
from nova import objects
from nova.virt import fake

from placeable_plugin.sandbox.nodes import Node

CONF = nova.conf.CONF
CAPABILITIES = {
    **fake.FakeDriver.capabilities,
    "supports_pcpus": True,
    "supports_image_type_qcow2": True,
}
PAGE_KB = 4
HUGE_PAGE_KB = 2048


def traits(node: Node) -> list[str]:
    threading = [os_traits.HW_CPU_HYPERTHREADING] if node.threads > 1 else []
    return [*_common_traits(), *threading]


@functools.cache
def _common_traits() -> list[str]:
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


def _numa_topology(node: Node) -> str | None:
    if not node.numa_cells:
        return None
    cells = [_numa_cell(node, number) for number in range(node.numa_cells)]
    return str(objects.NUMATopology(cells=cells)._to_json())


def _numa_cell(node: Node, number: int) -> Any:
    """The cells take the cores in turn, and the first cores are the dedicated ones."""
    cores = [
        set(range(core * node.threads, (core + 1) * node.threads))
        for core in range(number, node.cpus // node.threads, node.numa_cells)
    ]
    cpus = set().union(*cores)
    dedicated = set(range(node.dedicated_cpus))
    memory = node.memory // node.numa_cells
    huge = node.huge_pages // node.numa_cells * 1024 // HUGE_PAGE_KB
    pages = {PAGE_KB: (memory * 1024 - huge * HUGE_PAGE_KB) // PAGE_KB}
    if huge:
        pages[HUGE_PAGE_KB] = huge
    return objects.NUMACell(
        id=number,
        socket=number,
        cpuset=cpus - dedicated,
        pcpuset=cpus & dedicated,
        siblings=cores,
        pinned_cpus=set(),
        cpu_usage=0,
        memory=memory,
        memory_usage=0,
        mempages=[
            objects.NUMAPagesTopology(size_kb=size, total=total, used=0, reserved=0)
            for size, total in pages.items()
        ],
    )
