"""What a walk needs of the operator's filters and weighers."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Protocol

from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.walk.prepared import Group, PreparedShape, Spot
from placeable_plugin.core.walk.query import Candidate


class Uncounted(NamedTuple):
    """Something of a node's that Placement does not count, such as a kind of device."""

    name: str
    #: How many one member takes, and how many the node has when it is empty.
    takes: int
    has: int


class Hosts(Protocol):
    """The operator's filters and weighers, over one walk's copies of the hosts."""

    #: Node to host name, in the order that settles ties.
    names: Mapping[str, str]
    #: Whether `order` may leave out a node that `sift` passes, as a filter that
    #: judges the whole list does.
    exhaustive: bool

    def sift(
        self,
        prepared: PreparedShape,
        node: str,
        candidates: list[Candidate],
        hold: Hold | None,
    ) -> Candidate | Drop:
        """Run every filter, and return the candidate that Nova would claim."""

    def drop(
        self,
        prepared: PreparedShape,
        node: str,
        stage: Stage,
        *,
        empty: bool = False,
        whole_list: bool = True,
    ) -> Drop | None:
        """Run one stage's filters on a node that may have no room.

        :param whole_list: also those that judge a list, and so not one node
        """

    def lacks_devices(self, prepared: PreparedShape, node: str) -> Drop | None:
        """Whether a node with no room also lacks devices that Placement misses."""

    def when_empty(
        self, prepared: PreparedShape, node: str, most: int
    ) -> list[Uncounted] | None:
        """What limits the members on an empty node, or None if it would take none.

        :param most: limits that let this many in may be left out
        """

    def order(
        self,
        prepared: PreparedShape,
        nodes: list[str],
        preference: list[int] | None,
        passes: Callable[[str], bool],
    ) -> Iterator[str]:
        """Yield the nodes that pass, in the weighers' order."""

    def charge(self, prepared: PreparedShape, spot: Spot) -> None: ...

    def expect(self, shape: Shape, node: str) -> None:
        """Count a future server of this shape in its server group."""

    def release(self, hold: Hold) -> None:
        """Stop counting a hold as a resident server."""

    def members(self, group: Group) -> Mapping[str, int]:
        """How many of a group's members each host has."""
