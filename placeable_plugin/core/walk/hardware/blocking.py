"""Whether other servers could land so that one server no longer fits.

A rival may land even where there is no room for it. So an answer of "no" still stands
after any server has left.
"""

import collections
import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from placeable_plugin.core.walk.hardware.machine import Condition, Taking, Way

#: The work that one search may do, which takes about a tenth of a second.
STEPS = 100_000

#: Each set of possible takings, with how many rivals have it.
Rivals = frozenset[tuple[frozenset[Taking], int]]

#: By gauge, the units that are lost. A gauge is the supplies of some condition.
_Damage = tuple[int, ...]
#: One way's gauges, each with the damage at which the way closes.
_Limits = tuple[tuple[int, int], ...]


class Risk(NamedTuple):
    #: The supplies that could run short.
    supplies: frozenset[str]
    #: False if the search ran out of steps.
    proven: bool


@functools.lru_cache(maxsize=4096)
def risk(free: Taking, ways: frozenset[Way], rivals: Rivals) -> Risk | None:
    """None if one of the ways stays open, wherever the rivals land."""
    left = dict(free)
    worst = {
        gauge: sum(n * max(_loss(t, gauge) for t in takings) for takings, n in rivals)
        for gauge in {condition.units for way in ways for condition in way}
    }

    def margin(condition: Condition) -> int:
        """The damage at which a condition fails."""
        has = sum(max(0, left.get(s, 0)) // unit for s, unit in condition.units)
        return has - condition.count + 1

    weak = [{c: m for c in way if (m := margin(c)) <= worst[c.units]} for way in ways]
    if not all(weak):
        return None
    supplies = frozenset(s for way in weak for c in way for s, _ in c.units)
    closable = _Adversary([w for w in weak if min(w.values()) > 0], rivals).run()
    return None if closable is False else Risk(supplies, bool(closable))


def _loss(taken: Taking, gauge: Taking) -> int:
    """At most how many of a gauge's units a taking uses up."""
    units = dict(gauge)
    return sum(-(-amount // units[s]) for s, amount in taken if s in units)


class _Adversary:
    """Tries to close every way, one after another."""

    def __init__(self, ways: list[dict[Condition, int]], rivals: Rivals) -> None:
        # Sets are sorted, so that every process spends its steps alike.
        gauges = sorted({c.units for way in ways for c in way}, key=sorted)
        kinds: collections.Counter[tuple[_Damage, ...]] = collections.Counter()
        for takings, count in rivals:
            options = {tuple(_loss(t, gauge) for gauge in gauges) for t in takings}
            kinds[tuple(sorted(filter(any, options)))] += count
        del kinds[()]
        self._kinds = sorted(kinds)
        self._counts = tuple(kinds[kind] for kind in self._kinds)
        # Damage comes in multiples of these, which makes the bound exact for like
        # servers.
        grains = [
            math.gcd(*(option[i] for kind in kinds for option in kind)) or 1
            for i in range(len(gauges))
        ]
        index = {gauge: i for i, gauge in enumerate(gauges)}
        self._ways: list[_Limits] = sorted(
            tuple(
                sorted(
                    (i := index[c.units], margin + -margin % grains[i])
                    for c, margin in way.items()
                )
            )
            for way in ways
        )
        self._none = (0,) * len(gauges)
        self._steps = STEPS

    def run(self) -> bool | None:
        """Whether every way can be closed, or None if that is unknown."""
        stack, seen = [(self._none, self._counts)], set()
        while stack:
            if self._steps < 0:
                return None
            damage, counts = stack.pop()
            ways = [w for w in self._ways if all(damage[i] < most for i, most in w)]
            if not ways:
                return True
            self._steps -= len(self._ways)
            state = tuple(damage[i] for way in ways for i, _ in way), *ways, counts
            if state not in seen:
                seen.add(state)
                if self._may_close(ways, damage, counts):
                    stack += self._hits(ways[0], damage, counts)
        return False

    def _hits(
        self, way: _Limits, damage: _Damage, counts: tuple[int, ...]
    ) -> Iterator[tuple[_Damage, tuple[int, ...]]]:
        """Each landing that harms a way. To close it, one of them must happen."""
        for k, kind in enumerate(self._kinds):
            fewer = (*counts[:k], counts[k] - 1, *counts[k + 1 :])
            for option in kind if counts[k] else ():
                if any(option[i] for i, _ in way):
                    yield tuple(map(operator.add, damage, option)), fewer

    def _may_close(
        self, ways: Sequence[_Limits], damage: _Damage, counts: tuple[int, ...]
    ) -> bool:
        """Whether the rivals that are left would be enough, if none wasted anything."""
        each, total = [0.0] * len(ways), 0.0
        for kind, count in zip(self._kinds, counts, strict=True):
            if not count:
                continue
            self._steps -= len(kind) * len(ways)
            shares = [
                [
                    min(1.0, max(option[i] / (most - damage[i]) for i, most in way))
                    for way in ways
                ]
                for option in kind
            ]
            total += count * max(map(sum, shares))
            best = map(max, zip(*shares, strict=True))
            each = [had + count * most for had, most in zip(each, best, strict=True)]
        return min(*each, total / len(ways)) > 1 - 1e-9
