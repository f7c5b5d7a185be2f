"""The bodies of ``GET /resources`` and ``GET /headroom``."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from placeable_plugin.core import times
from placeable_plugin.core.admission.floors import Floors
from placeable_plugin.core.model import resources as classes
from placeable_plugin.core.model.shape import Flavor
from placeable_plugin.core.protocol import report_calls as calls


def resources(
    nodes: calls.NodeReport, ledger: calls.LedgerReport, hosts: Mapping[str, str]
) -> dict[str, Any]:
    """:param hosts: the host of each node that a displaced hold has left"""
    held_by = collections.defaultdict(list)
    for one in holdings(nodes, ledger):
        held_by[one.node].append(
            {
                "project_id": one.project_id,
                "claim_id": one.claim_id,
                "claim_name": one.claim_name,
                **classes.dimensions(one.held),
                "other": {
                    name: amount
                    for name, amount in one.held.items()
                    if name not in classes.IN_DIMENSIONS
                },
            }
        )
    until = ledger.suspended_until
    return {
        "total": _room(nodes.total)
        | {
            "nodes": len(nodes.nodes),
            "claims": len(ledger.owners),
            "holds": ledger.holds,
        },
        "nodes": [
            {
                "host": node.host,
                "node": node.name,
                "uuid": node.uuid,
                "overbooked": node.overbooked,
                "holds": {"available": node.available, "consumed": node.consumed},
                "held_by": held_by[node.uuid],
                **_room(node.room),
            }
            for node in nodes.nodes
        ],
        "excluded": nodes.excluded,
        "displaced": [
            {
                "hold_id": one.hold_id,
                "claim_id": one.claim_id,
                "project_id": one.project_id,
                "host": hosts.get(one.node),
                "reason": one.reason,
                "at": times.iso(one.at),
            }
            for one in ledger.displaced
        ],
        "floors": floors_view(ledger.floors),
        "governor": {"worker": nodes.worker, **dataclasses.asdict(nodes.governor)},
        "guard": {"suspended_until": until and times.iso(until)},
    }


def holdings(
    nodes: calls.NodeReport, ledger: calls.LedgerReport
) -> list[calls.Holding]:
    """The ledger's, with the devices that only a scheduler can count."""
    found = {(one.node, one.claim_id): one for one in ledger.holdings}
    for node in nodes.nodes:
        for claim_id, devices in node.held_devices.items():
            if owner := ledger.owners.get(claim_id):
                had = found.get((node.uuid, claim_id))
                held = {**(had.held if had else {}), **devices}
                found[node.uuid, claim_id] = calls.Holding(
                    node.uuid, owner.project_id, claim_id, owner.name, held
                )
    return list(found.values())


def headroom(counted: Iterable[tuple[Flavor, calls.Headroom | None]]) -> dict[str, Any]:
    uncounted = {"fits": None, "unfragmented": None, "error": "internal_error"}
    flavors = [
        {"id": flavor.id, "name": flavor.name}
        | (dataclasses.asdict(counts) if counts else uncounted)
        for flavor, counts in counted
    ]
    return {"flavors": flavors}


def floors_view(floors: Floors) -> dict[str, Any]:
    return {
        "total": {
            name: sum(floor[name] for floor in floors.floors.values())
            for name in classes.DIMENSIONS
        },
        "shortfall": {
            name: max(0, -floors.spare(name)) if floors.room else 0
            for name in classes.DIMENSIONS
        },
        "projects": floors.floors,
    }


def figures(capacity: int = 0, used: int = 0, held: int = 0) -> dict[str, int]:
    free = capacity - used - held
    return {"capacity": capacity, "used": used, "held": held, "free": free}


def _room(room: calls.RoomByClass) -> dict[str, Any]:
    view: dict[str, Any] = {}
    for dimension, names in classes.DIMENSIONS.items():
        parts = (room[name] for name in names if name in room)
        view[dimension] = figures(*map(sum, zip(*parts, strict=True)))
    view["other"] = {
        name: figures(*one)
        for name, one in room.items()
        if name not in classes.IN_DIMENSIONS
    }
    return view
