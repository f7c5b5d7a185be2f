"""Steers one pass of Nova's own scheduling towards holds, and away from held room."""

import collections
import dataclasses
import functools
import itertools
import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec, TypeVar

from nova.scheduler.client import report
from oslo_serialization import jsonutils

from placeable_plugin.compute import ledger, private
from placeable_plugin.conf import CONF
from placeable_plugin.core import ledger_calls as calls
from placeable_plugin.core import resources
from placeable_plugin.core.affinity import Neighbours
from placeable_plugin.core.best_fit import Offer
from placeable_plugin.core.claim import Hold
from placeable_plugin.core.demand import Demand
from placeable_plugin.core.resources import Amounts
from placeable_plugin.core.room import Room
from placeable_plugin.core.shape import Shape
from placeable_plugin.scheduler import candidates, residents
from placeable_plugin.scheduler.request import Request
from placeable_plugin.scheduler.snapshot import Cloud, Snapshot

P = ParamSpec("P")
T = TypeVar("T")

_NO_HOLD = (float("inf"),)


class Failed(Exception):
    """Our part of scheduling failed, as opposed to Nova's."""


def is_dropped(host_state: Any) -> bool:
    return getattr(host_state, "placeable_dropped", False)


def _ours(method: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(method)
    def marked(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return method(*args, **kwargs)
        except Exception as exc:
            raise Failed() from exc

    return marked


class Steering:
    """Nova's Placement client, host states and host order, for one pass."""

    def __init__(
        self,
        cloud: Cloud,
        request: Request,
        shape: Shape,
        offers: Sequence[Offer],
        *,
        narrow: bool,
        own: Sequence[Hold] = (),
    ) -> None:
        """
        :param offers: the holds to head for, best first
        :param narrow: look only at their nodes and a few alternates
        :param own: held room that a moving server may use without taking a hold
        """
        self.placement = self
        #: Each server that has an allocation, with whether it has a hold.
        self.claimed: dict[str, bool] = {}
        #: Holds that the guard would not bind, most likely because a rival was first.
        self.lost: list[str] = []
        self._cloud, self._request, self._shape = cloud, request, shape
        self._narrow = narrow
        self._binds = not request.is_move
        self._own = own
        self._offers: dict[str, list[Offer]] = {}
        for offer in offers:
            self._offers.setdefault(offer.hold.node, []).append(offer)
        self._turn = {offer.hold.id: turn for turn, offer in enumerate(offers)}
        self._client = report.report_client_singleton()
        self._snapshot: Snapshot
        self._queries = 0
        self._hosts: dict[str, Any] = {}
        self._best: tuple[float, ...] = _NO_HOLD
        self._barred_by_floors: bool | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    @_ours
    def get_allocation_candidates(self, context: Any, request: Any) -> Any:
        query = request.to_querystring()
        self._queries += 1
        if self._queries == 1:
            self._read(Demand(query))
        providers = self._snapshot.providers
        if self._narrow:
            found = candidates.find(context, query, providers, self._near)
        elif self._shape.affinity.named or any(
            p.available or p.consumed for p in providers.by_uuid.values()
        ):
            found = candidates.ask_placement(context, query)
        else:
            return self._client.get_allocation_candidates(context, request)

        # The limit applies after held room is taken out, and never to a hold's node.
        limit = None if self._shape.affinity.named else candidates.limit_of(query)
        kept: dict[str, Any] = {}
        requests: dict[int, Any] = {}
        for node, options in found.items():
            root = providers.by_uuid.get(node)
            if root and root.root != node:
                continue
            if self._queries > 1 and self._room.held(node, resources.PCPU):
                continue  # Nova's fallback to VCPU would pin CPUs that are held.
            if (
                root in providers.sharing
                and resources.MEMORY_MB not in root.inventories
            ):
                continue
            if limit and len(requests) >= limit and node not in self._offers:
                continue
            for option in options:
                if self._fits(node, option.amounts):
                    kept[node] = {}
                    requests[id(option)] = candidates.to_request(option)
        return list(requests.values()), kept, private.CANDIDATES_VERSION

    def host_states(self, stock: Callable[[], Iterable[Any]]) -> list[Any]:
        return self._prepare(None if self._narrow else list(stock()))

    def sort(
        self, hosts: Iterable[Any], stock: Callable[[list[Any]], list[Any]]
    ) -> list[Any]:
        return self._arrange(stock(self._judge(list(hosts))))

    def claim_resources(
        self,
        context: Any,
        server: str,
        request: dict[str, Any],
        *args: Any,
        **kwargs: Any,
    ) -> bool:
        amounts = candidates.from_request(request).amounts
        node = next(provider for provider in amounts if provider in self._hosts)
        offers = self._takers(node, amounts) if self._binds else []
        # A worse hold, or free room, waits for a fresh read without the best.
        if self._binds and (offers[0].rank if offers else _NO_HOLD) != self._best:
            return False
        if not offers and (self._barred_by_floors or (self._narrow and self._binds)):
            return False
        if offers:
            request = _with_key(request, offers, required=True)
        if self._client.claim_resources(context, server, request, *args, **kwargs):
            self.claimed[server] = bool(offers)
            self._charge(node, amounts, offers[0] if offers else None)
            return True
        self.lost += [offer.hold.id for offer in offers]
        if not offers and self._binds and self._barred_by_floors is None:
            self._check_floors()
        return False

    @_ours
    def list_holds_on_alternates(self, selections: list[list[Any]]) -> None:
        for _, *alternates in selections:
            for alternate in alternates:
                if self._binds and (
                    offers := self._offers.get(alternate.compute_node_uuid)
                ):
                    request = jsonutils.loads(alternate.allocation_request)
                    keyed = _with_key(
                        request, offers, required=self._request.choice.named
                    )
                    alternate.allocation_request = jsonutils.dumps(keyed)

    def _read(self, demand: Demand) -> None:
        context = self._request.context
        self._near = list(self._offers)
        if self._narrow and self._binds and not self._request.choice.named:
            self._near += self._alternates(demand)
        self._snapshot = self._cloud.snapshot(
            context, only=self._near if self._narrow else None
        )
        self._room = Room(self._snapshot.providers)
        projects = [self._shape.project_id] if self._shape.affinity.named else []
        self._neighbours = Neighbours(
            self._snapshot.tagged(projects, but=self._request.servers)
        )

    def _alternates(self, demand: Demand) -> list[str]:
        """A few nodes that lately had room, in case a build fails."""
        recent = self._cloud.recent_providers(self._request.context, self._offers)
        room, nodes = Room(recent), list(recent.roots)
        start = random.randrange(len(nodes) or 1)
        roomy = (
            node
            for node in nodes[start:] + nodes[:start]
            if node not in self._offers and not demand.drop(room, node)
        )
        return list(itertools.islice(roomy, CONF.scheduler.max_attempts - 1))

    @_ours
    def _prepare(self, states: list[Any] | None) -> list[Any]:
        snapshot = self._snapshot
        if states is None:
            added: Any = collections.defaultdict(dict)
            cell = self._shape.cell
            nodes = (
                n for n in snapshot.states if cell in (None, snapshot.nodes[n].cell)
            )
            states = [snapshot.copy_of(node, added) for node in nodes]
            for state in states:
                snapshot.complete_state(state)
                snapshot.detach(state)
        for state in states:
            self._hosts[state.uuid] = state
            if root := snapshot.providers.by_uuid.get(state.uuid):
                residents.count_holds(state, root)
            for hold in self._usable(state.uuid):
                residents.discount(state, hold)
        return states

    @_ours
    def _judge(self, hosts: list[Any]) -> list[Any]:
        shape = self._shape
        for host in hosts:
            node, holds = host.uuid, self._usable(host.uuid)
            options = {
                index: candidates.from_request(request).amounts
                for index, request in enumerate(host.allocation_candidates)
            }
            fitting = [i for i, amounts in options.items() if self._fits(node, amounts)]
            if holds:
                # Nova tries only a host's first candidate.
                fitting.sort(
                    key=lambda i: -resources.overlap(options[i], holds[0].held)
                )
            host.allocation_candidates = [
                host.allocation_candidates[i] for i in fitting
            ]
            host.placeable_dropped = bool(
                not fitting
                or (self._request.choice.named and not self._offers.get(node))
                or self._neighbours.broken_rule(shape.project_id, node, shape.affinity)
            )
        return hosts

    @_ours
    def _arrange(self, hosts: list[Any]) -> list[Any]:
        """Put holds first and then preferences, after Nova's own shuffle."""
        shape, keys = self._shape, {}
        hosts = [host for host in hosts if host.allocation_candidates]
        for host in hosts:
            offers = []
            if host.uuid in self._offers:
                first = candidates.from_request(host.allocation_candidates[0])
                offers = self._takers(host.uuid, first.amounts)
            keys[host.uuid] = (
                offers[0].rank if offers else _NO_HOLD,
                -self._neighbours.score(shape.project_id, host.uuid, shape.affinity),
                self._turn[offers[0].hold.id] if offers else 0,
            )
        self._best = min((key[0] for key in keys.values()), default=_NO_HOLD)
        return sorted(hosts, key=lambda host: keys[host.uuid])

    def _usable(self, node: str) -> list[Hold]:
        offered = (offer.hold for offer in self._offers.get(node, ()))
        return [*offered, *(hold for hold in self._own if hold.node == node)]

    def _fits(self, node: str, amounts: Amounts) -> bool:
        credits = [None, *(hold.held for hold in self._usable(node))]
        return any(self._spares_held_room(amounts, credit) for credit in credits)

    def _spares_held_room(self, amounts: Amounts, credit: Amounts | None) -> bool:
        # Where nothing is held, Placement's word is newer than the snapshot's.
        return not any(
            self._room.held(*short) for short in self._room.shortages(amounts, credit)
        )

    def _takers(self, node: str, amounts: Amounts) -> list[Offer]:
        """The best holds on a node, all equally good for an allocation."""

        def fit(offer: Offer) -> Any:
            return offer.rank, -resources.overlap(amounts, offer.hold.held)

        offers = [
            o
            for o in self._offers.get(node, ())
            if self._spares_held_room(amounts, o.hold.held)
        ]
        best = min(map(fit, offers), default=None)
        return [offer for offer in offers if fit(offer) == best]

    @_ours
    def _charge(self, node: str, amounts: Amounts, offer: Offer | None) -> None:
        self._room.charge(amounts, offer.hold.held if offer else None)
        self._neighbours.add(self._shape.project_id, node, self._shape.tags)
        if offer:
            self._offers[node].remove(offer)

    @_ours
    def _check_floors(self) -> None:
        """Floors refuse a create on every host alike, so one try is enough."""
        floors = ledger.call(self._request.context, calls.ReadFloors())
        self._barred_by_floors = floors.bars(
            self._shape.project_id, resources.dimensions(self._shape.size)
        )


def _with_key(
    request: dict[str, Any], offers: Iterable[Offer], *, required: bool
) -> dict[str, Any]:
    key = calls.Key([offer.hold.id for offer in offers], required)
    return request | {calls.KEY: dataclasses.asdict(key)}
