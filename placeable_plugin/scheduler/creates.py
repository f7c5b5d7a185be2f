"""Schedules a create or a move, in as many passes of Nova's scheduler as it takes."""

import collections
import random
from collections.abc import Callable, Iterator
from typing import Any

from nova import exception
from nova.scheduler.client import report
from oslo_log import log as logging

from placeable_plugin.compute import ledger, private
from placeable_plugin.core import best_fit
from placeable_plugin.core import ledger_calls as calls
from placeable_plugin.core.best_fit import Offer
from placeable_plugin.core.claim import Claim, Hold, booked
from placeable_plugin.scheduler import asks, outcomes, steering
from placeable_plugin.scheduler.request import Request
from placeable_plugin.scheduler.snapshot import Cloud

LOG = logging.getLogger(__name__)

#: A hold that is refused this often, yet still reads as available, is given up.
_STRIKES = 3
#: The holds' nodes that a first pass looks at, beyond one for each server.
_SPARE_NODES = 2


class Create:
    def __init__(
        self,
        cloud: Cloud,
        request: Request,
        schedule: private.Schedule,
        grew: Callable[[str], None],
    ) -> None:
        """:param grew: told of a project that uses more while it has holds"""
        self._cloud, self._request, self._schedule = cloud, request, schedule
        self._grew = grew
        self._strikes: collections.Counter[str] = collections.Counter()
        self._claims: list[Claim] = []
        self._own: list[Hold] = []

    def run(self) -> Any:
        request = self._request
        try:
            return self._steered()
        except exception.NoValidHost as refused:
            raise outcomes.explained(self._cloud, request, refused, self._own) from None
        except steering.Failed:
            LOG.exception(
                "Placeable could not take part in scheduling %s", request.servers
            )
        if request.needs_us:
            raise exception.NoValidHost(
                reason="The holds or tags that it names could not be read. Try again."
            )
        return self._schedule(request.spec, None)

    def _steered(self) -> Any:
        while True:
            for one in self._passes():
                try:
                    selections = self._try(one)
                except exception.NoValidHost as exc:
                    refused = exc
                    if one.lost:
                        self._strikes.update(one.lost)
                        break
                else:
                    self._note(one)
                    return selections
            else:
                raise refused

    def _try(self, one: steering.Steering) -> Any:
        try:
            selections = self._schedule(self._request.spec.obj_clone(), one)
            one.list_holds_on_alternates(selections)
        except steering.Failed:
            for server in one.claimed:
                report.report_client_singleton().delete_allocation_for_instance(
                    self._request.context, server, force=True
                )
            raise
        return selections

    def _passes(self) -> Iterator[steering.Steering]:
        """From a fresh read: the best holds' nodes, all holds', then the cloud."""
        request = self._request
        try:
            offers = self._read_offers()
            shape = request.shape(self._claims)
        except Exception as exc:
            raise steering.Failed() from exc

        def one(some: list[Offer], *, narrow: bool) -> steering.Steering:
            return steering.Steering(
                self._cloud, request, shape, some, narrow=narrow, own=self._own
            )

        if request.choice.named or len(offers) >= shape.count:
            best = _first_nodes(offers, shape.count + _SPARE_NODES)
            if len(best) < len(offers) and not shape.affinity.preferred:
                yield one(best, narrow=True)
            yield one(offers, narrow=True)
        if not request.choice.named:
            yield one(offers, narrow=False)

    def _read_offers(self) -> list[Offer]:
        request = self._request
        if request.is_move:
            found = ledger.call(
                request.context, calls.FindHolds(server_id=request.servers[0])
            )
            self._own = [item.hold for item in booked(found, "consumed")]
            return [
                Offer((), item.hold)
                for item in booked(found, "available")
                if item.shape.drains
            ]
        self._claims = ledger.call(
            request.context, calls.ListClaims(request.spec.project_id)
        )
        offers = best_fit.offers(
            self._claims,
            request.shape(self._claims),
            request.choice,
            apart=asks.is_apart(request.spec.instance_group),
        )
        offers = [offer for offer in offers if self._strikes[offer.hold.id] < _STRIKES]
        if self._strikes:
            # Every rival is heading for the oldest too.
            offers.sort(key=lambda offer: (offer.rank, random.random()))
        return offers

    def _note(self, one: steering.Steering) -> None:
        unheld = [server for server, held in one.claimed.items() if not held]
        if unheld:
            self._grew(self._request.spec.project_id)
            if len(list(booked(self._claims, "available"))) > len(one.claimed) - len(
                unheld
            ):
                outcomes.missed(self._request, self._claims, unheld)


def _first_nodes(offers: list[Offer], count: int) -> list[Offer]:
    """The best offers, up to the first on one node too many."""
    nodes = set()
    for index, offer in enumerate(offers):
        nodes.add(offer.hold.node)
        if len(nodes) > count:
            return offers[:index]
    return offers
