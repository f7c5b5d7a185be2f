"""What the search is asked, what it answers and what it may spend."""

import time
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

# A (provider uuid, resource class) pair. Many hosts may share one.
Key: TypeAlias = tuple[Hashable, Hashable]

# Steps between pauses: under 10 ms.
_TURN = 250_000


@dataclass(frozen=True)
class Option:
    """One way to place a member.

    A node may have several options and a host several nodes. A node has one
    host, and no amount is negative.
    """

    host: Hashable
    node: Hashable
    amounts: Mapping[Key, int]


@dataclass(frozen=True)
class Kind:
    """``count`` identical members, and their options in order of preference."""

    count: int
    options: Sequence[Option]


@dataclass(frozen=True)
class Limit:
    """A ceiling on the members of some kinds, on each host or on each node."""

    kinds: frozenset[int]
    most: Mapping[Hashable, int]
    default: int
    per: Literal["host", "node"]

    def place(self, option: Option) -> Hashable:
        return option.host if self.per == "host" else option.node

    def at(self, place: Hashable) -> int:
        return self.most.get(place, self.default)


@dataclass(frozen=True)
class Together:
    """All members of these kinds go on one host."""

    kinds: frozenset[int]


@dataclass(frozen=True)
class Apart:
    """No node has members of both kinds."""

    first: int
    second: int


@dataclass(frozen=True)
class Problem:
    """Rules name kinds by index. A key that ``room`` lacks has no room."""

    kinds: Sequence[Kind]
    room: Mapping[Key, int]
    limits: Sequence[Limit] = ()
    together: Sequence[Together] = ()
    apart: Sequence[Apart] = ()

    def __post_init__(self) -> None:
        if any(kind.count < 0 for kind in self.kinds):
            raise ValueError("A kind has a negative count.")
        if any(rule.first == rule.second for rule in self.apart):
            raise ValueError("A kind cannot be apart from itself: use a Limit.")
        named = {index for rule in self.apart for index in (rule.first, rule.second)}
        named.update(*(rule.kinds for rule in self.limits))
        named.update(*(rule.kinds for rule in self.together))
        if unknown := named.difference(range(len(self.kinds))):
            raise ValueError(f"A rule names unknown kinds: {sorted(unknown)}.")


@dataclass(frozen=True)
class Result:
    """``assignment`` has, for each kind, one option for each member.

    Without one, ``proven`` tells "impossible" from "ran out of steps".
    """

    assignment: list[list[Option]] | None
    proven: bool


@dataclass
class Budget:
    """Steps left. Each loop pays in proportion to the time that it takes."""

    left: int
    _turn: int = 0

    def lasts(self) -> bool:
        """Are there steps left? Now and then this lets other threads run."""
        if self.left // _TURN != self._turn:
            self._turn = self.left // _TURN
            # Nothing preempts a green thread, but eventlet makes this yield.
            time.sleep(0)
        return self.left > 0

    def split(self, part: float) -> "Budget":
        """Move a part of the steps left into a budget of their own."""
        steps = int(self.left * part)
        self.left -= steps
        return Budget(steps)
