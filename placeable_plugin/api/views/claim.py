"""A claim and its holds, as users see them."""

from collections.abc import Callable
from typing import Any

from placeable_plugin.core import times
from placeable_plugin.core.model.claim import Claim, Hold

#: Gives a node's ``host_id`` and, for an admin, its ``host``.
Locate = Callable[[str], dict[str, str | None]]


def render(one: Claim, locate: Locate, *, admin: bool) -> dict[str, Any]:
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
        "expires_at": times.iso(one.expires_at),
        "created_at": times.iso(one.created_at),
        "updated_at": times.iso(one.updated_at),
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
            "at": times.iso(hold.displaced.at),
        }
    if admin and shape.drains:
        view["drains"] = shape.drains
    return view
