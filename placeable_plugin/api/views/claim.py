"""A claim and its holds, as users see them."""

from collections.abc import Callable
from typing import Any

from placeable_plugin.core import times
from placeable_plugin.core.model.claim import Claim, Hold
from placeable_plugin.core.model.shape import Shape, total_size

#: Gives a node's ``host_id`` and, for an admin, its ``host``.
Locate = Callable[[str], dict[str, str | None]]


def render(one: Claim, locate: Locate, *, admin: bool) -> dict[str, Any]:
    counts = {"available": 0, "consumed": 0, "displaced": 0}
    for hold in one.holds:
        counts[hold.state] += 1
    of_entry = [_of_shape(shape, admin=admin) for shape in one.shapes]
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
        "holds": [_hold(hold, locate) | of_entry[hold.entry] for hold in one.holds],
    }
    return view | {"drain_host": one.drain_host} if admin else view


def _of_shape(shape: Shape, *, admin: bool) -> dict[str, Any]:
    """What all the holds of one entry show alike."""
    memory, cpus, disk = shape.bulk
    devices = shape.alias_counts + shape.networks.function_counts
    view = {
        "cpus": cpus,
        "memory": memory,
        "disk": disk,
        "resources": dict(total_size([shape], [1]) + devices),
        "numa_cells": [
            {
                "cpus": cell.shared_cpus + cell.pinned_cpus,
                "pinned_cpus": cell.pinned_cpus,
                "memory": cell.memory,
                "page_size": cell.page_size,
            }
            for cell in (shape.needs.cells if shape.needs else ())
        ],
        "for_server": shape.for_server,
    }
    return view | {"drains": shape.drains} if admin and shape.drains else view


def _hold(hold: Hold, locate: Locate) -> dict[str, Any]:
    where = locate(hold.node)
    view: dict[str, Any] = {
        "id": hold.id,
        "entry": hold.entry,
        "state": hold.state,
        "server_id": hold.server_id,
        "overbooked": hold.overbooked,
        "flag": hold.flag,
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
    return view
