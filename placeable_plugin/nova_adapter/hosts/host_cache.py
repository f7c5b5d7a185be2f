"""Nova's host states, kept between requests and checked against the cells on each.

This stands in for ``HostManager.get_host_states_by_uuids``, which builds every state
anew. Each state is still built by Nova's own ``HostState.update``.
"""

import datetime
import functools
import re
import time
from collections.abc import Collection, Iterable, Set
from typing import Any, NamedTuple

from nova import objects
from oslo_utils import timeutils

from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.hosts.device_pools import DevicePools
from placeable_plugin.nova_adapter.hosts.nodes import HOST, Node
from placeable_plugin.nova_adapter.hosts.rules import known_name

#: A node's time of change has whole seconds, so a second change can leave it as it
#: was. A state is trusted once it was built this many seconds after that time was
#: first seen,
_SETTLING = 2.0
#: or when that time is further back than any two working clocks are apart.
_LONG_AGO = datetime.timedelta(seconds=60)


class _Built(NamedTuple):
    state: Any
    changed: str
    first_seen: float
    settled: bool


class HostCache:
    """What one scheduler worker keeps of Nova's hosts."""

    def __init__(self, host_manager: Any) -> None:
        self.host_manager = host_manager
        rules = [*host_manager.enabled_filters, *host_manager.weighers]
        self.has_only_known_rules = all(map(known_name, rules))
        #: By whether holds count: each node's weights, with what they came from.
        self.weights: dict[bool, dict[str, Any]] = {False: {}, True: {}}
        self._built: dict[str, _Built] = {}
        self._aggregates: tuple[list[Any], dict[str, tuple[Any, ...]]] = [], {}

    def keep_weights_of(self, nodes: Set[str]) -> None:
        for weights in self.weights.values():
            for gone in weights.keys() - nodes:
                weights.pop(gone, None)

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

    def read(
        self, context: Any, wanted: list[Any], uuids: Collection[str] | None
    ) -> tuple[dict[str, Node], list[Any]]:
        """The nodes in the order of their names, and the cells that answered."""
        known = self.host_manager.cells
        found = cells.nodes(context, wanted, uuids)
        nodes = [
            Node(row[0], row[HOST], row[1], cell, known[cell].disabled, row[2], row)
            for cell, rows in found.results.items()
            for row in rows
        ]
        nodes.sort(key=lambda node: _natural(node.host, node.name))
        by_uuid = {node.uuid: node for node in nodes}
        for gone in self._built.keys() - by_uuid.keys() if uuids is None else ():
            built = self._built.get(gone)
            if built and built.state.cell_uuid in found.results:
                self._built.pop(gone, None)
        return by_uuid, [known[cell] for cell in found.results]

    def states(self, context: Any, nodes: Iterable[Node]) -> dict[str, Any]:
        """Shared host states, in order, with only the compute node's part set."""
        states: dict[str, Any] = {}
        stale = {}
        for node in nodes:
            built = self._built.get(node.uuid)
            if built and built.settled and built.changed == node.changed:
                states[node.uuid] = built.state
            else:
                states[node.uuid], stale[node.uuid] = None, node
        if not stale:
            return states

        now = time.monotonic()
        long_ago = str(timeutils.utcnow() - _LONG_AGO)
        found = cells.gather(
            context,
            [
                self.host_manager.cells[cell]
                for cell in {n.cell for n in stale.values()}
            ],
            lambda cell: objects.ComputeNodeList.get_all_by_uuids(cell, list(stale)),
        ).whole()
        for compute in found.rows():
            node = stale[compute.uuid]
            state = self.host_manager.host_state_cls(node.host, node.name, node.cell)
            state.update(compute)
            if state.uuid is None:  # It has not yet reported its resources.
                continue
            state.pci_stats = DevicePools.like(state.pci_stats)
            before = self._built.get(node.uuid)
            seen = (
                before.first_seen if before and before.changed == node.changed else now
            )
            settled = now - seen >= _SETTLING or node.changed < long_ago
            self._built[node.uuid] = _Built(state, node.changed, seen, settled)
            states[node.uuid] = state
        return {uuid: state for uuid, state in states.items() if state}


class CellReading:
    """What one request has read of Nova's cells. Each part is read once."""

    def __init__(
        self,
        cache: HostCache,
        context: Any,
        only: Collection[str] | None,
        cells: Iterable[str | None],
        *,
        every_cell: bool,
    ) -> None:
        """
        :param only: read these nodes alone
        :param cells: the `Shape.cell` of each shape that will be placed
        :param every_cell: also read the disabled cells, if they answer
        """
        self.cache, self.context, self.only = cache, context.elevated(), only
        known, named = cache.host_manager.cells, set(cells)
        #: The cells without which it is not complete.
        self.needed = {
            uuid
            for uuid, cell in known.items()
            if uuid in named or (None in named and not cell.disabled)
        }
        self._wanted = [
            c for c in known.values() if every_cell or c.uuid in self.needed
        ]
        self._nodes: tuple[dict[str, Node], list[Any]] | None = None
        self._states: dict[str, Any] | None = None
        #: When the nodes were read.
        self.at = timeutils.utcnow()

    def nodes(self) -> tuple[dict[str, Node], list[Any]]:
        if self._nodes is None:
            self._nodes = self.cache.read(self.context, self._wanted, self.only)
            self.at = timeutils.utcnow()
        return self._nodes

    def states(self) -> dict[str, Any]:
        if self._states is None:
            self._states = self.cache.states(self.context, self.nodes()[0].values())
        return self._states


@functools.lru_cache(maxsize=2**16)
def _natural(*names: str) -> str:
    """A key that puts node-2 before node-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), "\0".join(names))
