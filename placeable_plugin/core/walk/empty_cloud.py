"""Whether waiting could help a refused set: would its nodes take it if empty?

The packing that is posed here allows all that the real rules allow, and more. So if
even that has no solution, the set can never fit.
"""

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence

from placeable_plugin.core.model.refusal import Refusal
from placeable_plugin.core.walk import headroom, packing, search
from placeable_plugin.core.walk.hosts import Uncounted
from placeable_plugin.core.walk.prepared import PreparedShape
from placeable_plugin.core.walk.walk import Walk

#: How many nodes may be looked at, for all of a set's shapes together.
_LOOKS = 30_000
_STEPS = packing.STEPS // 30


class _Unproven(Exception):
    pass


def correct(
    refusal: Refusal,
    walk: Walk,
    kinds: Sequence[tuple[PreparedShape, int]],
    kept: Mapping[int, Sequence[str]] | None = None,
) -> Refusal:
    """Return the refusal, no longer transient if the set could never fit.

    :param walk: one that has placed nothing
    :param kinds: each shape, with the number of its members
    :param kept: by index in ``kinds``, the nodes of a growing claim's present holds
    """
    members = sum(count for _, count in kinds) + sum(map(len, (kept or {}).values()))
    if not refusal.transient or members < 2 or any(a.holds_only for a, _ in kinds):
        return refusal
    cloud = _EmptyCloud(walk, kinds, members)
    try:
        clash, problem = cloud.has_a_clash(kept or {}), cloud.pose(kept or {})
    except _Unproven:
        return refusal
    result = packing.search(problem, _STEPS)
    if clash or (result.assignment is None and result.proven):
        return dataclasses.replace(refusal, transient=False, too_large=True)
    return refusal


class _EmptyCloud:
    def __init__(
        self, walk: Walk, kinds: Sequence[tuple[PreparedShape, int]], members: int
    ) -> None:
        self._walk, self._kinds, self._members = walk, kinds, members
        self._looks = 0
        self._room: dict[packing.Key, int] = {}
        #: By class: the most that any one member asks for.
        self._largest: collections.Counter[str] = collections.Counter()
        for prepared, _ in kinds:
            self._largest |= prepared.query.size

    def pose(self, kept: Mapping[int, Sequence[str]]) -> packing.Problem:
        """A packing of only those shapes that have few nodes to choose from."""
        scarce, posed = [], []
        for index, (prepared, count) in enumerate(self._kinds):
            if (options := self._few_options(prepared)) is not None:
                # A hold that is kept on some other node needs none of these.
                nodes = {option.node for option in options}
                count += sum(node in nodes for node in kept.get(index, ()))
                if count:
                    scarce.append((prepared, count))
                    posed.append(packing.Kind(count, options))
        limits, together = search.group_rules(scarce, lambda group: {})
        return packing.Problem(posed, self._room, limits, together)

    def has_a_clash(self, kept: Mapping[int, Sequence[str]]) -> bool:
        """Whether members that have only one node could not share its hardware."""
        bound: dict[str, list[PreparedShape]] = collections.defaultdict(list)
        for index, (prepared, count) in enumerate(self._kinds):
            options = self._options(prepared) if prepared.shape.needs else ()
            nodes = [str(option.node) for option in itertools.islice(options, 2)]
            if len(nodes) == 1:
                there = list(kept.get(index, ())).count(nodes[0])
                bound[nodes[0]] += [prepared] * (count + there)
        return not all(itertools.starmap(self._could_book, bound.items()))

    def _could_book(self, node: str, members: list[PreparedShape]) -> bool:
        judge = self._walk.chooser.hardware
        return not judge or judge.could_book(node, members)

    def _hardware_limit(self, prepared: PreparedShape, node: str) -> list[Uncounted]:
        """How many holds of one shape a node's hardware could be promised to."""
        if not prepared.shape.needs:
            return []
        most = headroom.first_false(
            self._members, lambda had: self._could_book(node, [prepared] * (had + 1))
        )
        name = f"holds of {prepared.shape.needs}"
        return [Uncounted(name, 1, most)] if most < self._members else []

    def _few_options(self, prepared: PreparedShape) -> list[packing.Option] | None:
        """All of a shape's options, or None once they could take the whole set."""
        options, taken = [], 0
        for option in self._options(prepared):
            options.append(option)
            taken += self._surely_takes(prepared, option)
            if taken >= self._members:
                return None
        return options

    def _options(self, prepared: PreparedShape) -> Iterator[packing.Option]:
        walk = self._walk
        for node, host in () if prepared.ruled_out else walk.hosts.names.items():
            self._looks += 1
            if self._looks > _LOOKS:
                raise _Unproven()
            if node not in prepared.candidates and prepared.query.drop(
                walk.room, node, empty=True
            ):
                continue
            uncounted = walk.hosts.when_empty(prepared, node, self._members)
            if uncounted is None:
                continue
            amounts = dict(self._pooled(prepared, node))
            for one in (*uncounted, *self._hardware_limit(prepared, node)):
                amounts[node, one.name] = one.takes
                self._room[node, one.name] = one.has
            yield packing.Option(host, node, amounts)

    def _pooled(
        self, prepared: PreparedShape, node: str
    ) -> Iterator[tuple[packing.Key, int]]:
        """Each amount, as if all of a node's providers of its class were one."""
        serving = self._walk.room.providers.serving(node)
        for name, amount in prepared.query.size.items():
            if sources := [p for p in serving if name in p.inventories]:
                key = frozenset(provider.uuid for provider in sources), name
                self._room[key] = sum(
                    p.inventories[name].full_capacity for p in sources
                )
                yield key, amount

    def _surely_takes(self, prepared: PreparedShape, option: packing.Option) -> int:
        """How many members an option is good for, whichever of them come."""
        copies = self._members
        sharing = {provider.uuid for provider in self._walk.room.providers.sharing}
        for key, amount in option.amounts.items():
            sources, name = key
            fit = self._room[key] // max(1, amount, self._largest[str(name)])
            shared = isinstance(sources, frozenset) and sources & sharing
            if shared and fit < self._members:
                return 0
            copies = min(copies, fit)
        if prepared.group and prepared.group.together:
            return copies if copies == self._members else 0
        if (
            prepared.group
            or prepared.shape.spread
            or prepared.shape.affinity.require_without_tag
        ):
            return 1
        return max(1, copies)
