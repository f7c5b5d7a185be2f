"""Claims and events as users see them."""

import datetime
from collections.abc import Callable
from typing import Any

from placeable_plugin.core.model.claim import Claim, Event, Hold

#: Gives a node's ``host_id`` and, for an admin, its ``host``.
Locate = Callable[[str], dict[str, str | None]]


def time(moment: datetime.datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def event(one: Event) -> dict[str, Any]:
    return {
        "id": one.id,
        "at": one.at and time(one.at),
        "type": one.type,
        "project_id": one.project_id,
        "claim_id": one.claim_id,
        "hold_id": one.hold_id,
        "server_id": one.server_id,
        "details": one.details,
    }


def claim(one: Claim, locate: Locate, *, admin: bool) -> dict[str, Any]:
    counts = {"available": 0, "consumed": 0, "displaced": 0}
    for hold in one.holds:
        counts[hold.state] += 1
    view = {
        "id": one.id,
        "name": one.name,
        "project_id": one.project_id,
        "user_id": one.user_id,
        "state": one.state,
        "match": one.match,
        "expires_at": time(one.expires_at),
        "created_at": time(one.created_at),
        "updated_at": time(one.updated_at),
        "shapes": [shape.declared for shape in one.shapes],
        "limits": one.limits,
        "warnings": [
            f"No flavor of the project fits within shapes[{entry}], "
            "so no server can take its holds."
            for entry, shape in enumerate(one.shapes)
            if not shape.usable
        ],
        "counts": counts,
        "holds": [_hold(hold, one, locate, admin) for hold in one.holds],
    }
    return view | {"drain_host": one.drain_host} if admin else view


def _hold(hold: Hold, owner: Claim, locate: Locate, admin: bool) -> dict[str, Any]:
    shape = owner.shapes[hold.entry]
    memory, cpus, disk = shape.bulk
    where = locate(hold.node)
    view: dict[str, Any] = {
        "id": hold.id,
        "entry": hold.entry,
        "cpus": cpus,
        "memory": memory,
        "disk": disk,
        "state": hold.state,
        "server_id": hold.server_id,
        "overbooked": hold.overbooked,
        "displaced": None,
        **where,
    }
    if hold.displaced:
        view |= dict.fromkeys(where)
        view["displaced"] = {
            **where,
            "reason": hold.displaced.reason,
            "at": time(hold.displaced.at),
        }
    if admin and shape.drains:
        view["drains"] = shape.drains
    return view
