"""The room on every node, and which nodes are out of service."""

from collections.abc import Iterable

from placeable_plugin.core.model.providers import Provider
from placeable_plugin.core.protocol import report_calls as calls
from placeable_plugin.nova_adapter import quota
from placeable_plugin.nova_adapter.context import Context
from placeable_plugin.scheduler import health
from placeable_plugin.scheduler.cloud import Cloud


def report(
    cloud: Cloud, context: Context, worker: str, governor: calls.GovernorReport
) -> calls.NodeReport:
    snapshot = cloud.snapshot(context, ahead="nodes", every_cell=True)
    snapshot.hosts.require_complete()
    out = health.assess(snapshot).out
    nodes, excluded, counted = [], {}, {}
    for uuid, node in snapshot.hosts.nodes.items():
        if uuid in out or node.in_disabled_cell:
            excluded[node.host] = out.get(uuid, "cell_disabled")
            continue
        serving = snapshot.providers.serving(uuid)
        counted.update({provider.uuid: provider for provider in serving})
        root = snapshot.providers.by_uuid[uuid]
        overbooked = any(
            i.overbooked_by for p in serving for i in p.inventories.values()
        )
        nodes.append(
            calls.NodeRoom(
                uuid,
                node.host,
                node.name,
                _summed(serving),
                overbooked,
                root.available,
                root.consumed,
            )
        )
    total = _summed(counted.values())
    return calls.NodeReport(nodes, total, excluded, worker, governor, quota.settings())


def _summed(providers: Iterable[Provider]) -> calls.RoomByClass:
    room: calls.RoomByClass = {}
    for provider in providers:
        for name, one in provider.inventories.items():
            capacity, used, held = room.get(name, (0, 0, 0))
            # What is reserved only for now is neither free nor missing.
            has = max(one.capacity, min(one.full_capacity, one.used + one.held))
            room[name] = capacity + has, used + one.used, held + one.held
    return room
