"""The body of ``GET /resources``."""

import collections
import dataclasses
from collections.abc import Mapping
from typing import Any

from placeable_plugin.core.protocol import report_calls as calls
from placeable_plugin.core.model import resources
from placeable_plugin.api.views import claim
from placeable_plugin.core.admission.floors import Floors


def resources_view(
    survey: calls.Survey, census: calls.Census, hosts: Mapping[str, str]
) -> dict[str, Any]:
    """:param hosts: the host of each node that a displaced hold has left"""
    held_by = collections.defaultdict(list)
    for one in census.holdings:
        held_by[one.node].append(
            {
                "project_id": one.project_id,
                "claim_id": one.claim_id,
                "claim_name": one.claim_name,
                **resources.dimensions(one.held),
            }
        )
    until = census.suspended_until
    return {
        "total": _room(survey.total)
        | {"nodes": len(survey.nodes), "claims": census.claims, "holds": census.holds},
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
            for node in survey.nodes
        ],
        "excluded": survey.excluded,
        "displaced": [
            {
                "hold_id": one.hold_id,
                "claim_id": one.claim_id,
                "project_id": one.project_id,
                "host": hosts.get(one.node),
                "reason": one.reason,
                "at": claim.time(one.at),
            }
            for one in census.displaced
        ],
        "floors": floors_view(census.floors),
        "governor": {"worker": survey.worker, **dataclasses.asdict(survey.governor)},
        "guard": {"suspended_until": until and claim.time(until)},
    }


def floors_view(floors: Floors) -> dict[str, Any]:
    return {
        "total": {
            name: sum(floor[name] for floor in floors.floors.values())
            for name in resources.DIMENSIONS
        },
        "shortfall": {
            name: max(0, -floors.spare(name)) if floors.room else 0
            for name in resources.DIMENSIONS
        },
        "projects": floors.floors,
    }


def figures(capacity: int = 0, used: int = 0, held: int = 0) -> dict[str, int]:
    free = capacity - used - held
    return {"capacity": capacity, "used": used, "held": held, "free": free}


def _room(room: calls.RoomByClass) -> dict[str, Any]:
    view: dict[str, Any] = {}
    for dimension, classes in resources.DIMENSIONS.items():
        parts = (room[name] for name in classes if name in room)
        view[dimension] = figures(*map(sum, zip(*parts, strict=True)))
    view["other"] = {
        name: figures(*one)
        for name, one in room.items()
        if name not in resources.IN_DIMENSIONS
    }
    return view
