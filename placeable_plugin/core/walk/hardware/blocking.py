"""Whether other servers could land so that one server no longer fits."""

import collections
import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from placeable_plugin.core.walk.hardware.machine import (
    NOTHING,
    Condition,
    Landing,
    Taking,
    Way,
)

#: The work that one search may do, which takes about a tenth of a second.
STEPS = 100_000

#: Each set of possible landings, with how many rivals have it.
Rivals = frozenset[tuple[frozenset[Landing], int]]

#: By gauge, the units that are lost. A gauge is the supplies of some condition. After
#: the gauges comes what the rivals require of each supply that has a cap.
_Damage = tuple[int, ...]
#: One way's gauges, each with the damage at which the way closes.
_Limits = tuple[tuple[int, int], ...]


class Risk(NamedTuple):
    #: The supplies that could run short.
    supplies: frozenset[str]
    #: False if the search ran out of steps.
    proven: bool


@functools.lru_cache(maxsize=4096)
def risk(
    free: Taking, ways: frozenset[Way], rivals: Rivals, caps: Taking = NOTHING
) -> Risk | None:
    """None if one of the ways stays open, wherever the rivals land.

    :param caps: the most that the rivals can require of some supplies between them.
        Without caps a rival may land where there is no room for it, so an answer of
        None still stands after any server has left.
    """
    left = dict(free)
    worst = {
        gauge: sum(n * max(_loss(one.takes, gauge) for one in its) for its, n in rivals)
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
    still_open = [way for way in weak if min(way.values()) > 0]
    closable = _Adversary(still_open, rivals, sorted(caps)).run()
    return None if closable is False else Risk(supplies, bool(closable))


def _loss(taken: Taking, gauge: Taking) -> int:
    """At most how many of a gauge's units a taking uses up."""
    units = dict(gauge)
    return sum(-(-amount // units[s]) for s, amount in taken if s in units)


class _Adversary:
    """Tries to close every way, one after another."""

    def __init__(
        self,
        ways: list[dict[Condition, int]],
        rivals: Rivals,
        caps: list[tuple[str, int]],
    ) -> None:
        # Sets are sorted, so that every process spends its steps alike.
        gauges = sorted({c.units for way in ways for c in way}, key=sorted)
        kinds: collections.Counter[tuple[_Damage, ...]] = collections.Counter()
        self._gauges, self._caps = len(gauges), [most for _, most in caps]
        for landings, count in rivals:
            options = {
                (*losses, *(dict(one.requires).get(supply, 0) for supply, _ in caps))
                for one in landings
                if any(losses := [_loss(one.takes, gauge) for gauge in gauges])
            }
            kinds[tuple(sorted(filter(self._has_room, options)))] += count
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
        self._none = (0,) * (len(gauges) + len(caps))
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
            felt = tuple(damage[i] for way in ways for i, _ in way)
            state = felt, damage[self._gauges :], *ways, counts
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
                    after = tuple(map(operator.add, damage, option))
                    if self._has_room(after):
                        yield after, fewer

    def _has_room(self, damage: _Damage) -> bool:
        return all(map(operator.le, damage[self._gauges :], self._caps))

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
