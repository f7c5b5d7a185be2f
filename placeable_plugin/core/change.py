"""Which holds survive when a claim's shapes are declared anew."""

import collections
from dataclasses import dataclass

from placeable_plugin.core.claim import Hold
from placeable_plugin.core.shape import Shape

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
    entries = collections.defaultdict(list)
    for entry, shape in enumerate(new):
        entries[shape.identity].append(entry)
    matching = [entries[shape.identity] for shape in old]
    listed = {server: i for i, shape in enumerate(new) for server in shape.servers}
    wanted = [shape.count - len(shape.servers) for shape in new]
    taken: set[tuple[int, str]] = set()

    def home(hold: Hold) -> int | None:
        if hold.server_id in listed:
            fits = listed[hold.server_id] in matching[hold.entry]
            return listed.pop(hold.server_id) if fits else None
        for entry in sorted(matching[hold.entry], key=lambda e: e != hold.entry):
            crowded = new[entry].spread and (entry, hold.node) in taken
            if wanted[entry] and (hold.displaced or not crowded):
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
