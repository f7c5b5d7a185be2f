"""The cloud as one request sees it."""

import collections
import copy
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from nova import context as nova_context
from nova.scheduler import host_manager as nova_hosts

from placeable_plugin.compute import cells
from placeable_plugin.core import errors
from placeable_plugin.core.claim import Claim
from placeable_plugin.core.providers import Providers
from placeable_plugin.scheduler import residents
from placeable_plugin.scheduler.nodes import Node, Reading

if TYPE_CHECKING:
    from placeable_plugin.scheduler.cloud import Cloud


class Snapshot:
    """Each part is read on first use, so a request pays only for what it looks at."""

    def __init__(
        self,
        cloud: "Cloud",
        context: Any,
        providers: Providers,
        claims: list[Claim],
        only: Collection[str] | None,
        reading: Reading,
    ) -> None:
        self.host_manager = cloud.host_manager
        self.give_way = cloud.give_way
        self.context = context.elevated()
        self.providers = providers
        self.claims = claims
        self.aggregates = cloud.aggregates()
        self.weights = cloud.weights if only is None else {False: {}, True: {}}
        self._reading = reading
        self._only = only
        self._residents: dict[str, tuple[Any, list[str]]] | None = None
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
        return len(self.cells) == len(self.host_manager.cells)

    @property
    def states(self) -> dict[str, Any]:
        """Shared host states for the nodes in enabled cells. See `copy_of`."""
        if self._states is None:
            self._states = self._with_providers(self._reading.states())
        return self._states

    def require_complete(self) -> None:
        """Raise a 503 unless every enabled cell has answered."""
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
            found = cells.residents(self.context, self.cells, hosts).whole()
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
        found = cells.tagged(self.context, self.cells, projects, but).whole()
        return [tuple(row) for row in found.rows()]

    def _with_providers(self, by_node: dict[str, Any]) -> dict[str, Any]:
        known = self.providers.by_uuid
        return {node: value for node, value in by_node.items() if node in known}
