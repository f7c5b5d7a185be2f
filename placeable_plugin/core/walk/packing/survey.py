"""Reads the usable options of a problem, with each limit as one more resource."""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

from placeable_plugin.core.walk.packing.problem import Budget, Key, Option, Problem

Fitted = tuple[Option, Mapping[Key, int]]


class Seat:
    """The resource class of one limit: each of its members takes one."""


def resource_class(key: Key) -> Hashable:
    return key[1]


@dataclass(frozen=True)
class Survey:
    """The options that fit when nothing else is placed, by index of kind.

    Kinds without members are absent. Those in ``cut`` may have further options,
    so no proof may rest on them.
    """

    problem: Problem
    room: Mapping[Key, int]
    usable: Mapping[int, list[Fitted]]
    cut: frozenset[int]


def survey(problem: Problem, depth: int, budget: Budget) -> Survey:
    """Read up to ``depth`` usable options of each kind, the preferred first."""
    room = dict(problem.room)
    seats = [(limit, Seat()) for limit in problem.limits]

    def read(index: int) -> Iterator[Fitted]:
        limits = [(limit, seat) for limit, seat in seats if index in limit.kinds]
        for option in problem.kinds[index].options:
            budget.left -= 8 + 8 * len(limits)
            amounts = option.amounts
            if limits:
                amounts = dict(amounts)
                for limit, seat in limits:
                    place = limit.place(option)
                    room[place, seat] = limit.at(place)
                    amounts[place, seat] = 1
            for key, amount in amounts.items():
                if amount > room.get(key, 0) and amount:
                    break
            else:
                if not all(amounts.values()):
                    amounts = {key: n for key, n in amounts.items() if n}
                yield option, amounts

    usable = {
        index: list(itertools.islice(read(index), depth))
        for index, kind in enumerate(problem.kinds)
        if kind.count
    }
    cut = frozenset(index for index in usable if len(usable[index]) == depth)
    return Survey(problem, room, usable, cut)
