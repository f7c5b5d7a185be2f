"""A node's PCI devices, as its hypervisor reports them and as Nova stores them."""

import dataclasses
import functools
import json
from typing import Any

import nova.conf
from nova import objects
from nova.pci import stats, whitelist

from placeable_plugin.sandbox.nodes import Node
from placeable_plugin.sandbox.services.tables import Row
from placeable_plugin.sandbox.site import PCI_DEVICE, VIRTUAL_FUNCTION

CONF = nova.conf.CONF


@dataclasses.dataclass(frozen=True)
class Stored:
    """What a compute writes of its devices when it starts."""

    # For ``pci_devices``, without a uuid and a compute node.
    rows: list[Row]
    # For ``compute_nodes.pci_stats``.
    pools: str | None


def reported(node: Node) -> list[dict[str, Any]]:
    """The devices and virtual functions that the node's hypervisor reports."""
    return _reported(node.numa_cells, node.pci_devices, node.sriov_functions)


def stored(node: Node) -> Stored:
    """The records of those that ``[pci] device_spec`` lets Nova use."""
    if not node.has_devices:
        return Stored([], None)
    return _stored(node.numa_cells, node.pci_devices, node.sriov_functions)


def _reported(cells: int, devices: int, functions: int) -> list[dict[str, Any]]:
    return [
        *(_device(number, cells) for number in range(devices)),
        *(_function(number, cells) for number in range(functions)),
    ]


def _device(number: int, cells: int) -> dict[str, Any]:
    return {
        **PCI_DEVICE,
        "address": f"0000:{0x81 + number // 32:02x}:{number % 32:02x}.0",
        "dev_id": f"pci_{number}",
        "dev_type": "type-PCI",
        "label": "sandbox",
        "numa_node": number % cells if cells else None,
    }


def _function(number: int, cells: int) -> dict[str, Any]:
    index, parent = divmod(number, cells or 1)
    # Each physical function is the first address of a PCI domain of its own.
    domain, place = f"{parent + 1:04x}", index + 1
    return {
        **VIRTUAL_FUNCTION,
        "address": f"{domain}:{place // 256:02x}:{place // 8 % 32:02x}.{place % 8}",
        "dev_id": f"vf_{number}",
        "dev_type": "type-VF",
        "label": "sandbox",
        "numa_node": parent if cells else None,
        "parent_addr": f"{domain}:00:00.0",
        "parent_ifname": f"ens{parent}",
    }


@functools.cache
def _stored(cells: int, devices: int, functions: int) -> Stored:
    """Take the steps of Nova's ``PciDevTracker``, once for each kind of node."""
    allowed = whitelist.Whitelist(CONF.pci.device_spec)
    pools = stats.PciDeviceStats(None, dev_filter=allowed)
    rows = []
    for fields in _reported(cells, devices, functions):
        if spec := allowed.device_assignable(fields):
            spec.enhanced_pci_device_with_spec_tags(fields)
            device = objects.PciDevice.create(None, fields)
            pools.add_device(device)
            extra_info = json.dumps(device.extra_info)
            rows.append({**device.obj_get_changes(), "extra_info": extra_info})
    return Stored(rows, json.dumps(pools.to_device_pools_obj().obj_to_primitive()))
