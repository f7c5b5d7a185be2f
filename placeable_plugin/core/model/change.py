"""Which holds survive when a claim's shapes are declared anew."""

import collections
from collections.abc import Hashable
from dataclasses import dataclass

from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.model.shape import Shape

_KEEP_FIRST = {"consumed": 0, "available": 1, "displaced": 2}


@dataclass(frozen=True)
class Plan:
    #: Each surviving hold, with its entry among the new shapes.
    keep: list[tuple[Hold, int]]
    drop: list[Hold]
    #: (entry, server) for each server that needs a hold booked under it.
    adopt: list[tuple[int, str]]
    #: For each entry, how many holds are still to be found a node.
    wanted: list[int]


def plan(old: list[Shape], holds: list[Hold], new: list[Shape]) -> Plan:
    matching = _matching(old, new)
    listed = {server: i for i, shape in enumerate(new) for server in shape.servers}
    wanted = [shape.count - len(shape.servers) for shape in new]
    taken: set[tuple[int, str]] = set()

    def suits(hold: Hold, entry: int) -> bool:
        crowded = new[entry].spread and (entry, hold.node) in taken
        return entry in matching[hold.entry] and bool(hold.displaced or not crowded)

    def home(hold: Hold) -> int | None:
        if hold.server_id in listed:
            fits = suits(hold, listed[hold.server_id])
            return listed.pop(hold.server_id) if fits else None
        was = old[hold.entry]
        # Entries may have been reordered, and not every hold suits a spread one.
        for entry in sorted(
            matching[hold.entry],
            key=lambda e: (
                new[e].spread != was.spread,
                new[e].count != was.count,
                e != hold.entry,
            ),
        ):
            if wanted[entry] and suits(hold, entry):
                wanted[entry] -= 1
                return entry
        return None

    keep, drop = [], []
    for hold in sorted(
        holds, key=lambda h: (h.server_id not in listed, _KEEP_FIRST[h.state], h.serial)
    ):
        if (found := home(hold)) is None:
            drop.append(hold)
        else:
            keep.append((hold, found))
            taken.add((found, hold.node))
    return Plan(keep, drop, [(i, server) for server, i in listed.items()], wanted)


def _matching(old: list[Shape], new: list[Shape]) -> list[list[int]]:
    """For each old entry, the new ones that its holds can serve."""

    def keys(shape: Shape) -> list[Hashable]:
        # A name may have passed to a new flavor or image.
        written = shape.declared.get("flavor"), shape.declared.get("image")
        return [shape.identity, *([("as written", written, shape.kind)] * any(written))]

    entries = collections.defaultdict(list)
    for entry, shape in enumerate(new):
        for key in keys(shape):
            entries[key].append(entry)
    return [
        sorted(
            entry
            for entry in {entry for key in keys(shape) for entry in entries[key]}
            if None in (shape.needs, new[entry].needs)
            or shape.needs == new[entry].needs
        )
        for shape in old
    ]
