"""Reads nodes' hardware for one request, from the ledger and from Nova's cells."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable

from placeable_plugin.core.model.hardware import NodeHardware
from placeable_plugin.core.model.resources import Size
from placeable_plugin.core.protocol import ledger_calls
from placeable_plugin.core.walk.hardware.machine import Want
from placeable_plugin.core.walk.hardware.occupancy import Occupancy
from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.hardware import records
from placeable_plugin.nova_adapter.hardware.machine import NovaMachine
from placeable_plugin.nova_adapter.hosts.view import HostView

#: Most requests judge a few nodes and some judge all, so each read takes so many times
#: more nodes than the last, up to the limit.
_GROWTH, _MOST_AT_ONCE = 3, 1000


class NovaReadings:
    """The `Readings` of a real cloud."""

    def __init__(self, view: HostView) -> None:
        self.generations: dict[str, int] = {}
        self._view = view
        self._read: dict[str, tuple[NodeHardware, records.NodeRecord]] = {}
        self._built: dict[str, Occupancy] = {}
        self._forgotten: set[str] = set()
        self._ahead = 1

    def of(self, node: str) -> Occupancy:
        if node not in self._built:
            known, record = self._get(node)
            self._built[node] = Occupancy.of(
                NovaMachine(record, known.provider_names), known
            )
            self.generations[node] = known.generation
        return self._built[node]

    def forget(self, node: str) -> None:
        self._forgotten.add(node)
        for known in (self._read, self._built, self.generations):
            known.pop(node, None)

    def lags(self, node: str) -> bool:
        """Whether a node's compute still counts hardware of a server that has gone."""
        return NovaMachine(self._get(node)[1], {}).lags

    def held_devices(self, node: str) -> dict[str, Size]:
        """By claim id: the devices that its holds keep on a node, and do not use."""
        known, record = self._get(node)
        machine = NovaMachine(record, known.provider_names)
        held: dict[str, collections.Counter[str]] = {}
        for hold in known.holds:
            want = Want(hold.needs, hold.amounts)
            if unused := machine.unused_devices(want, hold.server_id):
                held.setdefault(hold.claim_id, collections.Counter()).update(unused)
        return {claim: dict(size) for claim, size in held.items()}

    def _get(self, node: str) -> tuple[NodeHardware, records.NodeRecord]:
        if node not in self._read:
            self._fetch([node, *self._likely_next(node)])
        return self._read[node]

    def _likely_next(self, node: str) -> Iterable[str]:
        """Other nodes that have hardware holds, or lack them, as this one does."""
        roots = self._view.providers.by_uuid
        if node in self._forgotten or node not in roots:
            return ()
        alike = (
            other
            for other, found in self._view.nodes.items()
            if roots[other].has_hardware_holds == roots[node].has_hardware_holds
            and not (other == node or other in self._read or found.in_disabled_cell)
        )
        ahead, self._ahead = self._ahead, min(self._ahead * _GROWTH, _MOST_AT_ONCE)
        return itertools.islice(alike, ahead - 1)

    def _fetch(self, nodes: list[str]) -> None:
        view = self._view
        # The ledger comes first. A build that is claimed between the two reads is
        # then in both, and not in neither.
        known = ledger.call(view.context, ledger_calls.ReadHardware(nodes))
        in_cells = {view.nodes[node].cell for node in nodes if node in view.nodes}
        found = records.read(
            view.context, [view.host_manager.cells[cell] for cell in in_cells], nodes
        )
        read = {
            node: (
                known.get(node, NodeHardware(0)),
                found.get(node, records.NodeRecord()),
            )
            for node in nodes
        }
        never = self._never_coming(read)
        for node, (hardware, record) in read.items():
            coming = [a for a in hardware.arrivals if (a.server_id, node) not in never]
            self._read[node] = dataclasses.replace(hardware, arrivals=coming), record

    def _never_coming(
        self, read: dict[str, tuple[NodeHardware, records.NodeRecord]]
    ) -> set[tuple[str, str]]:
        """The (server, node) of allocations that a failure or evacuation left."""
        absent = {
            (arrival.server_id, node)
            for node, (hardware, record) in read.items()
            for arrival in hardware.arrivals
            if arrival.server_id not in record.servers
        }
        ids = {server for server, _ in absent}
        found = cells.servers(self._view.context, ids)[0] if ids else {}
        return {
            (id_, node)
            for id_, node in absent
            if (server := found.get(id_))
            and server.is_at_rest
            and (server.deleted or server.node != node)
        }
