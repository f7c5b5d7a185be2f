"""The three choices in every placement, whoever asks and whoever runs the filters.

- Which hold a server takes: `Chooser.holds`.
- Which room it may use: `Chooser.room_for`.
- Whether a node admits it: `Chooser.rule_against`, and `Chooser.harm` for its hardware.

A walk makes them for dry runs, bookings, re-placement, drains and headroom. Steering
makes them from inside Nova's own loop, for real creates and moves.
"""

import collections
from collections.abc import Collection, Iterable, Mapping

from placeable_plugin.core.admission.floors import NO_FLOORS, Floors
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.affinity import Neighbours
from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.walk.hardware.judge import Judge
from placeable_plugin.core.walk.prepared import Applicant, Spot
from placeable_plugin.core.walk.query import AtRoots, Candidate


class Chooser:
    """Makes the choices for one request. Each sees what the earlier ones have taken."""

    def __init__(
        self,
        room: Room,
        neighbours: Neighbours,
        *,
        booking: bool = False,
        floors: Floors = NO_FLOORS,
        hardware: Judge | None = None,
    ) -> None:
        """
        :param booking: whether the members must be creatable in any order
        :param hardware: None counts no hold's hardware
        """
        self.room, self.hardware = room, hardware
        self._neighbours, self._booking, self._floors = neighbours, booking, floors
        self._shunned = Neighbours()
        self._spread: dict[object, set[str]] = collections.defaultdict(set)
        self._taken: set[str] = set()
        self._outside_holds: collections.Counter[str] = collections.Counter()
        self._by_node: dict[Applicant, dict[str, list[Offer]]] = {}

    # Which hold

    def holds(self, applicant: Applicant, node: str | None = None) -> list[Offer]:
        """The holds that are left for an applicant, on one node or all, best first."""
        offers = applicant.offers if node is None else self._offers_on(applicant, node)
        left = [offer for offer in offers if offer.hold.id not in self._taken]
        if applicant.shape.affinity.preferred:
            left.sort(key=lambda o: (o.rank, -self.preference(applicant, o.hold.node)))
        return left

    def best_holds(
        self, applicant: Applicant, node: str, candidate: Candidate
    ) -> list[Offer]:
        """The first of a node's holds that give an allocation room, and its equals."""

        def fit(offer: Offer) -> tuple[tuple[int, ...], int]:
            return offer.rank, -resources.overlap(candidate.amounts, offer.hold.held)

        offers = [
            offer
            for offer in self.holds(applicant, node)
            if self.room_for(applicant, [candidate], offer.hold)
            and not self.harm(applicant, Spot(node, candidate, offer.hold))
        ]
        best = min(map(fit, offers), default=None)
        return [offer for offer in offers if fit(offer) == best]

    def give_up(self, hold: Hold) -> None:
        """Stop offering a hold, because it has a server now."""
        self._taken.add(hold.id)

    # Which room

    def room_for(
        self, applicant: Applicant, candidates: Iterable[Candidate], hold: Hold | None
    ) -> list[Candidate]:
        """The candidates that fit in free room and one hold, those on the hold first.

        What a moving server's own hold has on shared storage serves it on any node.
        """
        lenders = [hold] if hold else applicant.own
        credits = [lender.held for lender in lenders] or [{}]
        found = [
            candidate
            for candidate in candidates
            if not all(self.room.shortages(candidate.amounts, one) for one in credits)
        ]
        if lenders:
            found.sort(key=lambda c: -resources.overlap(c.amounts, credits[0]))
        return found

    def room_on(
        self,
        applicant: Applicant,
        node: str,
        candidates: list[Candidate],
        *,
        pinned_as_vcpu: bool = False,
    ) -> list[Candidate]:
        """The candidates that fit with each of a node's holds, then those with none.

        :param pinned_as_vcpu: whether they answer Nova's fallback query
        """
        # The guard would allow such CPUs as VCPU, and the server then pin held ones.
        if pinned_as_vcpu and self.room.held(node, resources.PCPU):
            return []
        if not (applicant.offers or applicant.holds_only):  # As for most creates.
            return self._usable(applicant, node, candidates, None)
        holds: list[Hold | None] = [offer.hold for offer in self.holds(applicant, node)]
        found: list[Candidate] = []
        for hold in holds if applicant.holds_only else [*holds, None]:
            if len(found) < len(candidates):
                had = set(map(id, found))
                rest = [one for one in candidates if id(one) not in had]
                found += self._usable(applicant, node, rest, hold)
        return found

    def nodes_with_room(
        self,
        applicant: Applicant,
        nodes: Iterable[str],
        candidates: Mapping[str, list[Candidate]],
    ) -> list[str]:
        """`room_for` over many nodes at once, with no hold."""
        if isinstance(candidates, AtRoots) and not applicant.own:
            listed = [node for node in nodes if node in candidates.nodes]
            return self.room.with_room(listed, candidates.size)
        return [
            n for n in nodes if self.room_for(applicant, candidates.get(n, ()), None)
        ]

    def barring_floor(self, applicant: Applicant, spot: Spot) -> str | None:
        """The dimension, if any, in which a member would take promised room."""
        if not self._floors.room:
            return None
        wanted = resources.dimensions(self._outside_holds + _outside_hold(spot))
        return self._floors.bars(applicant.shape.project_id, wanted)

    # Whether a node admits it

    def rule_against(
        self, applicant: Applicant, node: str, waived: Collection[str] = ()
    ) -> Drop | None:
        """The rule of ours, if any, that keeps a member off a node that has room."""
        shape = applicant.shape
        rule = self._neighbours.broken_rule(shape.project_id, node, shape.affinity)
        if shape.tags and self._shunned.any_of(shape.project_id, node, shape.tags):
            rule = "require_without_tag"
        if shape.spread and node in self._spread[applicant.spread_key]:
            rule = "spread"
        if rule is None or rule in waived:
            return None
        return Drop(Stage.affinity_constraints, rule)

    def harm(self, applicant: Applicant, spot: Spot) -> Drop | None:
        """Whether a member there could leave a hold without its cells or devices."""
        if not self.hardware:
            return None
        return self.hardware.drop(
            applicant, spot.node, spot.candidate.amounts, spot.hold
        )

    def preference(self, applicant: Applicant, node: str) -> int:
        """A node's score by preferred tags, which outranks the weighers."""
        shape = applicant.shape
        return self._neighbours.score(shape.project_id, node, shape.affinity)

    # What later choices see

    def charge(self, applicant: Applicant, spot: Spot) -> None:
        if self._floors.room:
            self._outside_holds += _outside_hold(spot)
        self.room.charge(spot.candidate.amounts, spot.hold.held if spot.hold else None)
        self.expect(applicant.shape, spot.node)
        self.keep_apart(applicant, spot.node)
        if self.hardware:
            self.hardware.charge(
                applicant, spot.node, spot.candidate.amounts, spot.hold
            )
        if spot.hold:
            self.give_up(spot.hold)

    def release(self, hold: Hold) -> None:
        """Give up a hold's room and hardware, as the booking under way will."""
        self.room.release(hold.held)
        if self.hardware:
            self.hardware.release(hold)

    def expect(self, shape: Shape, node: str) -> None:
        """Count a server of this shape among a node's tagged servers."""
        self._neighbours.add(shape.project_id, node, shape.tags)
        if self._booking:
            self._shunned.add(
                shape.project_id, node, shape.affinity.require_without_tag
            )

    def keep_apart(self, applicant: Applicant, node: str) -> None:
        """Note a node that has one of a spread applicant's members."""
        self._spread[applicant.spread_key].add(node)

    def _usable(
        self,
        applicant: Applicant,
        node: str,
        candidates: list[Candidate],
        hold: Hold | None,
    ) -> list[Candidate]:
        found = self.room_for(applicant, candidates, hold)
        if not (self.hardware and self.hardware.concerns(applicant, node)):
            return found
        return [one for one in found if not self.harm(applicant, Spot(node, one, hold))]

    def _offers_on(self, applicant: Applicant, node: str) -> list[Offer]:
        if applicant not in self._by_node:
            by_node = self._by_node[applicant] = {}
            for offer in applicant.offers:
                by_node.setdefault(offer.hold.node, []).append(offer)
        return self._by_node[applicant].get(node, [])


def _outside_hold(spot: Spot) -> collections.Counter[str]:
    held = spot.hold.held if spot.hold else {}
    return resources.total(resources.less(spot.candidate.amounts, held))
