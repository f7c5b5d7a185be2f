"""The room on every node, and which nodes are out of service."""

import os
from collections.abc import Iterable
from typing import Any

from placeable_plugin.conf import CONF
from placeable_plugin.core import report_calls as calls
from placeable_plugin.core.governor import Readout
from placeable_plugin.core.providers import Provider
from placeable_plugin.scheduler import health
from placeable_plugin.scheduler.cloud import Cloud


def survey(cloud: Cloud, context: Any, governor: Readout) -> calls.Survey:
    snapshot = cloud.snapshot(context, ahead="nodes")
    snapshot.require_complete()
    out = health.assess(snapshot).out
    enabled_cells = {cell.uuid for cell in snapshot.host_manager.enabled_cells}
    nodes, excluded, counted = [], {}, {}
    for uuid, node in snapshot.nodes.items():
        if uuid in out or node.cell not in enabled_cells:
            excluded[node.host] = out.get(uuid, "cell_disabled")
            continue
        serving = snapshot.providers.serving(uuid)
        counted.update({provider.uuid: provider for provider in serving})
        root = snapshot.providers.by_uuid[uuid]
        overbooked = any(i.room < 0 for p in serving for i in p.inventories.values())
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
    worker = f"{CONF.host}:{os.getpid()}"
    return calls.Survey(nodes, _summed(counted.values()), excluded, worker, governor)


def _summed(providers: Iterable[Provider]) -> calls.RoomByClass:
    room: calls.RoomByClass = {}
    for provider in providers:
        for name, one in provider.inventories.items():
            capacity, used, held = room.get(name, (0, 0, 0))
            room[name] = capacity + one.capacity, used + one.used, held + one.held
    return room
