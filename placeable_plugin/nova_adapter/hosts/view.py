"""Nova's hosts as one request sees them."""

import collections
import copy
import datetime
from collections.abc import Callable, Collection
from typing import Any

from nova import context as nova_context
from nova import objects

from placeable_plugin.core import errors
from placeable_plugin.core.model.affinity import Neighbours
from placeable_plugin.core.model.providers import Providers
from placeable_plugin.nova_adapter import cells, private
from placeable_plugin.nova_adapter.hosts import residents
from placeable_plugin.nova_adapter.hosts.host_cache import CellReading
from placeable_plugin.nova_adapter.hosts.nodes import Node, ServiceRecord


class HostView:
    """Each part is read on first use, so a request pays only for what it looks at."""

    def __init__(
        self, reading: CellReading, providers: Providers, give_way: Callable[[], None]
    ) -> None:
        """:param give_way: called wherever a walk could pause"""
        cache = reading.cache
        self.host_manager, self.context = cache.host_manager, reading.context
        self.providers, self.give_way = providers, give_way
        self.aggregates = cache.aggregates()
        self.weights = cache.weights if reading.only is None else {False: {}, True: {}}
        self._reading, self._only = reading, reading.only
        self._residents: dict[str, list[str]] | None = None
        # Not cached properties, whose locks all requests share before Python 3.12.
        self._nodes: dict[str, Node] | None = None
        self._states: dict[str, Any] | None = None

    @property
    def nodes(self) -> dict[str, Node]:
        """Every compute node that has a provider, in or out of service."""
        if self._nodes is None:
            self._nodes = self._with_providers(self._reading.nodes()[0])
        return self._nodes

    @property
    def cells(self) -> list[Any]:
        """Those that answered."""
        return self._reading.nodes()[1]

    @property
    def complete(self) -> bool:
        return self._reading.needed <= {cell.uuid for cell in self.cells}

    @property
    def read_at(self) -> datetime.datetime:
        """When the nodes were read."""
        self._reading.nodes()
        return self._reading.at

    @property
    def states(self) -> dict[str, Any]:
        """Shared host states for the nodes. See `copy_of`."""
        if self._states is None:
            self._states = self._with_providers(self._reading.states())
        return self._states

    @property
    def schedulable(self) -> list[str]:
        """The nodes that have a host state."""
        return list(self.states)

    def require_complete(self) -> None:
        """Raise a 503 unless every cell that it needs has answered."""
        if not self.complete:
            raise errors.unavailable("A cell")

    def aggregates_stamp(self) -> int:
        """Differs whenever an aggregate's hosts or metadata do."""
        return hash(
            frozenset(
                (one.id, frozenset(one.hosts), frozenset(one.metadata.items()))
                for one in list(self.host_manager.aggs_by_id.values())
            )
        )

    def copy_of(self, uuid: str, added: residents.Added) -> Any:
        """A host state for one request. Its PCI stats are shared until `detach`."""
        shared, node = self.states[uuid], self.nodes[uuid]
        state = object.__new__(type(shared))
        vars(state).update(vars(shared))
        state.limits = {}
        state.aggregates = list(self.aggregates.get(node.host, ()))
        state.instances = residents.Instances(node, self, added)
        return state

    def complete_state(self, state: Any) -> None:
        """Add what only filters look at."""
        if "service" not in vars(state):
            state.service = ServiceRecord(self.nodes[state.uuid].service, self.read_at)

    @staticmethod
    def detach(state: Any) -> None:
        state.pci_stats = copy.deepcopy(state.pci_stats)

    def stored_servers(self, host: str) -> list[str]:
        """Those that a cell's database has on a host."""
        if self._residents is None:
            hosts = (
                None if self._only is None else {n.host for n in self.nodes.values()}
            )
            found = cells.residents(self.context, self.cells, hosts).whole()
            loaded = collections.defaultdict(list)
            for on_host, uuid in found.rows():
                loaded[on_host].append(uuid)
            self._residents = dict(loaded)
        return self._residents.get(host, [])

    def reported_servers(self, host: str) -> dict[str, Any] | None:
        """Those that this worker knows on a host, its own builds in flight included."""
        return private.reported_servers(self.host_manager, host)

    def stored_server(self, cell: str, uuid: str) -> Any:
        """One whose fields load on use, as in Nova's own host states."""
        mapping = self.host_manager.cells[cell]
        with nova_context.target_cell(self.context, mapping) as cell_context:
            return objects.Instance(cell_context, uuid=uuid)

    def tagged(
        self, projects: Collection[str], but: Collection[str] = ()
    ) -> Neighbours:
        """The tags of these projects' servers, on each node."""
        if not projects:
            return Neighbours()
        found = cells.tagged(self.context, self.cells, projects, but).whole()
        return Neighbours(map(tuple, found.rows()))

    def _with_providers(self, by_node: dict[str, Any]) -> dict[str, Any]:
        known = self.providers.by_uuid
        return {node: value for node, value in by_node.items() if node in known}
