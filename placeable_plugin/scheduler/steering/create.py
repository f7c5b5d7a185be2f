"""Schedules a create or a move, in as many passes of Nova's scheduler as it takes.

Each pass starts from a fresh read. The first looks at the nodes of the few best
holds, the next at those of all that serve, and the last at the whole cloud.
"""

import collections
import random
import time
from typing import Any

from nova import exception
from oslo_log import log as logging

from placeable_plugin.nova_adapter.calls import faults, ledger
from placeable_plugin.nova_adapter import private
from placeable_plugin.core.walk import best_fit
from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.model.claim import Claim, Hold, booked
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.nova_adapter.walk import preparation
from placeable_plugin.nova_adapter.scheduling import allocations, steered
from placeable_plugin.scheduler.steering import outcomes, guide
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.nova_adapter.scheduling.request import Request

LOG = logging.getLogger(__name__)

#: A hold that is refused this often, yet still reads as available, is given up.
_STRIKES = 8
#: After this many passes every hold is, so that a request ends whatever happens.
_PASSES = 64
#: The holds' nodes that a first pass looks at, beyond one for each server.
_SPARE_NODES = 2


class Create:
    def __init__(
        self, cloud: Cloud, request: Request, schedule: private.Schedule
    ) -> None:
        self._cloud, self._request, self._schedule = cloud, request, schedule
        self._passes = 0
        self._strikes: collections.Counter[str] = collections.Counter()
        #: The (hold, node) pairs that a pass looked at and had no use for.
        self._passed_over: set[tuple[str, str]] = set()
        self._claims: list[Claim] = []
        self._own: list[Hold] = []

    def run(self) -> Any:
        request = self._request
        try:
            return self._patiently()
        except exception.NoValidHost as refused:
            raise outcomes.explained(self._cloud, request, refused, self._own) from None
        except allocations.Unknown:
            raise self._in_doubt() from None
        except guide.Failed as failed:
            job, cause = f"take part in scheduling {request.servers}", failed.__cause__
            error = faults.as_error(request.context, "scheduler", job, cause or failed)
            LOG.error("Placeable could not %s: %s", job, error)
        if request.needs_us:
            raise _failure("The holds or tags that it names could not be read.", error)
        return self._as_stock(error)

    def _as_stock(self, why: errors.Error) -> Any:
        try:
            return steered.schedule(
                self._request,
                self._schedule,
                may_have_claims=self._cloud.may_have_claims,
            )
        except exception.NoValidHost as refused:  # It could take none of its holds.
            raise outcomes.unexplained(refused, why) from None
        except errors.Error as error:
            raise _failure("Placement did not take the allocation.", error) from None
        except allocations.Unknown:
            raise self._in_doubt() from None

    def _in_doubt(self) -> Exception:
        LOG.exception("Placement may have allocated to %s", self._request.servers)
        return _failure("Placement did not answer.", errors.unavailable("Placement"))

    def _patiently(self) -> Any:
        """One worker that dies must not cost a server its hold."""
        for pause in allocations.PAUSES:
            try:
                return self._steered()
            except guide.Failed as failed:
                cause = failed.__cause__
                if not (isinstance(cause, errors.Error) and cause.transient):
                    raise
                LOG.warning("%s: %s", self._request.servers, cause)
                time.sleep(pause)
        return self._steered()

    def _steered(self) -> Any:
        request = self._request
        while True:
            with guide.ours():
                offers = self._read_offers()
                shape = request.shape(self._claims)
                aim = self._aim(offers, shape)
                one = guide.Steering(
                    self._cloud, request, shape, offers, aim, self._own
                )
            if aim is None and request.choice.named:
                raise exception.NoValidHost(reason=outcomes.NOVAS_REASON)
            self._passes += 1
            try:
                return self._try(one)
            except exception.NoValidHost:
                if one.claiming.lost:
                    self._strikes.update(one.claiming.lost)
                elif aim is None:
                    raise
                else:
                    seen = (offer for offer in offers if offer.hold.node in aim)
                    self._passed_over.update(map(_place, seen))

    def _try(self, one: guide.Steering) -> Any:
        request, claiming = self._request, one.claiming
        try:
            selections = self._schedule(request.spec.obj_clone(), one)
            one.add_keys_to_alternates(selections)
        except exception.NoValidHost:  # Nova has removed the pass's allocations.
            one.forget_group_members()
            outcomes.undone(request, claiming.claimed)
            raise
        except (guide.Failed, allocations.Unknown):
            one.forget_group_members()
            for server in claiming.tried:
                one.delete_allocation_for_instance(request.context, server)
            outcomes.undone(request, claiming.claimed)
            raise
        unheld = [server for server, hold in claiming.claimed.items() if not hold]
        if unheld and self._claims:
            gone = {*claiming.claimed.values(), *claiming.lost}
            outcomes.missed(request, self._claims, unheld, but=gone)
        return selections

    def _read_offers(self) -> list[Offer]:
        request = self._request
        if request.is_move:
            found = ledger.call(
                request.context, calls.FindHolds(servers=request.servers)
            )
            self._own = [item.hold for item in booked(found, "consumed")]
            offers = [
                Offer((), item.hold)
                for item in booked(found, "available")
                if item.shape.drains
            ]
        else:
            self._claims = ledger.call(
                request.context, calls.ListClaims(request.spec.project_id)
            )
            offers = best_fit.offers(
                self._claims,
                request.shape(self._claims),
                request.choice,
                apart=preparation.is_apart(request.spec.instance_group),
            )
        if self._passes >= _PASSES:
            return []
        offers = [offer for offer in offers if self._strikes[offer.hold.id] < _STRIKES]
        if self._strikes or not self._passed_over <= set(map(_place, offers)):
            # There are rivals, and each of them is heading for the oldest too.
            offers.sort(key=lambda offer: (offer.rank, random.random()))
        return offers

    def _aim(self, offers: list[Offer], shape: Shape) -> set[str] | None:
        """The nodes for the next pass, or None once holds alone will not do."""
        places = set(map(_place, offers))
        if len(offers) < shape.count or places <= self._passed_over:
            return None
        nodes = list(dict.fromkeys(offer.hold.node for offer in offers))
        # A multi-create that runs out of holds in sight has to undo all its work.
        undone = shape.count > 1 and self._passes
        if undone or shape.affinity.preferred or places & self._passed_over:
            return set(nodes)
        return set(nodes[: shape.count + _SPARE_NODES])


def _failure(reason: str, why: errors.Error) -> Exception:
    advice = "Try again." if why.transient else "Ask the operator."
    return outcomes.unexplained(exception.NoValidHost(reason=f"{reason} {advice}"), why)


def _place(offer: Offer) -> tuple[str, str]:
    return offer.hold.id, offer.hold.node
