"""A node's hardware as numbers, and what servers take and require of them."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from placeable_plugin.core.model.hardware import Needs
from placeable_plugin.core.model.resources import Amounts

#: How the name of a supply of devices begins.
DEVICES = "devices"

#: Amounts of supplies. A supply is one countable thing, such as a cell's pinned CPUs.
Taking = frozenset[tuple[str, int]]
NOTHING: Taking = frozenset()


class Condition(NamedTuple):
    """Some supplies must have so many units free between them."""

    #: Each supply, with how much of it one unit is. A physical function is all of
    #: its card.
    units: Taking
    count: int  # type: ignore[assignment]


#: What must all hold for a server to fit in one choice of cells.
Way = frozenset[Condition]


class Landing(NamedTuple):
    """One thing that a compute could give a server."""

    takes: Taking = NOTHING
    #: The part of that which must be free. The rest may be overcommitted.
    requires: Taking = NOTHING


class Guest(NamedTuple):
    """A server's needs, on one node."""

    #: All that the compute could give it, if the node were empty.
    landings: frozenset[Landing]
    #: It is sure to fit while each of these has a way open. There are several where
    #: the compute has a choice of page sizes.
    variants: frozenset[frozenset[Way]]


class Want(NamedTuple):
    """Needs, with the allocation that may tie them to certain devices."""

    needs: Needs
    amounts: Amounts


class Use(NamedTuple):
    """What the compute has given one server."""

    #: Where it runs, or ran before a move that is not confirmed.
    settled: Taking = NOTHING
    #: What a move to this node has claimed. None if there is no such claim.
    incoming: Taking | None = None
    #: Whether a move of it is being prepared, and may not have claimed anything yet.
    preparing: bool = False
    #: How many devices its build or incoming move has so far. Otherwise None.
    devices_so_far: int | None = None


class Machine(Protocol):
    """One node's NUMA cells and PCI devices."""

    #: Each supply of the empty node.
    total: Taking
    #: By server.
    uses: Mapping[str, Use]

    def guests(self, wants: Sequence[Want]) -> list[Guest]:
        """:param wants: of all the servers that may yet come to the node"""


def taking(*parts: Iterable[tuple[str, int]]) -> Taking:
    """Add up amounts of supplies."""
    total: collections.Counter[str] = collections.Counter()
    for part in parts:
        for supply, amount in part:
            total[supply] += amount
    return frozenset(item for item in total.items() if item[1])
