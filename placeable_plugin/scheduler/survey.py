"""The room on every node, and which nodes are out of service."""

import os
from collections.abc import Iterable
from typing import Any

from placeable_plugin.conf import CONF
from placeable_plugin.core import report_calls as calls
from placeable_plugin.core.governor import Readout
from placeable_plugin.core.room import Provider
from placeable_plugin.scheduler import health
from placeable_plugin.scheduler.snapshot import Cloud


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
            calls.NodeStock(
                uuid,
                node.host,
                node.name,
                _stock(serving),
                overbooked,
                root.available,
                root.consumed,
            )
        )
    worker = f"{CONF.host}:{os.getpid()}"
    return calls.Survey(nodes, _stock(counted.values()), excluded, worker, governor)


def _stock(providers: Iterable[Provider]) -> calls.Stock:
    stock: calls.Stock = {}
    for provider in providers:
        for name, one in provider.inventories.items():
            capacity, used, held = stock.get(name, (0, 0, 0))
            stock[name] = capacity + one.capacity, used + one.used, held + one.held
    return stock
