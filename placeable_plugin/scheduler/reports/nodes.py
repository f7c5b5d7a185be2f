"""The room on every node, and which nodes are out of service."""

from collections.abc import Iterable, Mapping

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.providers import Provider
from placeable_plugin.core.model.resources import Size
from placeable_plugin.core.protocol import report_calls as calls
from placeable_plugin.nova_adapter import quota
from placeable_plugin.nova_adapter.context import Context
from placeable_plugin.nova_adapter.hardware import machine, records
from placeable_plugin.scheduler import health
from placeable_plugin.scheduler.cloud import Cloud, Snapshot


def report(
    cloud: Cloud, context: Context, worker: str, governor: calls.GovernorReport
) -> calls.NodeReport:
    snapshot = cloud.snapshot(context, ahead="nodes", every_cell=True)
    snapshot.hosts.require_complete()
    out = health.assess(snapshot).out
    nodes, excluded, counted = [], {}, {}
    stock, all_devices = _devices(snapshot), []
    for uuid, node in snapshot.hosts.nodes.items():
        if uuid in out or node.in_disabled_cell:
            excluded[node.host] = out.get(uuid, "cell_disabled")
            continue
        serving = snapshot.providers.serving(uuid)
        counted.update({provider.uuid: provider for provider in serving})
        root = snapshot.providers.by_uuid[uuid]
        held = snapshot.hardware.held_devices(uuid) if root.has_hardware_holds else {}
        devices = _with_held(stock.get(uuid, {}), held)
        all_devices.append(devices)
        overbooked = any(
            i.overbooked_by for p in serving for i in p.inventories.values()
        ) or any(used + kept > has for has, used, kept in devices.values())
        nodes.append(
            calls.NodeRoom(
                uuid,
                node.host,
                node.name,
                _summed(serving) | devices,
                overbooked,
                root.available,
                root.consumed,
                held,
            )
        )
    total = _summed(counted.values())
    for name, figures in (item for devices in all_devices for item in devices.items()):
        has, used, kept = map(
            sum, zip(total.get(name, (0, 0, 0)), figures, strict=True)
        )
        total[name] = has, used, kept
    return calls.NodeReport(nodes, total, excluded, worker, governor, quota.settings())


def _devices(snapshot: Snapshot) -> dict[str, dict[str, tuple[int, int]]]:
    """By node and kind: how many PCI devices there are, and how many are in use."""
    found: dict[str, dict[str, tuple[int, int]]] = {}
    in_service = [cell for cell in snapshot.hosts.cells if not cell.disabled]
    rows = records.count_devices(snapshot.context, in_service).whole().rows()
    for node, vendor, product, has, used in rows:
        found.setdefault(node, {})[machine.device_name(vendor, product)] = has, used
    return found


def _with_held(
    stock: Mapping[str, tuple[int, int]], by_claim: dict[str, Size]
) -> calls.RoomByClass:
    held = resources.total(by_claim)
    return {name: (has, used, held[name]) for name, (has, used) in stock.items()}


def _summed(providers: Iterable[Provider]) -> calls.RoomByClass:
    room: calls.RoomByClass = {}
    for provider in providers:
        for name, one in provider.inventories.items():
            capacity, used, held = room.get(name, (0, 0, 0))
            # What is reserved only for now is neither free nor missing.
            has = max(one.capacity, min(one.full_capacity, one.used + one.held))
            room[name] = capacity + has, used + one.used, held + one.held
    return room
