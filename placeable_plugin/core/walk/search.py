"""Where the greedy walk fails: pose the set as a packing, and confirm the answer."""

import collections
import dataclasses
import itertools
from collections.abc import (
    Callable,
    Collection,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from typing import NamedTuple

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.walk import packing
from placeable_plugin.core.walk.prepared import Group, PreparedShape, Spot
from placeable_plugin.core.walk.query import Candidate
from placeable_plugin.core.walk.walk import Walk

#: Each shape with the number of its members.
Kinds = list[tuple[PreparedShape, int]]

#: How often the filters may reject a packing before the search gives up.
_ROUNDS = 12
#: How many tentative charges may go into measuring the nodes' caps on servers.
_PROBES = 4000


class _Rejection(NamedTuple):
    kind: int
    node: str
    drop: Drop


def search(start: Callable[[], Walk], kinds: Kinds) -> list[list[Spot]] | bool | None:
    """Return each shape's spots, False if there are none, or None if that is unknown.

    :param start: returns a fresh walk on the same snapshot
    """
    walk = start()
    if any(
        prepared.ruled_out or not walk.open_nodes(prepared) for prepared, _ in kinds
    ):
        return False
    # Most refused sets lack room whatever the filters say, which is cheap to show.
    passing = [_passing(walk, kinds, i, filtered=False) for i in range(len(kinds))]
    # A kind with more nodes than the set has members adds nothing to that.
    members = sum(count for _, count in kinds)
    scarce = [i for i, nodes in enumerate(passing) if len(nodes) <= members]
    relaxed = _pose(walk, [kinds[i] for i in scarce], [passing[i] for i in scarce])
    if scarce and packing.search(relaxed, steps=0).proven:
        return False

    passing = [_passing(walk, kinds, i, filtered=True) for i in range(len(kinds))]
    listed = [
        walk.listed(prepared, n)
        for (prepared, _), n in zip(kinds, passing, strict=True)
    ]
    # A whole-list filter may judge a node otherwise once other members are placed.
    exact = listed == passing or members == 1
    problem, steps = _pose(walk, kinds, listed), packing.STEPS
    measured = False
    for _ in range(_ROUNDS):
        result = packing.search(problem, steps)
        if result.assignment is None:
            return False if result.proven and exact else None
        spots, rejections = _confirm(start(), kinds, result.assignment)
        if not rejections:
            return spots
        for rejection in rejections:
            problem = _tighten(problem, kinds, spots, *rejection)
            # Only a cap on servers is sure to reject all that is now excluded.
            exact &= rejection.drop.stage is Stage.queue_state
        if not measured and any(r.drop.stage is Stage.queue_state for r in rejections):
            # Each further round would find only one more node's cap.
            caps, measured = _caps(start(), kinds, listed), True
            problem = _cap(problem, kinds, range(len(kinds)), caps)
        steps = packing.STEPS // _ROUNDS
    return None


def _passing(walk: Walk, kinds: Kinds, index: int, *, filtered: bool) -> set[str]:
    """The nodes that could take one member of a kind."""
    prepared = kinds[index][0]
    # Another member may yet bring the tag that this one requires.
    waived = ["require_with_tag"] if list(_bringers(kinds, index)) else []
    nodes = {
        n
        for n in walk.open_nodes(prepared)
        if not walk.chooser.rule_against(prepared, n, waived)
    }
    if not filtered:
        return nodes
    sifted = (
        (n, walk.sift(prepared, n, walk.fitting(prepared, n), None)) for n in nodes
    )
    return {node for node, found in sifted if not isinstance(found, Drop)}


def _pose(
    walk: Walk, kinds: Kinds, nodes: Sequence[Collection[str]]
) -> packing.Problem:
    """A problem that every real assignment on each kind's nodes solves."""
    room: dict[packing.Key, int] = {}
    posed = []
    for (prepared, count), allowed in zip(kinds, nodes, strict=True):
        options = []
        for node in filter(allowed.__contains__, walk.open_nodes(prepared)):
            for candidate in walk.fitting(prepared, node):
                amounts = _keyed(candidate)
                options.append(packing.Option(walk.hosts.names[node], node, amounts))
                for key in amounts.keys() - room.keys():
                    room[key] = walk.room.free(*key)  # type: ignore[arg-type]
        posed.append(packing.Kind(count, options))

    limits, together = group_rules(kinds, walk.hosts.members)
    tagged = [
        i
        for i, (prepared, _) in enumerate(kinds)
        if prepared.shape.tags or prepared.shape.affinity.required
    ]
    apart = [
        packing.Apart(i, j)
        for i, j in itertools.combinations(tagged, 2)
        if _shuns(kinds[i][0], kinds[j][0]) or _shuns(kinds[j][0], kinds[i][0])
    ]
    return packing.Problem(posed, room, limits, together, apart)


def group_rules(
    kinds: Kinds, members: Callable[[Group], Mapping[str, int]]
) -> tuple[list[packing.Limit], list[packing.Together]]:
    """What spread and server groups ask of a packing.

    :param members: gives how many of a group's members each host has already
    """
    limits, together = [], []
    by_group = collections.defaultdict(set)
    for index, (prepared, _) in enumerate(kinds):
        if prepared.shape.spread or _shuns(prepared, prepared):
            limits.append(packing.Limit(frozenset({index}), {}, 1, "node"))
        if prepared.group:
            by_group[prepared.group].add(index)
    for group, indexes in by_group.items():
        if group.together:
            together.append(packing.Together(frozenset(indexes)))
        else:
            most: dict[Hashable, int] = {
                host: max(0, group.per_host - count)
                for host, count in members(group).items()
            }
            limits.append(
                packing.Limit(frozenset(indexes), most, group.per_host, "host")
            )
    return limits, together


def _confirm(
    walk: Walk, kinds: Kinds, assignment: list[list[packing.Option]]
) -> tuple[list[list[Spot]], list[_Rejection]]:
    """Walk an assignment through the filters, up to each node's first rejection."""
    spots: list[list[Spot]] = [[] for _ in kinds]
    rejected: dict[str, _Rejection] = {}
    for index in sorted(
        range(len(kinds)),
        key=lambda i: bool(kinds[i][0].shape.affinity.require_with_tag),
    ):
        prepared = kinds[index][0]
        for option in assignment[index]:
            if (node := str(option.node)) in rejected:
                continue
            chosen = [
                c for c in prepared.candidates[node] if _keyed(c) == option.amounts
            ]
            found = walk.chooser.rule_against(prepared, node) or walk.sift(
                prepared, node, chosen, None
            )
            if not isinstance(found, Drop) and not walk.listed(prepared, [node]):
                found = walk.unlisted(prepared, node)
            if isinstance(found, Drop):
                rejected[node] = _Rejection(index, node, found)
            else:
                spots[index].append(Spot(node, found))
                walk.charge(prepared, spots[index][-1])
    return spots, list(rejected.values())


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
    return _cap(problem, kinds, capped, {node: taken})


def _caps(
    walk: Walk, kinds: Kinds, nodes: Sequence[Collection[str]]
) -> dict[Hashable, int]:
    """How many more servers each node may run, where that is less than the set."""
    by_node = {
        n: one for (one, _), some in zip(kinds, nodes, strict=True) for n in some
    }
    everyone, probes = sum(count for _, count in kinds), iter(range(_PROBES))
    caps: dict[Hashable, int] = {}
    for node in filter(by_node.__contains__, walk.hosts.names):
        prepared = by_node[node]
        for taken, _ in zip(range(everyone), probes, strict=False):
            if walk.hosts.drop(prepared, node, Stage.queue_state):
                caps[node] = taken
                break
            walk.hosts.charge(prepared, Spot(node, prepared.candidates[node][0]))
    return caps


def _cap(
    problem: packing.Problem,
    kinds: Kinds,
    capped: Iterable[int],
    most: dict[Hashable, int],
) -> packing.Problem:
    everyone = sum(count for _, count in kinds)
    cap = packing.Limit(frozenset(capped), most, everyone, "node")
    return dataclasses.replace(problem, limits=[*problem.limits, cap])


def _bringers(kinds: Kinds, index: int) -> Iterator[int]:
    """The other kinds that carry a tag which this one requires beside it."""
    wanted = kinds[index][0].shape.affinity.require_with_tag
    return (
        other
        for other, (prepared, _) in enumerate(kinds if wanted else ())
        if other != index and wanted & prepared.shape.tags
    )


def _shuns(prepared: PreparedShape, other: PreparedShape) -> bool:
    return prepared.shape.project_id == other.shape.project_id and bool(
        prepared.shape.affinity.require_without_tag & other.shape.tags
    )


def _keyed(candidate: Candidate) -> dict[packing.Key, int]:
    return {(p, name): amount for p, name, amount in resources.each(candidate.amounts)}
