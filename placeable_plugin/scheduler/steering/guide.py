"""Puts the chooser's choices to one run of Nova's own scheduler."""

import functools
from collections.abc import Collection, Mapping

from oslo_log import log as logging

from placeable_plugin.core import errors
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol.allocation_key import AllocationKey
from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.walk.chooser import Chooser
from placeable_plugin.core.walk.hardware.judge import Judge
from placeable_plugin.core.walk.prepared import Applicant, Spot
from placeable_plugin.core.walk.query import Candidate, PlacementQuery
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.candidates import ByNode, limit_of
from placeable_plugin.nova_adapter.hosts.view import HostView
from placeable_plugin.nova_adapter.scheduling.allocations import Stale
from placeable_plugin.nova_adapter.scheduling.request import SchedulingRequest
from placeable_plugin.nova_adapter.scheduling.steered import Write
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.scheduler.steering import shortlist
from placeable_plugin.scheduler.steering.keys import Keys
from placeable_plugin.scheduler.steering.targets import Targets

LOG = logging.getLogger(__name__)

#: How often one node is judged again. Each time, a rival's write has succeeded there.
_JUDGEMENTS = 64

#: Ranks after every hold.
_NO_HOLD: tuple[float, ...] = (float("inf"),)


class HoldGuide:
    """A `steered.Guide` that leads towards holds, and away from others' held room."""

    def __init__(
        self,
        cloud: Cloud,
        request: SchedulingRequest,
        targets: Targets,
        applicant: Applicant,
        nodes: Collection[str] | None,
    ) -> None:
        """:param nodes: those of some of its holds. None looks at the whole cloud."""
        #: Each new server that has an allocation, with the id of the hold that it asked
        #: for first. The guard may have bound an equal one.
        self.taken: dict[str, str | None] = {}
        #: Holds that the guard would not bind, most likely because a rival was first.
        self.lost: list[str] = []
        # Other people's rules may read every server, which Nova's states keep loaded.
        self.uses_kept_states = nodes is not None or (
            request.first_build and cloud.hosts.has_only_known_rules
        )
        self._cloud, self._request, self._targets = cloud, request, targets
        #: Whether the guard is to bind one of its holds.
        self._binds = request.takes_holds and not targets.is_drain
        self._applicant, self._nodes = applicant, nodes
        #: The rank of the best hold that is out of sight, or lost to a rival who may
        #: yet give it back, and of the best on a node that passed. A worse hold, or
        #: free room, waits for another run.
        unseen = (o for o in applicant.offers if nodes and o.hold.node not in nodes)
        self._best_elsewhere: tuple[float, ...] = next(
            (o.rank for o in unseen), _NO_HOLD
        )
        self._best_in_sight = _NO_HOLD
        self._barred_by_floors: bool | None = None

    def begin(self, query: str) -> HostView:
        request, nodes, shape = self._request, self._nodes, self._applicant.shape
        self._near = None if nodes is None else list(nodes)
        if nodes and request.first_build and not request.choice.named:
            recent = self._cloud.recent_providers(request.context, nodes)
            spare = shortlist.alternates(recent, PlacementQuery(query), but=nodes)
            self._near = [*nodes, *spare]
        self._snapshot = snapshot = self._cloud.snapshot(
            request.context,
            only=self._near,
            ahead="states" if self.uses_kept_states else None,
            cells=[request.cell],
        )
        projects = [shape.project_id] if shape.affinity.named else []
        self._judge = Judge(snapshot.providers, snapshot.hardware)
        self._chooser = Chooser(
            Room(snapshot.providers, only_held=True),
            snapshot.hosts.tagged(projects, but=request.servers),
            hardware=None if request.is_forced else self._judge,
        )
        self._keys = Keys(
            self._applicant,
            self._targets.own,
            self._judge,
            forced=request.is_forced,
            has_claims=snapshot.has_claims,
        )
        return snapshot.hosts

    def candidates(self, query: str, *, is_fallback: bool) -> ByNode | None:
        applicant, providers = self._applicant, self._snapshot.providers
        usable = functools.partial(
            self._chooser.room_on, applicant, pinned_as_vcpu=is_fallback
        )
        asked = self._request.context, query, providers, usable
        if self._near is not None:
            return shortlist.on_nodes(*asked, self._near)
        by_tags = applicant.shape.affinity.named
        if not (by_tags or providers.have_held_room):
            return None
        holds = [*(offer.hold for offer in applicant.offers), *applicant.own]
        return shortlist.anywhere(
            *asked,
            limit=None if by_tags else limit_of(query),
            including=list(dict.fromkeys(hold.node for hold in holds)),
        )

    def holds_on(self, node: str) -> list[Hold]:
        offered = (offer.hold for offer in self._chooser.holds(self._applicant, node))
        return [*offered, *(hold for hold in self._applicant.own if hold.node == node)]

    def room_on(self, node: str, found: list[Candidate]) -> list[Candidate]:
        return self._chooser.room_on(self._applicant, node, found)

    def admits(self, node: str) -> bool:
        return not self._chooser.rule_against(self._applicant, node)

    def order(self, passed: Mapping[str, Candidate]) -> list[str]:
        """Put holds first and then preferences, after Nova's own shuffle."""
        applicant, chooser = self._applicant, self._chooser
        if not (applicant.offers or applicant.shape.affinity.preferred):
            return list(passed)
        best = {
            node: chooser.best_holds(applicant, node, passed[node]) for node in passed
        }
        firsts = {offers[0].hold.id for offers in best.values() if offers}
        held = [offer for offer in chooser.holds(applicant) if offer.hold.id in firsts]
        self._best_in_sight = held[0].rank if held else _NO_HOLD
        for node in self._nodes or ():
            if not best.get(node):
                self._log_passing_over(node, passed=node in passed)
        free = [node for node in passed if not best[node]]
        free.sort(key=lambda node: -chooser.preference(applicant, node))
        return [*(offer.hold.node for offer in held), *free]

    def allocate(
        self, server: str, node: str, candidate: Candidate, write: Write
    ) -> bool:
        for _ in range(_JUDGEMENTS):
            try:
                return self._allocate(server, Spot(node, candidate), write)
            except Stale:
                LOG.debug("The hardware of %s is judged again", self._name(node))
                self._judge.forget(node, stale=True)
        return False

    def key_for_alternate(
        self, node: str, candidate: Candidate
    ) -> AllocationKey | None:
        applicant, chooser = self._applicant, self._chooser
        offers = [
            offer
            for offer in (chooser.holds(applicant, node) if self._binds else ())
            if not chooser.harm(applicant, Spot(node, candidate, offer.hold))
        ]
        # Rivals may have taken them all. An empty list still bars free room.
        required = applicant.holds_only or self._harms(Spot(node, candidate))
        return self._keys.make(node, candidate.amounts, offers, required=required)

    def _allocate(self, server: str, spot: Spot, write: Write) -> bool:
        node, candidate, _ = spot
        offers = []
        if self._binds:
            offers = self._chooser.best_holds(self._applicant, node, candidate)
            if self._must_wait(node, offers):
                return False
        if not offers and self._harms(spot):
            return False
        key = self._keys.make(node, candidate.amounts, offers, required=bool(offers))
        if not write(key):
            LOG.debug("Placement refuses server %s on %s", server, self._name(node))
            self._refused(offers)
            return False
        hold = offers[0].hold if offers else None
        self.taken[server] = hold.id if hold else None
        self._chooser.charge(self._applicant, spot._replace(hold=hold))
        self._judge.forget(node)
        ids = " or ".join(offer.hold.id for offer in offers)
        where = f"hold {ids}" if offers else "free room"
        LOG.debug("Server %s takes %s on %s", server, where, self._name(node))
        return True

    def _harms(self, spot: Spot) -> bool:
        """Whether an allocation that the guard binds to no hold could spoil one."""
        applicant, chooser = self._applicant, self._chooser
        drains = [] if self._binds else chooser.holds(applicant, spot.node)
        hold = drains[0].hold if drains else None
        return bool(chooser.harm(applicant, spot._replace(hold=hold)))

    def _must_wait(self, node: str, offers: list[Offer]) -> bool:
        """Whether a better hold than these, or than free room, may yet be had."""
        if _rank(offers) > min(self._best_in_sight, self._best_elsewhere):
            return True
        if self._nodes is not None:  # Any other node is only an alternate.
            return not (offers and node in self._nodes)
        return not offers and bool(self._barred_by_floors)

    def _refused(self, offers: list[Offer]) -> None:
        self._best_elsewhere = min(self._best_elsewhere, _rank(offers))
        for hold in (offer.hold for offer in offers):
            self.lost.append(hold.id)
            self._chooser.give_up(hold)
        if not (offers or self._request.is_move) and self._barred_by_floors is None:
            self._barred_by_floors = self._floors_bar_it()

    def _floors_bar_it(self) -> bool:
        """Floors refuse a create on every host alike, so one try is enough."""
        try:
            floors = ledger.call(self._request.context, calls.ReadFloors())
        except errors.Error as error:
            LOG.warning("Trying every host, for the floors are unknown: %s", error)
            return False
        shape = self._applicant.shape
        return bool(floors.bars(shape.project_id, resources.dimensions(shape.size)))

    def _log_passing_over(self, node: str, *, passed: bool) -> None:
        if LOG.isEnabledFor(logging.DEBUG):
            rule = self._chooser.rule_against(self._applicant, node)
            why = "none is left with room" if passed else "a filter drops the host"
            LOG.debug(
                "The holds on %s are passed over: %s", self._name(node), rule or why
            )

    def _name(self, node: str) -> str:
        """For the log. It reads no cell that the request would not."""
        known = self._snapshot.hosts.nodes if self.uses_kept_states else {}
        return f"host {known[node].host}" if node in known else f"node {node}"


def _rank(offers: list[Offer]) -> tuple[float, ...]:
    return offers[0].rank if offers else _NO_HOLD
