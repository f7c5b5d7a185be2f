"""Values that read one way in a table, and stay data in the other formats."""

import itertools
import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cliff import columns

from placeable_plugin.client import shapes

_BAR_WIDTH = 20
_ORDINARY = ("VCPU", "MEMORY_MB", "DISK_GB")
LEGEND = "# used  = held  . free  ! overbooked"


class Column(columns.FormattableColumn[Any]):
    def __init__(self, value: Any, render: Callable[[Any], str]) -> None:
        super().__init__(value)
        self._render = render

    def human_readable(self) -> str:
        value = self.machine_readable()
        return "" if value is None else self._render(value)


class Bar(Column):
    """Sorts by free room."""

    def __init__(self, room: Mapping[str, int]) -> None:
        super().__init__(room, bar)

    def __lt__(self, other: Any) -> bool:
        return self.machine_readable()["free"] < other.machine_readable()["free"]


def pairs(value: Any) -> str:
    if not isinstance(value, Mapping):
        return str(value)
    return ", ".join(f"{key}={item}" for key, item in value.items())


def wrapped(text: str) -> str:
    return textwrap.fill(text, 56, break_long_words=False, break_on_hyphens=False)


def lines(items: list[Any], render: Callable[[Any], str] = pairs) -> Column:
    return Column(items, lambda all_: "\n".join(map(render, all_)))


def shape_lines(declared: list[shapes.Shape]) -> Column:
    return lines(declared, shapes.to_text)


def other_resources(hold: Mapping[str, Any]) -> dict[str, int]:
    """The devices, pinned CPUs and whatever else sets a hold apart from a plain one."""
    resources = hold.get("resources", {})
    return {name: resources[name] for name in resources if name not in _ORDINARY}


def bar(room: Mapping[str, int]) -> str:
    """Draw one resource of a node. No part that exists is rounded away."""
    excess = max(room["used"] + room["held"] - room["capacity"], 0)
    used = min(room["used"], room["capacity"])
    held = min(room["held"], room["capacity"] - used)
    parts = [used, held, room["capacity"] - used - held, excess]
    if not (whole := sum(parts)):
        return ""
    spare = _BAR_WIDTH - sum(part > 0 for part in parts)
    edges = [round(spare * sofar / whole) for sofar in itertools.accumulate(parts)]
    drawn = "".join(
        mark * (end - start + (part > 0))
        for mark, part, start, end in zip(
            "#=.!", parts, [0, *edges], edges, strict=False
        )
    )
    return f"{drawn} {excess} over" if excess else f"{drawn} {room['free']} free"


def table(
    fields: Mapping[str, Callable[[Any], Any]], items: Iterable[Any]
) -> tuple[list[str], list[list[Any]]]:
    """The headings and rows of a list, given how to get each column of an item."""
    return list(fields), [[get(item) for get in fields.values()] for item in items]
