"""The cloud as one request sees it."""

import collections
import copy
import dataclasses
import functools
import time
from collections.abc import Callable, Collection, Iterable
from concurrent import futures
from typing import Any, Literal

from nova import context as nova_context
from nova.scheduler import host_manager as nova_hosts

from placeable_plugin.compute import cells, ledger
from placeable_plugin.compute.cells import Gathered
from placeable_plugin.core import errors
from placeable_plugin.core import ledger_calls as calls
from placeable_plugin.core.room import Provider, Providers
from placeable_plugin.scheduler import residents
from placeable_plugin.scheduler.nodes import Node, Nodes
from placeable_plugin.scheduler.stages import known_name

#: The age in seconds at which old providers no longer serve even to pick alternates.
_RECENT = 60


class Cloud:
    """One worker's view. Each read checks all that it keeps against the databases."""

    def __init__(
        self, host_manager: Any, give_way: Callable[[], None] = lambda: None
    ) -> None:
        """:param give_way: called wherever a walk could pause"""
        self.host_manager = host_manager
        self.give_way = give_way
        self.has_only_known_rules = all(
            map(known_name, [*host_manager.enabled_filters, *host_manager.weighers])
        )
        self.nodes = Nodes(host_manager)
        self._providers = Providers([])
        self._read_at = float("-inf")
        self._aggregates: tuple[list[Any], dict[str, tuple[Any, ...]]] = [], {}
        #: By whether holds count: each node's weights, with what they came from.
        self.weights: dict[bool, dict[str, Any]] = {False: {}, True: {}}

    def snapshot(
        self,
        context: Any,
        projects: Iterable[str] = (),
        only: Collection[str] | None = None,
        *,
        ahead: Literal["states", "nodes", None] = "states",
    ) -> "Snapshot":
        """
        :param projects: those whose claims to read
        :param only: read these nodes alone, whatever the size of the cloud
        :param ahead: what to read from Nova's cells while the ledger answers
        """
        compute = _Compute(self, context.elevated(), only)
        reading = None
        if ahead:
            thread = futures.ThreadPoolExecutor(1)
            reading = thread.submit(getattr(compute, ahead))
            thread.shutdown(wait=False)
        kept = (
            {}
            if only is not None
            else {p.stamp: p for p in self._providers.by_uuid.values()}
        )
        read = ledger.call(
            context,
            calls.ReadSnapshot(
                list(kept), None if only is None else list(only), sorted(set(projects))
            ),
        )
        if reading:
            reading.result()
        self.give_way()
        for stamp in read.gone:
            del kept[stamp]
        providers = Providers([*kept.values(), *map(_compact, read.changed)])
        if only is None:
            self._providers, self._read_at = providers, time.monotonic()
            for weights in self.weights.values() if read.gone else ():
                for gone in weights.keys() - providers.by_uuid.keys():
                    weights.pop(gone, None)
        return Snapshot(self, context, providers, read.claims, only, compute)

    def aggregates(self) -> dict[str, tuple[Any, ...]]:
        """By host. It is the same object until Nova replaces an aggregate."""
        current = list(self.host_manager.aggs_by_id.values())
        known, by_host = self._aggregates
        if list(map(id, current)) != list(map(id, known)):
            by_host = {}
            for aggregate in current:
                for host in aggregate.hosts:
                    by_host[host] = (*by_host.get(host, ()), aggregate)
            self._aggregates = current, by_host
        return by_host

    def recent_providers(self, context: Any, including: Iterable[str]) -> Providers:
        """Providers that may be out of date, to decide only which nodes to look at."""
        known = self._providers.by_uuid
        if time.monotonic() - self._read_at > _RECENT or not known.keys() >= set(
            including
        ):
            return self.snapshot(context, ahead=None).providers
        return self._providers


class _Compute:
    """What one request has read of Nova's cells."""

    def __init__(
        self, cloud: Cloud, context: Any, only: Collection[str] | None
    ) -> None:
        self._cloud, self._context, self._only = cloud, context, only
        self._nodes: tuple[dict[str, Node], list[Any]] | None = None
        self._states: dict[str, Any] | None = None

    def nodes(self) -> tuple[dict[str, Node], list[Any]]:
        if self._nodes is None:
            self._nodes = self._cloud.nodes.read(self._context, self._only)
        return self._nodes

    def states(self) -> dict[str, Any]:
        if self._states is None:
            enabled = {cell.uuid for cell in self._cloud.host_manager.enabled_cells}
            nodes = [node for node in self.nodes()[0].values() if node.cell in enabled]
            self._states = self._cloud.nodes.states(self._context, nodes)
        return self._states


