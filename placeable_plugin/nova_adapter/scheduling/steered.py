"""Runs Nova's own scheduling of a request, with a guide asked at each of its steps."""

import collections
import contextlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any, Protocol

from nova import exception
from nova.scheduler.client import report

from placeable_plugin.core import errors
from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.protocol.allocation_key import AllocationKey
from placeable_plugin.core.walk.query import Candidate
from placeable_plugin.nova_adapter import candidates, private
from placeable_plugin.nova_adapter.hosts import residents
from placeable_plugin.nova_adapter.hosts.view import HostView
from placeable_plugin.nova_adapter.scheduling import allocations
from placeable_plugin.nova_adapter.scheduling.no_host import NoHost
from placeable_plugin.nova_adapter.scheduling.request import (
    SchedulingRequest,
    Selections,
)

#: Writes an allocation with a key or none, and says whether Placement took it. It may
#: raise `allocations.Stale`.
Write = Callable[[AllocationKey | None], bool]


class Guide(Protocol):
    """The plugin's part in one run of Nova's scheduler, in the order of its use."""

    #: Whether the worker's kept host states serve, in place of Nova's own reading.
    uses_kept_states: bool

    def begin(self, query: str) -> HostView:
        """Read the cloud, given what Nova is about to ask Placement."""

    def candidates(self, query: str, *, is_fallback: bool) -> candidates.ByNode | None:
        """The candidates to consider, or None for Nova's own query.

        :param is_fallback: whether Nova is asking again, for pinned CPUs as VCPU
        """

    def holds_on(self, node: str) -> list[Hold]:
        """The holds that the request may use, and that so are not residents to it."""

    def room_on(self, node: str, found: list[Candidate]) -> list[Candidate]:
        """Those of a node's candidates that the next server may have, best first."""

    def admits(self, node: str) -> bool: ...

    def order(self, passed: Mapping[str, Candidate]) -> list[str]:
        """Rearrange the nodes that Nova has weighed, each with its first candidate."""

    def allocate(
        self, server: str, node: str, candidate: Candidate, write: Write
    ) -> bool:
        """Write an allocation, or return False to have Nova try its next host."""

    def key_for_alternate(
        self, node: str, candidate: Candidate
    ) -> AllocationKey | None: ...


class SteeringFailed(Exception):
    """Our part of scheduling failed, as opposed to Nova's. Its cause says how."""


_INTERRUPTIONS = SteeringFailed, allocations.InDoubt, errors.Error

#: After any of these, a run has removed the allocations that it made.
UNDONE = NoHost, *_INTERRUPTIONS


@contextlib.contextmanager
def ours() -> Iterator[None]:
    try:
        yield
    except Exception as exc:
        raise SteeringFailed() from exc


def is_dropped(host_state: Any) -> bool:
    return getattr(host_state, "placeable_dropped", False)


def run(request: SchedulingRequest, guide: Guide) -> Selections:
    """Allocate to every server of a request, or to none.

    :raises NoHost, SteeringFailed, allocations.InDoubt:
    """
    overrides = _Guided(request, guide)
    try:
        with overrides.all_or_none():
            selections = request.run(request.spec.obj_clone(), overrides)
            with ours():
                allocations.add_keys(selections, guide.key_for_alternate)
    except Exception:
        overrides.forget_group_members()
        raise
    return Selections(selections)


def run_as_stock(
    request: SchedulingRequest, key_for: Callable[[str], AllocationKey] | None
) -> Selections:
    """Change nothing of Nova's scheduling but the key on each allocation.

    :param key_for: gives the key for a node
    """
    overrides = _Keyed(request, key_for)
    with overrides.all_or_none():
        selections = request.run(request.spec, overrides if key_for else None)
    allocations.add_keys(selections, lambda node, _: key_for and key_for(node))
    return Selections(selections)


