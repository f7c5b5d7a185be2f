"""Which holds and nodes each run of Nova's scheduler heads for.

Each run starts from a fresh read. The first looks at the nodes of the few best holds,
the next at those of all that serve, and the last at the whole cloud.
"""

import collections
import logging
import random

from placeable_plugin.core.model.claim import Booked, Claim, booked
from placeable_plugin.core.model.hardware import NO_NEEDS
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.walk import best_fit
from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.walk.prepared import Applicant
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.scheduling.request import SchedulingRequest

LOG = logging.getLogger(__name__)

#: A hold that the guard refuses this often, yet still reads as available, is given up.
_REFUSALS = 8
#: After this many runs every hold is, so that a request ends whatever happens.
_RUNS = 64
#: The holds' nodes that a first run looks at, beyond one for each server.
_SPARE_NODES = 2


class Targets:
    """Picks the holds and nodes for each run of Nova's scheduler."""

    def __init__(self, request: SchedulingRequest) -> None:
        #: As last read: the project's claims, if the request takes holds.
        self.claims: list[Claim] = []
        #: As last read: a moving server's own holds.
        self.own: list[Booked] = []
        #: Whether the last offers were a drain's, which steer a move and are not bound.
        self.is_drain = False
        #: A resize has holds that it takes only after it has failed without them.
        self._has_last_resort = self._has_failed = False
        self._request = request
        self._runs = 0
        self._refusals: collections.Counter[str] = collections.Counter()
        #: The (hold, node) pairs that a run looked at and had no use for.
        self._passed_over: set[tuple[str, str]] = set()

    def next(self) -> tuple[Applicant, set[str] | None]:
        """The holds for the next run, and its nodes. None is the whole cloud."""
        request = self._request
        drains = self._drain_holds() if request.is_move else []
        offers = self._serving_holds() if request.takes_holds else []
        self.is_drain = bool(drains) and not offers
        offers = [
            offer
            for offer in offers or drains
            if self._runs < _RUNS and self._refusals[offer.hold.id] < _REFUSALS
        ]
        if self._refusals or not self._passed_over <= set(map(_place, offers)):
            # There are rivals, and each of them is heading for the oldest too.
            offers.sort(key=lambda offer: (offer.rank, random.random()))
        shape = request.shape(self.claims)
        nodes = self._nodes(offers, shape)
        self._runs += 1
        named, own = request.choice.named, [item.hold for item in self.own]
        return Applicant(shape, offers=offers, holds_only=named, own=own), nodes

    def learn(
        self, applicant: Applicant, nodes: set[str] | None, lost: list[str]
    ) -> bool:
        """Note why a run found no host, and say whether another is worth making.

        :param lost: the holds that the guard would not bind
        """
        self._refusals.update(lost)
        if nodes and not lost:
            LOG.debug("Nova found no host among the holds' nodes %s", sorted(nodes))
            seen = (offer for offer in applicant.offers if offer.hold.node in nodes)
            self._passed_over.update(map(_place, seen))
        if lost or nodes is not None:
            return True
        had_failed, self._has_failed = self._has_failed, True
        return self._has_last_resort and not had_failed

    def _serving_holds(self) -> list[Offer]:
        request = self._request
        self.claims = ledger.call(request.context, calls.ListClaims(request.project_id))
        shape, choice = request.shape(self.claims), request.choice
        if LOG.isEnabledFor(logging.DEBUG):
            for item in best_fit.chosen(self.claims, choice):
                is_free = item.hold.state == "available"
                why = (
                    best_fit.misfit(item, shape, choice) if is_free else item.hold.state
                )
                if why:
                    LOG.debug("Hold %s is passed over: %s", item.hold.id, why)
        if not self.own:
            return best_fit.offers(self.claims, shape, choice, apart=request.apart)
        offers, rest = best_fit.for_resize(self.claims, shape, apart=request.apart)
        self._has_last_resort = bool(rest)
        return [*offers, *rest] if self._has_failed else offers

    def _drain_holds(self) -> list[Offer]:
        """Read a moving server's own holds, and return any that a drain has for it."""
        request = self._request
        found = ledger.call(request.context, calls.FindHolds(servers=request.servers))
        self.own = list(booked(found, "consumed"))
        drains = (item for item in booked(found, "available") if item.shape.drains)
        return [Offer((), item.hold, item.shape.needs or NO_NEEDS) for item in drains]

    def _nodes(self, offers: list[Offer], shape: Shape) -> set[str] | None:
        places = set(map(_place, offers))
        if len(offers) < shape.count or places <= self._passed_over:
            return None
        nodes = list(dict.fromkeys(offer.hold.node for offer in offers))
        # A multi-create that runs out of holds in sight has to undo all its work.
        undone = shape.count > 1 and self._runs
        if undone or shape.affinity.preferred or places & self._passed_over:
            return set(nodes)
        return set(nodes[: shape.count + _SPARE_NODES])


def _place(offer: Offer) -> tuple[str, str]:
    return offer.hold.id, offer.hold.node
