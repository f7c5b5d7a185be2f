"""The one walk: placing members on a snapshot, each charge visible to the next."""

import collections
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.affinity import Neighbours
from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.walk.query import AtRoots, Candidate, Demand
from placeable_plugin.core.admission.floors import NO_FLOORS, Floors
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.model.shape import Shape


@dataclass(frozen=True)
class Group:
    """A server group with a hard policy."""

    id: str
    together: bool
    per_host: int


@dataclass(eq=False)
class Ask:
    """One shape, with everything that was looked up to place it."""

    shape: Shape
    demand: Demand
    #: By node: the ways in which Placement would serve one member there.
    candidates: Mapping[str, list[Candidate]]
    group: Group | None = None
    #: Why no node can take it, if that is known before looking at any.
    ruled_out: Drop | None = None
    #: The holds that its members take first, and whether they may take no other room.
    offers: Sequence[Offer] = ()
    holds_only: bool = False
    #: Asks with the same key are spread from each other.
    spread_key: object = field(default_factory=object)


class Spot(NamedTuple):
    """Where one member goes."""

    node: str
    candidate: Candidate
    hold: Hold | None = None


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
        self, ask: Ask, node: str, candidates: list[Candidate], hold: Hold | None
    ) -> Candidate | Drop:
        """Run every filter, and return the candidate that Nova would claim."""

    def drop(
        self, ask: Ask, node: str, stage: Stage, *, empty: bool = False
    ) -> Drop | None:
        """Run one stage's filters on a node that may have no room."""

    def lacks_devices(self, ask: Ask, node: str) -> Drop | None:
        """Whether a node with no room also lacks devices that Placement misses."""

    def when_empty(self, ask: Ask, node: str, most: int) -> list[Uncounted] | None:
        """What limits the members on an empty node, or None if it would take none.

        :param most: limits that let this many in may be left out
        """

    def order(
        self,
        ask: Ask,
        nodes: list[str],
        preference: list[int] | None,
        passes: Callable[[str], bool],
    ) -> Iterator[str]:
        """Yield the nodes that pass, in the weighers' order."""

    def charge(self, ask: Ask, spot: Spot) -> None: ...

    def expect(self, shape: Shape, node: str) -> None:
        """Count a future server of this shape in its server group."""

    def release(self, hold: Hold) -> None:
        """Stop counting a hold as a resident server."""

    def members(self, group: Group) -> Mapping[str, int]:
        """How many of a group's members each host has."""


