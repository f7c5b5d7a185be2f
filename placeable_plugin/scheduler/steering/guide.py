"""Steers one pass of Nova's own scheduling towards holds, and away from held room."""

import collections
import contextlib
from collections.abc import (
    Callable,
    Collection,
    Container,
    Iterable,
    Iterator,
    Sequence,
)
from typing import Any

from nova.scheduler.client import report

from placeable_plugin.nova_adapter import private
from placeable_plugin.core import errors
from placeable_plugin.core.model import resources
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.model.affinity import Neighbours
from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.walk.query import Demand
from placeable_plugin.core.walk.chooser import Entitlement
from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.nova_adapter import candidates
from placeable_plugin.scheduler.steering import targets, shortlist
from placeable_plugin.nova_adapter.scheduling import allocations
from placeable_plugin.nova_adapter.hosts import residents
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.nova_adapter.scheduling.request import Request

#: Ranks after every hold.
_NO_HOLD = (float("inf"),)


class Failed(Exception):
    """Our part of scheduling failed, as opposed to Nova's."""


@contextlib.contextmanager
def ours() -> Iterator[None]:
    try:
        yield
    except Exception as exc:
        raise Failed() from exc


def is_dropped(host_state: Any) -> bool:
    return getattr(host_state, "placeable_dropped", False)


