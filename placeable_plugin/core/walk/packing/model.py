"""Restates a problem so that one addition and one mask test every rule.

A *bin* is a node, or a key that several nodes share. Its *load* is one integer
with a bit field for each key. A field starts so high that it carries into its
top bit just when its room is exceeded. Kinds that must be apart count themselves
in fields too. So a charge fits if ``(load + need) & mask`` is zero, where the mask
has the top bits of the charge's own fields, and the whole fields of its rivals.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from placeable_plugin.core.walk.packing.problem import Budget, Key, Option
from placeable_plugin.core.walk.packing.survey import Survey, resource_class

# Bin, need and mask.
Charge = tuple[int, int, int]

# How many ways to arrange a group on one host are kept.
_ARRANGEMENTS = 200
_SHARED = object()


class Way(NamedTuple):
    """One way to place a piece: a charge for each bin, an option for each member."""

    charges: tuple[Charge, ...]
    options: tuple[Option, ...]

    @property
    def home(self) -> int:
        """The bin of the first member's node."""
        return self.charges[0][0]


@dataclass(frozen=True)
class Piece:
    """What moves as one: a member, or a whole group that stays together."""

    copies: int
    kinds: tuple[int, ...]  # of each member
    ways: list[Way]
    size: float  # comparable between pieces, and positive
    cut: bool  # it may have ways that are not listed


Packing = list[tuple[Piece, Way]]


@dataclass(frozen=True)
class Model:
    pieces: list[Piece]  # hardest first
    loads: list[int]  # of each bin, with nothing placed


def build(survey: Survey, budget: Budget) -> Model:
    layout = _Layout(survey)
    pieces = {}
    for index, usable in survey.usable.items():
        budget.left -= sum(40 + 12 * len(amounts) for _, amounts in usable)
        pieces[index] = Piece(
            copies=survey.problem.kinds[index].count,
            kinds=(index,),
            ways=[layout.way(index, option, amounts) for option, amounts in usable],
            size=layout.size(usable[0][1]),
            cut=index in survey.cut,
        )
    groups = [
        _join([pieces.pop(index) for index in sorted(group)], layout.loads, budget)
        for group in _groups(survey)
    ]
    ordered = sorted(
        [*groups, *pieces.values()],
        key=lambda piece: (piece.cut, len(piece.ways), -piece.size),
    )
    return Model(ordered, layout.loads)


class _Layout:
    """Hands out bins and their fields."""

    def __init__(self, survey: Survey) -> None:
        self.loads: list[int] = []
        self._room = survey.room
        self._bins: dict[Hashable, int] = {}
        self._fields: dict[Key, tuple[int, int]] = {}
        self._ends: list[int] = []

        self._owners: dict[Key, Hashable] = {}
        for usable in survey.usable.values():
            for option, amounts in usable:
                for key in amounts:
                    if self._owners.setdefault(key, option.node) != option.node:
                        self._owners[key] = _SHARED
        self._totals: dict[Hashable, int] = defaultdict(int)
        for key in self._owners:
            self._totals[resource_class(key)] += self._room[key]

        members = sum(kind.count for kind in survey.problem.kinds)
        largest = max(self._room[key] for key in self._owners) if self._owners else 0
        self._width = max(members, largest).bit_length()
        self._full = (1 << self._width) - 1

        # Every node's bin begins with a counter for each kind that has rivals.
        counters: dict[int, int] = {}
        self._rivals: dict[int, int] = defaultdict(int)
        for rule in survey.problem.apart:
            for one, other in (rule.first, rule.second), (rule.second, rule.first):
                shift = counters.setdefault(other, len(counters) * members.bit_length())
                self._rivals[one] |= (1 << members.bit_length()) - 1 << shift
        self._counts = {index: 1 << shift for index, shift in counters.items()}
        self._start = len(counters) * members.bit_length()

    def size(self, amounts: Mapping[Key, int]) -> float:
        shares = (n / self._totals[resource_class(key)] for key, n in amounts.items())
        return sum(shares) or 1e-9

    def way(self, index: int, option: Option, amounts: Mapping[Key, int]) -> Way:
        home = self._bin(option.node)
        need, mask = self._counts.get(index, 0), self._rivals.get(index, 0)
        shared = []
        for key, amount in amounts.items():
            bin_, shift = self._fields.get(key) or self._field(key)
            top = 1 << shift + self._width
            if bin_ == home:
                need += amount << shift
                mask |= top
            else:
                shared.append((bin_, amount << shift, top))
        return Way(((home, need, mask), *shared), (option,))

    def _bin(self, name: Hashable) -> int:
        if name not in self._bins:
            self._bins[name] = len(self.loads)
            self.loads.append(0)
            self._ends.append(self._start)
        return self._bins[name]

    def _field(self, key: Key) -> tuple[int, int]:
        owner = self._owners[key]
        bin_ = self._bin((_SHARED, key) if owner is _SHARED else owner)
        shift = self._ends[bin_]
        self._ends[bin_] += self._width + 1
        self.loads[bin_] += self._full - self._room[key] << shift
        self._fields[key] = bin_, shift
        return bin_, shift


def _groups(survey: Survey) -> list[set[int]]:
    """The sets of kinds that share a host. Rules with a kind in common merge."""
    groups: list[set[int]] = []
    for rule in survey.problem.together:
        group = {index for index in rule.kinds if index in survey.usable}
        merged = group.union(*(other for other in groups if other & group))
        groups = [other for other in groups if not other & group] + [merged]
    return [group for group in groups if group]


def _join(pieces: list[Piece], loads: list[int], budget: Budget) -> Piece:
    """One piece, whose ways are the arrangements of all these on one host."""
    hosts: dict[Hashable, list[list[Way]]] = defaultdict(lambda: [[] for _ in pieces])
    for position, piece in enumerate(pieces):
        for way in piece.ways:
            hosts[way.options[0].host][position].append(way)
    members = [n for n, piece in enumerate(pieces) for _ in range(piece.copies)]

    cut = any(piece.cut for piece in pieces)
    reserve = budget.left // 2
    ways = []
    for choices in hosts.values():
        partial = [Way((), ())]
        for member in members:
            budget.left -= 25 * len(partial) * len(choices[member])
            if budget.left < reserve:
                cut, partial = True, []
            grown = {
                frozenset(charges): Way(charges, first.options + second.options)
                for first in partial
                for second in choices[member]
                if (charges := _add(first.charges, second.charges, loads))
            }
            cut |= len(grown) > _ARRANGEMENTS
            partial = list(grown.values())[:_ARRANGEMENTS]
            if not partial:
                break
        ways.extend(partial)
    kinds = tuple(pieces[member].kinds[0] for member in members)
    return Piece(1, kinds, ways, sum(pieces[n].size for n in members), cut)


def _add(
    first: Iterable[Charge], second: Iterable[Charge], loads: list[int]
) -> tuple[Charge, ...]:
    """The sum of two sets of charges, or nothing if they do not fit together."""
    total = {charge[0]: charge for charge in first}
    for bin_, need, mask in second:
        _, before, masked = total.get(bin_, (bin_, 0, 0))
        if (loads[bin_] + before + need) & mask:
            return ()
        total[bin_] = bin_, before + need, masked | mask
    return tuple(total.values())
