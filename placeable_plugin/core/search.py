"""Where the greedy walk fails: pose the set as a packing, and confirm the answer."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterator

from placeable_plugin.core import packing, resources
from placeable_plugin.core.demand import Candidate
from placeable_plugin.core.refusal import Drop, Stage
from placeable_plugin.core.walk import Ask, Spot, Walk

#: Each ask with the number of its members.
Kinds = list[tuple[Ask, int]]

#: How often the filters may reject a packing before the search gives up.
_ROUNDS = 12


def search(start: Callable[[], Walk], kinds: Kinds) -> list[list[Spot]] | bool | None:
    """Return each ask's spots, False if there are none, or None if that is unknown.

    :param start: returns a fresh walk on the same snapshot
    """
    walk = start()
    if any(ask.ruled_out or not walk.open_nodes(ask) for ask, _ in kinds):
        return False
    # Most refused sets lack room whatever the filters say, which is cheap to show.
    if packing.search(_pose(walk, kinds, filtered=False), steps=0).proven:
        return False

    problem = _pose(walk, kinds, filtered=True)
    steps, exact = packing.STEPS, True
    for _ in range(_ROUNDS):
        result = packing.search(problem, steps)
        if result.assignment is None:
            return False if result.proven and exact else None
        spots, rejection = _confirm(start(), kinds, result.assignment)
        if rejection is None:
            return spots
        problem = _tighten(problem, kinds, spots, *rejection)
        # Only a cap on servers is sure to reject every packing that is now excluded.
        exact &= rejection[2].stage is Stage.queue_state
        steps = packing.STEPS // _ROUNDS
    return None


def _pose(walk: Walk, kinds: Kinds, *, filtered: bool) -> packing.Problem:
    """A problem that every real assignment solves."""
    room: dict[Hashable, int] = {}
    posed = []
    for index, (ask, count) in enumerate(kinds):
        # Another member may yet bring the tag that this one requires.
        waived = ["require_with_tag"] if list(_bringers(kinds, index)) else []
        options = []
        for node in walk.open_nodes(ask):
            candidates = walk.fitting(ask, node)
            if walk.broken_rule(ask, node, waived) or (
                filtered
                and isinstance(walk.hosts.sift(ask, node, candidates, None), Drop)
            ):
                continue
            for candidate in candidates:
                amounts = _keyed(candidate)
                options.append(packing.Option(walk.hosts.names[node], node, amounts))
                for key in amounts.keys() - room.keys():
                    room[key] = walk.room.free(*key)  # type: ignore[misc]
        posed.append(packing.Kind(count, options))

    limits, together = [], []
    by_group = collections.defaultdict(set)
    for index, (ask, _) in enumerate(kinds):
        if ask.shape.spread or _shuns(ask, ask):
            limits.append(packing.Limit(frozenset({index}), {}, 1, "node"))
        if ask.group:
            by_group[ask.group].add(index)
    for group, indexes in by_group.items():
        if group.together:
            together.append(packing.Together(frozenset(indexes)))
        else:
            most: dict[Hashable, int] = {
                host: max(0, group.per_host - count)
                for host, count in walk.hosts.members(group).items()
            }
            limits.append(
                packing.Limit(frozenset(indexes), most, group.per_host, "host")
            )
    tagged = [
        i
        for i, (ask, _) in enumerate(kinds)
        if ask.shape.tags or ask.shape.affinity.required
    ]
    apart = [
        packing.Apart(i, j)
        for i, j in itertools.combinations(tagged, 2)
        if _shuns(kinds[i][0], kinds[j][0]) or _shuns(kinds[j][0], kinds[i][0])
    ]
    return packing.Problem(posed, room, limits, together, apart)


def _confirm(
    walk: Walk, kinds: Kinds, assignment: list[list[packing.Option]]
) -> tuple[list[list[Spot]], tuple[int, str, Drop] | None]:
    """Walk an assignment through the filters, up to the first that they reject."""
    spots: list[list[Spot]] = [[] for _ in kinds]
    for index in sorted(
        range(len(kinds)),
        key=lambda i: bool(kinds[i][0].shape.affinity.require_with_tag),
    ):
        ask = kinds[index][0]
        for option in assignment[index]:
            node = str(option.node)
            chosen = [c for c in ask.candidates[node] if _keyed(c) == option.amounts]
            found = walk.broken_rule(ask, node) or walk.hosts.sift(
                ask, node, chosen, None
            )
            if isinstance(found, Drop):
                return spots, (index, node, found)
            spots[index].append(Spot(node, found))
            walk.charge(ask, spots[index][-1])
    return spots, None


def _tighten(
    problem: packing.Problem,
    kinds: Kinds,
    spots: list[list[Spot]],
    index: int,
    node: str,
    drop: Drop,
) -> packing.Problem:
    """Exclude a rejected packing, and those like it."""
    bringer = next(_bringers(kinds, index), None)
    if drop.check == "require_with_tag" and bringer is not None:
        beside = packing.Together(frozenset({index, bringer}))
        return dataclasses.replace(problem, together=[*problem.together, beside])
    capped = range(len(kinds)) if drop.stage is Stage.queue_state else [index]
    taken = sum(spot.node == node for i in capped for spot in spots[i])
    everyone = sum(count for _, count in kinds)
    cap = packing.Limit(frozenset(capped), {node: taken}, everyone, "node")
    return dataclasses.replace(problem, limits=[*problem.limits, cap])


def _bringers(kinds: Kinds, index: int) -> Iterator[int]:
    """The other kinds that carry a tag which this one requires beside it."""
    wanted = kinds[index][0].shape.affinity.require_with_tag
    return (
        other
        for other, (ask, _) in enumerate(kinds if wanted else ())
        if other != index and wanted & ask.shape.tags
    )


def _shuns(ask: Ask, other: Ask) -> bool:
    return ask.shape.project_id == other.shape.project_id and bool(
        ask.shape.affinity.require_without_tag & other.shape.tags
    )


def _keyed(candidate: Candidate) -> dict[Hashable, int]:
    return {(p, name): amount for p, name, amount in resources.each(candidate.amounts)}