class Steering:
    """Nova's Placement client, host states and host order, for one pass."""

    def __init__(
        self,
        cloud: Cloud,
        request: Request,
        shape: Shape,
        offers: Sequence[Offer],
        aim: Collection[str] | None,
        own: Sequence[Hold],
    ) -> None:
        """
        :param offers: the holds to head for, best first
        :param aim: the nodes of some of them. None looks at the whole cloud.
        :param own: held room that a moving server may use without taking a hold
        """
        self.placement = self
        self.claiming = targets.Claiming(request.context, shape)
        self._cloud, self._request, self._shape = cloud, request, shape
        self._offers, self._aim, self._own = offers, aim, own
        self._turn = {offer.hold.id: turn for turn, offer in enumerate(offers)}
        #: The best hold that is out of sight, or lost to a rival who may yet give
        #: it back. A worse one must wait for another pass.
        self._horizon: tuple[float, ...] = next(
            (o.rank for o in offers if aim is not None and o.hold.node not in aim),
            _NO_HOLD,
        )
        self._best: tuple[float, ...] = _NO_HOLD
        self._client = report.report_client_singleton()
        self._queries = 0
        self._states: dict[str, Any] = {}
        # Other people's rules may read every server, which Nova's states keep loaded.
        self._uses_kept_states = aim is not None or (
            request.first_build and cloud.has_only_known_rules
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    @ours()
    def get_allocation_candidates(self, context: Any, request: Any) -> Any:
        query = request.to_querystring()
        self._queries += 1
        if self._queries == 1:
            self._read(query)
        asked = context, query, self._snapshot.providers, self._may_have
        by_tags = self._shape.affinity.named
        if self._near is not None:
            found = shortlist.on_nodes(*asked, self._near)
        elif by_tags or self._entitlement.contested:
            found = shortlist.anywhere(
                *asked,
                limit=None if by_tags else candidates.limit_of(query),
                including=self._entitlement.nodes,
            )
        else:
            return candidates.fetch(context, request)
        requests = [
            candidates.to_request(c) for options in found.values() for c in options
        ]
        return requests, {node: {} for node in found}, private.CANDIDATES_VERSION

    def host_states(
        self, nodes: Container[str], stock: Callable[[], Iterable[Any]]
    ) -> list[Any]:
        states = self._kept_states(nodes) if self._uses_kept_states else list(stock())
        self._count_holds(states)
        return states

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
        def put(key: calls.Key | None) -> bool:
            try:
                return allocations.claim_resources(
                    key or self._plain_key, context, server, request, *args, **kwargs
                )
            except errors.Error as error:
                raise Failed() from error

        if self._request.is_move:
            return put(None)
        amounts = candidates.from_request(request).amounts
        node = next(provider for provider in amounts if provider in self._states)
        offers = self._entitlement.takers(node, amounts)
        rank = offers[0].rank if offers else _NO_HOLD
        # A worse hold, or free room, waits for a fresh read without the best.
        if rank > min(self._best, self._horizon):
            return False
        if self._aim is not None and not (offers and node in self._aim):
            return False
        if not self.claiming.claim(self._entitlement, server, request, offers, put):
            self._horizon = min(self._horizon, rank)
            return False
        self._neighbours.add(self._shape.project_id, node, self._shape.tags)
        return True

    delete_allocation_for_instance = staticmethod(allocations.delete_allocation)

    @ours()
    def add_keys_to_alternates(self, selections: list[list[Any]]) -> None:
        def key_for(alternate: Any) -> calls.Key | None:
            if self._request.is_move:
                return self._plain_key
            named = self._request.choice.named
            key = targets.key_for_alternate(
                alternate, self._entitlement, required=named
            )
            return key or self._plain_key

        targets.add_keys(selections, key_for)

    def forget_group_members(self) -> None:
        """Remove the stubs that a failed pass left in the worker's record of servers.

        They would keep the next pass off those hosts.
        """
        if self._shape.group and self.claiming.claimed:
            for state in self._states.values():
                record = self._snapshot.reported_servers(state.host) or {}
                for server in self.claiming.claimed:
                    record.pop(server, None)

    @property
    def _plain_key(self) -> calls.Key | None:
        return allocations.NO_HOLDS if self._snapshot.has_claims else None

    def _read(self, query: str) -> None:
        request, aim = self._request, self._aim
        self._near = None if aim is None else list(aim)
        if aim and request.first_build and not request.choice.named:
            recent = self._cloud.recent_providers(request.context, aim)
            self._near = [*aim, *shortlist.alternates(recent, Demand(query), but=aim)]
        self._snapshot = self._cloud.snapshot(
            request.context,
            only=self._near,
            ahead="states" if self._uses_kept_states else None,
            cells=[request.cell],
        )
        self._entitlement = Entitlement(
            self._snapshot.providers, self._offers, self._own
        )
        projects = [self._shape.project_id] if self._shape.affinity.named else []
        self._neighbours = Neighbours(
            self._snapshot.tagged(projects, but=request.servers)
        )

    def _may_have(self, node: str, amounts: Amounts) -> bool:
        # Nova's second query asks for pinned CPUs as VCPU, which the guard would
        # allow although the server then pins CPUs that are held.
        if self._queries > 1 and self._entitlement.room.held(node, resources.PCPU):
            return False
        return self._entitlement.allows(node, amounts)

    @ours()
    def _kept_states(self, nodes: Container[str]) -> list[Any]:
        snapshot = self._snapshot
        added: Any = collections.defaultdict(dict)
        states = [snapshot.copy_of(n, added) for n in snapshot.states if n in nodes]
        for state in states:
            snapshot.complete_state(state)
            snapshot.detach(state)
            # Nova writes a group's new member here, which keeps the next create away.
            if (record := snapshot.reported_servers(state.host)) is not None:
                state.instances = record
        return states

    @ours()
    def _count_holds(self, states: list[Any]) -> None:
        """Make residents of all the holds but those that this request may use."""
        for state in states:
            self._states[state.uuid] = state
            if root := self._snapshot.providers.by_uuid.get(state.uuid):
                residents.count_holds(state, root)
            for hold in self._entitlement.holds_on(state.uuid):
                residents.discount(state, hold)

    @ours()
    def _judge(self, hosts: list[Any]) -> list[Any]:
        """Prune each host's candidates, and leave the filter its verdict."""
        shape, named = self._shape, self._request.choice.named
        for host in hosts:
            node = host.uuid
            host.allocation_candidates = self._fitting(node, host.allocation_candidates)
            host.placeable_dropped = bool(
                not host.allocation_candidates
                or (named and not self._entitlement.offers_on(node))
                or self._neighbours.broken_rule(shape.project_id, node, shape.affinity)
            )
        return hosts

    def _fitting(self, node: str, requests: list[Any]) -> list[Any]:
        def amounts(request: Any) -> Amounts:
            return candidates.from_request(request).amounts

        entitlement = self._entitlement
        kept = [
            request
            for request in requests
            if entitlement.contested.isdisjoint(request["allocations"])
            or entitlement.allows(node, amounts(request))
        ]
        if holds := entitlement.holds_on(node):
            # Nova tries only a host's first candidate.
            kept.sort(key=lambda r: -resources.overlap(amounts(r), holds[0].held))
        return kept

    @ours()
    def _arrange(self, hosts: list[Any]) -> list[Any]:
        """Put holds first and then preferences, after Nova's own shuffle."""
        shape, keys = self._shape, {}
        hosts = [host for host in hosts if host.allocation_candidates]
        if not (self._offers or shape.affinity.preferred):
            return hosts
        for host in hosts:
            first = candidates.from_request(host.allocation_candidates[0])
            offers = self._entitlement.takers(host.uuid, first.amounts)
            keys[host.uuid] = (
                offers[0].rank if offers else _NO_HOLD,
                -self._neighbours.score(shape.project_id, host.uuid, shape.affinity),
                self._turn[offers[0].hold.id] if offers else 0,
            )
        self._best = min((key[0] for key in keys.values()), default=_NO_HOLD)
        return sorted(hosts, key=lambda host: keys[host.uuid])