class Walk:
    """One attempt to place members. It writes nothing, and is then thrown away."""

    def __init__(
        self,
        room: Room,
        hosts: Hosts,
        neighbours: Neighbours,
        *,
        booking: bool,
        floors: Floors = NO_FLOORS,
    ) -> None:
        """:param booking: whether the members must be creatable in any order"""
        self._floors = floors
        self._outside_holds: collections.Counter[str] = collections.Counter()
        self.room = room
        self.hosts = hosts
        self.neighbours = neighbours
        self._booking = booking
        self._shunned = Neighbours()
        self._spread: dict[object, set[str]] = collections.defaultdict(set)
        self._taken: set[str] = set()
        self._open: dict[Ask, list[str]] = {}
        self._verdicts: dict[tuple[Ask, str], Candidate | Drop] = {}

    def choices(self, ask: Ask) -> Iterator[Spot]:
        """Yield where the next member could go, best first: holds, then new room."""
        if ask.ruled_out:
            return
        for offer in self._offers(ask):
            node = offer.hold.node
            found = self.judge(ask, node, offer.hold)
            if not isinstance(found, Drop) and self.listed(ask, [node]):
                yield Spot(node, found, offer.hold)
        if ask.holds_only:
            return
        nodes = self.open_nodes(ask)
        shape = ask.shape
        preference = None
        if shape.affinity.preferred:
            preference = [self._score(shape, node) for node in nodes]
        passes = functools.partial(self._passes, ask)
        for node in self.hosts.order(ask, nodes, preference, passes):
            found = self.verdict(ask, node)
            assert not isinstance(found, Drop)
            yield Spot(node, found)

    def barring_floor(self, ask: Ask, spot: Spot) -> str | None:
        """The dimension, if any, in which a member would take promised room."""
        if not self._floors.room:
            return None
        wanted = resources.dimensions(self._outside_holds + _outside_hold(spot))
        return self._floors.bars(ask.shape.project_id, wanted)

    def charge(self, ask: Ask, spot: Spot) -> None:
        if self._floors.room:
            self._outside_holds += _outside_hold(spot)
        self.room.charge(spot.candidate.amounts, _credit(spot.hold))
        self.hosts.charge(ask, spot)
        self._settle(ask.shape, spot.node)
        self.keep_apart(ask.spread_key, spot.node)
        if spot.hold:
            self._taken.add(spot.hold.id)
        # A node that dropped a shape stays dropped for its later members, as in
        # Nova's multi-create. Any other verdict may have changed.
        dropped = {
            node
            for (judged, node), verdict in self._verdicts.items()
            if judged is ask and isinstance(verdict, Drop)
        }
        nodes = self._open.get(ask)
        self._open = {} if nodes is None else {ask: nodes}
        if nodes and dropped:
            self._open[ask] = [node for node in nodes if node not in dropped]
        self._verdicts = {}

    def expect(self, shape: Shape, node: str) -> None:
        """Count an available hold as the server that will take it."""
        self._settle(shape, node)
        self.hosts.expect(shape, node)

    def keep_apart(self, spread_key: object, node: str) -> None:
        self._spread[spread_key].add(node)

    def release(self, hold: Hold) -> None:
        """Give up a hold's room, as the booking under way will."""
        self.room.release(hold.held)
        self.hosts.release(hold)

    def untaken(self, ask: Ask) -> Iterator[Offer]:
        return (offer for offer in ask.offers if offer.hold.id not in self._taken)

    def open_nodes(self, ask: Ask) -> list[str]:
        """The nodes with room that nothing is yet known to drop."""
        if ask not in self._open:
            self._open[ask] = self.roomy(ask)
        return self._open[ask]

    def roomy(self, ask: Ask) -> list[str]:
        """The nodes that have a candidate that fits."""
        found = ask.candidates
        if isinstance(found, AtRoots):
            nodes = [node for node in self.hosts.names if node in found.nodes]
            return self.room.with_room(nodes, found.size)
        return [n for n in self.hosts.names if n in found and self.fitting(ask, n)]

    def listed(self, ask: Ask, nodes: Collection[str]) -> set[str]:
        """Which of these nodes, that pass one by one, also pass among the others."""
        given = set(nodes)
        if not self.hosts.exhaustive:
            return given
        everyone = given.union(self.open_nodes(ask))
        return given.intersection(
            self.hosts.order(
                ask,
                [node for node in self.hosts.names if node in everyone],
                None,
                lambda node: node in given or self._passes(ask, node),
            )
        )

    def unlisted(self, ask: Ask, node: str) -> Drop:
        """Why a node that passes by itself is not among the choices."""
        stage = Stage.is_hypervisor
        return self.hosts.drop(ask, node, stage) or Drop(stage, "filters")

    def fitting(self, ask: Ask, node: str, hold: Hold | None = None) -> list[Candidate]:
        found = [
            candidate
            for candidate in ask.candidates.get(node, ())
            if not self.room.shortages(candidate.amounts, _credit(hold))
        ]
        if hold:
            found.sort(key=lambda c: -resources.overlap(c.amounts, hold.held))
        return found

    def verdict(self, ask: Ask, node: str) -> Candidate | Drop:
        if (ask, node) not in self._verdicts:
            self._verdicts[ask, node] = self.judge(ask, node)
        return self._verdicts[ask, node]

    def judge(self, ask: Ask, node: str, hold: Hold | None = None) -> Candidate | Drop:
        """How a member would go on a node, or the first stage that drops it."""
        if node not in self.hosts.names:
            return Drop(Stage.is_hypervisor, "node")
        candidates = self.fitting(ask, node, hold)
        if not candidates:
            short = self.shortage(ask, node, hold)
            if short.stage is Stage.is_hypervisor:
                return short
            barred = self.hosts.drop(ask, node, Stage.is_hypervisor)
            if not barred and short.stage > Stage.sufficient_idle_cpu:
                barred = self.hosts.lacks_devices(ask, node)
            return barred or short
        found = self.hosts.sift(ask, node, candidates, hold)
        if broken := self.broken_rule(ask, node):
            return min(found, broken) if isinstance(found, Drop) else broken
        return found

    def shortage(self, ask: Ask, node: str, hold: Hold | None = None) -> Drop:
        """Why a node has no candidate that fits, filters aside."""
        drops = [
            self.room.drop(candidate.amounts, _credit(hold))
            for candidate in ask.candidates.get(node, ())
        ]
        return (
            max(filter(None, drops), default=None)
            or ask.demand.drop(self.room, node)
            or Drop(Stage.is_hypervisor, "placement")
        )

    def broken_rule(
        self, ask: Ask, node: str, waived: Collection[str] = ()
    ) -> Drop | None:
        """The tag or spread rule, if any, that keeps a member off a node."""
        shape = ask.shape
        rule = self.neighbours.broken_rule(shape.project_id, node, shape.affinity)
        if shape.tags and self._shunned.any_of(shape.project_id, node, shape.tags):
            rule = "require_without_tag"
        if shape.spread and node in self._spread[ask.spread_key]:
            rule = "spread"
        if rule is None or rule in waived:
            return None
        return Drop(Stage.affinity_constraints, rule)

    def _passes(self, ask: Ask, node: str) -> bool:
        # Our own rules cost far less than the filters.
        return not (
            self.broken_rule(ask, node) or isinstance(self.verdict(ask, node), Drop)
        )

    def _offers(self, ask: Ask) -> Iterable[Offer]:
        if not ask.shape.affinity.preferred:
            return self.untaken(ask)
        return sorted(
            self.untaken(ask),
            key=lambda offer: (offer.rank, -self._score(ask.shape, offer.hold.node)),
        )

    def _score(self, shape: Shape, node: str) -> int:
        return self.neighbours.score(shape.project_id, node, shape.affinity)

    def _settle(self, shape: Shape, node: str) -> None:
        self.neighbours.add(shape.project_id, node, shape.tags)
        if self._booking:
            self._shunned.add(
                shape.project_id, node, shape.affinity.require_without_tag
            )


def _outside_hold(spot: Spot) -> collections.Counter[str]:
    amounts = spot.candidate.amounts
    return resources.total(resources.less(amounts, _credit(spot.hold) or {}))


def _credit(hold: Hold | None) -> resources.Amounts | None:
    return hold.held if hold else None
