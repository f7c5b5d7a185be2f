"""What is to be placed, and where one member of it goes."""

import dataclasses
import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple, Self

from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.model.refusal import Drop
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.walk.query import AtRoots, Candidate, PlacementQuery


@dataclass(eq=False)
class Applicant:
    """Servers of one shape that want a place, with the holds that they may use."""

    shape: Shape
    _: KW_ONLY
    #: The holds that they take first, and whether they may take no other room.
    offers: Sequence[Offer] = ()
    holds_only: bool = False
    #: The holds that a resize takes only if it would otherwise fail.
    last_resort: Sequence[Offer] = ()
    #: A moving server's present holds. It may use their room, and takes none of them.
    own: Sequence[Hold] = ()
    #: Applicants with the same key are spread from each other.
    spread_key: object = field(default_factory=object)

    @functools.cached_property
    def like_holds(self) -> frozenset[str]:
        """The ids of the offered holds that were booked for its own hardware."""
        needs, offers = self.shape.needs, (*self.offers, *self.last_resort)
        return frozenset(
            offer.hold.id for offer in offers if needs and needs.within(offer.needs)
        )


@dataclass(frozen=True)
class Group:
    """A server group with a hard policy."""

    id: str
    together: bool
    per_host: int


@dataclass(eq=False)
class PreparedShape(Applicant):
    """An applicant, with all that had to be looked up to walk it."""

    query: PlacementQuery
    #: By node: the ways in which Placement would serve one member there.
    candidates: Mapping[str, list[Candidate]]
    group: Group | None = None
    #: Why no node can take it, if that is known before looking at any.
    ruled_out: Drop | None = None
    #: Whether its server group is an anti-affinity one, hard or soft.
    apart: bool = False

    def without(self, nodes: Collection[str]) -> Self:
        """The same shape, with no candidates on these nodes."""
        found = self.candidates
        kept = [node for node in found if node not in nodes]
        if isinstance(found, AtRoots):
            return dataclasses.replace(self, candidates=AtRoots(found.size, kept))
        return dataclasses.replace(self, candidates={n: found[n] for n in kept})


class Spot(NamedTuple):
    """Where one member goes."""

    node: str
    candidate: Candidate
    hold: Hold | None = None