class _Keyed:
    """Nova's Placement client, host states and order of hosts, with a key added."""

    def __init__(
        self, request: SchedulingRequest, key_for: Callable[[str], AllocationKey] | None
    ) -> None:
        self.placement = self
        self._request, self._key_for = request, key_for
        #: By node: the host states that Nova is working on.
        self._states: dict[str, Any] = {}
        #: The new servers whose allocations were sent, and so may have landed.
        self._sent: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(report.report_client_singleton(), name)

    delete_allocation_for_instance = staticmethod(allocations.delete_allocation)

    def host_states(
        self, nodes: Container[str], stock: Callable[[], Iterable[Any]]
    ) -> Iterable[Any]:
        self._states = {state.uuid: state for state in stock()}
        return self._states.values()

    def sort(
        self, hosts: Iterable[Any], stock: Callable[[list[Any]], list[Any]]
    ) -> list[Any]:
        return stock(list(hosts))

    def claim_resources(
        self, context: Any, server: str, request: Any, *rest: Any, **more: Any
    ) -> bool:
        key = self._key_for and self._key_for(self._node_of(request))
        try:
            return self._write(key, context, server, request, *rest, **more)
        except allocations.Stale:
            return False

    @contextlib.contextmanager
    def all_or_none(self) -> Iterator[None]:
        try:
            yield
        except exception.NoValidHost as refused:  # Nova has removed its allocations.
            raise NoHost(refused.kwargs.get("reason", "")) from None
        except _INTERRUPTIONS:
            for server in self._sent:
                allocations.delete_allocation(self._request.context, server)
            raise

    def _node_of(self, request: dict[str, Any]) -> str:
        return next(uuid for uuid in request["allocations"] if uuid in self._states)

    def _write(
        self,
        key: AllocationKey | None,
        context: Any,
        server: str,
        *rest: Any,
        **more: Any,
    ) -> bool:
        if not self._request.is_move:
            self._sent.add(server)
        return allocations.claim_resources(key, context, server, *rest, **more)


class _Guided(_Keyed):
    def __init__(self, request: SchedulingRequest, guide: Guide) -> None:
        super().__init__(request, None)
        self._guide = guide
        self._view: HostView | None = None

    @ours()
    def get_allocation_candidates(self, context: Any, request: Any) -> Any:
        query, is_fallback = request.to_querystring(), self._view is not None
        self._view = self._view or self._guide.begin(query)
        found = self._guide.candidates(query, is_fallback=is_fallback)
        if found is None:
            return candidates.fetch(context, request)
        requests = [candidates.to_request(c) for some in found.values() for c in some]
        return requests, {node: {} for node in found}, private.CANDIDATES_VERSION

    def host_states(
        self, nodes: Container[str], stock: Callable[[], Iterable[Any]]
    ) -> list[Any]:
        assert self._view
        states = None if self._guide.uses_kept_states else list(stock())
        with ours():
            if states is None:
                states = _kept_states(self._view, nodes)
            for state in states:
                self._states[state.uuid] = state
                if root := self._view.providers.by_uuid.get(state.uuid):
                    residents.count_holds(state, root)
                for hold in self._guide.holds_on(state.uuid):
                    residents.discount(state, hold)
        return states

    def sort(
        self, hosts: Iterable[Any], stock: Callable[[list[Any]], list[Any]]
    ) -> list[Any]:
        hosts = list(hosts)
        with ours():
            for host in hosts:
                self._judge(host)
        weighed = {
            host.uuid: host for host in stock(hosts) if host.allocation_candidates
        }
        with ours():
            # Nova tries only a host's first candidate.
            first = {
                node: candidates.from_request(host.allocation_candidates[0])
                for node, host in weighed.items()
            }
            return [weighed[node] for node in self._guide.order(first)]

    def claim_resources(
        self, context: Any, server: str, request: Any, *rest: Any, **more: Any
    ) -> bool:
        def write(key: AllocationKey | None) -> bool:
            return self._write(key, context, server, request, *rest, **more)

        try:
            node, candidate = self._node_of(request), candidates.from_request(request)
            return self._guide.allocate(server, node, candidate, write)
        except (allocations.InDoubt, exception.NovaException):
            raise
        except Exception as exc:
            raise SteeringFailed() from exc

    def forget_group_members(self) -> None:
        """Remove the stubs that a failed run left in the worker's record of servers.

        They would keep the next run off those hosts.
        """
        if self._view and self._request.spec.instance_group:
            for state in self._states.values():
                record = self._view.reported_servers(state.host) or {}
                for server in self._sent:
                    record.pop(server, None)

    def _judge(self, host: Any) -> None:
        """Prune a host's candidates, and leave the filter its verdict."""
        requests = host.allocation_candidates
        offered = list(map(candidates.from_request, requests))
        kept = self._guide.room_on(host.uuid, offered)
        request_of = dict(zip(map(id, offered), requests, strict=True))
        host.allocation_candidates = [request_of[id(one)] for one in kept]
        host.placeable_dropped = not (kept and self._guide.admits(host.uuid))


def _kept_states(view: HostView, nodes: Container[str]) -> list[Any]:
    added: residents.Added = collections.defaultdict(dict)
    states = [view.copy_of(node, added) for node in view.states if node in nodes]
    for state in states:
        view.complete_state(state)
        view.detach(state)
        # Nova writes a group's new member here, which keeps the next create away.
        if (record := view.reported_servers(state.host)) is not None:
            state.instances = record
    return states