class Snapshot:
    """Each part is read on first use, so a request pays only for what it looks at."""

    def __init__(
        self,
        cloud: Cloud,
        context: Any,
        providers: Providers,
        claims: list[Any],
        only: Collection[str] | None,
        compute: _Compute,
    ) -> None:
        self.host_manager = cloud.host_manager
        self.give_way = cloud.give_way
        self.context = context.elevated()
        self.providers = providers
        self.claims = claims
        self.aggregates = cloud.aggregates()
        self.weights = cloud.weights if only is None else {False: {}, True: {}}
        self._compute = compute
        self._only = only
        self._residents: dict[str, tuple[Any, list[str]]] | None = None
        # Not cached properties, whose locks all requests share before Python 3.12.
        self._nodes: dict[str, Node] | None = None
        self._states: dict[str, Any] | None = None

    @property
    def nodes(self) -> dict[str, Node]:
        """Every compute node that has a provider, in or out of service."""
        if self._nodes is None:
            self._nodes = self._with_providers(self._compute.nodes()[0])
        return self._nodes

    @property
    def cells(self) -> list[Any]:
        """Those that answered."""
        return self._compute.nodes()[1]

    @property
    def complete(self) -> bool:
        return len(self.cells) == len(self.host_manager.cells)

    @property
    def states(self) -> dict[str, Any]:
        """Shared host states for the nodes in enabled cells. See `copy_of`."""
        if self._states is None:
            self._states = self._with_providers(self._compute.states())
        return self._states

    def require_complete(self) -> None:
        """Call before saying that something does not fit."""
        silent = {c.uuid for c in self.host_manager.enabled_cells} - {
            c.uuid for c in self.cells
        }
        if silent:
            raise errors.unavailable("A cell")

    def copy_of(
        self, uuid: str, added: collections.defaultdict[str, dict[str, Any]]
    ) -> Any:
        """A host state for one request. Its PCI stats are shared until `detach`."""
        shared, host = self.states[uuid], self.nodes[uuid].host
        state = object.__new__(type(shared))
        vars(state).update(vars(shared))
        state.limits = {}
        state.aggregates = list(self.aggregates.get(host, ()))
        state.instances = residents.Instances(host, self.residents, added)
        return state

    def complete_state(self, state: Any) -> None:
        """Add what only filters look at."""
        if "service" not in vars(state):
            state.service = nova_hosts.ReadOnlyDict(self.nodes[state.uuid].service)

    @staticmethod
    def detach(state: Any) -> None:
        state.pci_stats = copy.deepcopy(state.pci_stats)

    def residents(self, host: str) -> tuple[Any, list[str]]:
        if self._residents is None:
            hosts = (
                None if self._only is None else {n.host for n in self.nodes.values()}
            )
            found = self.gathered(cells.residents(self.context, self.cells, hosts))
            loaded: dict[str, tuple[Any, list[str]]] = {}
            for cell in self.cells:
                with nova_context.target_cell(self.context, cell) as cell_context:
                    for on_host, uuid in found.results[cell.uuid]:
                        loaded.setdefault(on_host, (cell_context, []))[1].append(uuid)
            self._residents = loaded
        return self._residents.get(host) or (self.context, [])

    def tagged(self, projects: Collection[str], but: Collection[str] = ()) -> list[Any]:
        if not projects:
            return []
        found = self.gathered(cells.tagged(self.context, self.cells, projects, but))
        return [tuple(row) for row in found.rows()]

    @staticmethod
    def gathered(found: Gathered) -> Gathered:
        if not found.complete:
            raise errors.unavailable("A cell")
        return found

    def _with_providers(self, by_node: dict[str, Any]) -> dict[str, Any]:
        known = self.providers.by_uuid
        return {node: value for node, value in by_node.items() if node in known}


def _compact(provider: Provider) -> Provider:
    # Real nodes have a hundred traits each, and nearly all the same ones.
    return dataclasses.replace(provider, traits=_shared(provider.traits))


@functools.lru_cache(maxsize=256)
def _shared(traits: frozenset[str]) -> frozenset[str]:
    return traits
