"""Compute nodes and their services, with Nova's host states kept between requests."""

import datetime
import functools
import re
import time
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from nova import objects
from nova.scheduler import host_manager as nova_hosts
from oslo_utils import timeutils

from placeable_plugin.nova_adapter import cells

#: A node's time of change has whole seconds, so a second change can leave it as it
#: was. A state is trusted once it was built this many seconds after that time was
#: first seen,
_SETTLING = 2.0
#: or when that time is further back than any two working clocks are apart.
_LONG_AGO = datetime.timedelta(seconds=60)

_SERVICE = 3
_HOST, _DISABLED, _FORCED_DOWN, _HEARD = (
    _SERVICE + cells.SERVICE_COLUMNS.index(name)
    for name in ("host", "disabled", "forced_down", "last_seen_up")
)


class Node(NamedTuple):
    uuid: str
    host: str
    name: str
    cell: str
    in_disabled_cell: bool
    changed: str
    row: list[Any]

    @property
    def service(self) -> dict[str, Any]:
        """As a host state has it."""
        service = dict(zip(cells.SERVICE_COLUMNS, self.row[_SERVICE:], strict=True))
        for name in cells.SERVICE_FLAGS:
            service[name] = bool(service[name])
        for name in cells.SERVICE_TIMES:
            if service[name]:
                service[name] = datetime.datetime.fromisoformat(service[name] + "Z")
        return service

    def is_enabled_and_heard(self, since: str, until: str) -> bool:
        """Far cheaper than `service`. The times are as the database writes them."""
        row = self.row
        return not (row[_DISABLED] or row[_FORCED_DOWN]) and (
            since < (row[_HEARD] or "") < until
        )


class _Built(NamedTuple):
    state: Any
    changed: str
    first_seen: float
    settled: bool


class Nodes:
    def __init__(self, host_manager: Any) -> None:
        self._host_manager = host_manager
        self._built: dict[str, _Built] = {}

    def read(
        self, context: Any, wanted: list[Any], uuids: Collection[str] | None
    ) -> tuple[dict[str, Node], list[Any]]:
        """The nodes in the order of their names, and the cells that answered."""
        known = self._host_manager.cells
        found = cells.nodes(context, wanted, uuids)
        nodes = [
            Node(row[0], row[_HOST], row[1], cell, known[cell].disabled, row[2], row)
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
                self._host_manager.cells[cell]
                for cell in {n.cell for n in stale.values()}
            ],
            lambda cell: objects.ComputeNodeList.get_all_by_uuids(cell, list(stale)),
        ).whole()
        for compute in found.rows():
            node = stale[compute.uuid]
            state = self._host_manager.host_state_cls(node.host, node.name, node.cell)
            state.update(compute)
            if state.uuid is None:  # It has not yet reported its resources.
                continue
            before = self._built.get(node.uuid)
            seen = (
                before.first_seen if before and before.changed == node.changed else now
            )
            settled = now - seen >= _SETTLING or node.changed < long_ago
            self._built[node.uuid] = _Built(state, node.changed, seen, settled)
            states[node.uuid] = state
        return {uuid: state for uuid, state in states.items() if state}


class Reading:
    """What one request has read of Nova's cells. Each part is read once."""

    def __init__(
        self, kept: Nodes, context: Any, wanted: list[Any], only: Collection[str] | None
    ) -> None:
        """:param wanted: the cells to read"""
        self._kept, self._context = kept, context
        self._wanted, self._only = wanted, only
        self._nodes: tuple[dict[str, Node], list[Any]] | None = None
        self._states: dict[str, Any] | None = None
        #: When the nodes were read.
        self.at = timeutils.utcnow()

    def nodes(self) -> tuple[dict[str, Node], list[Any]]:
        if self._nodes is None:
            self._nodes = self._kept.read(self._context, self._wanted, self._only)
            self.at = timeutils.utcnow()
        return self._nodes

    def states(self) -> dict[str, Any]:
        if self._states is None:
            self._states = self._kept.states(self._context, self.nodes()[0].values())
        return self._states


class Service(nova_hosts.ReadOnlyDict):
    """A service's record, whose heartbeat stays as old as it was when it was read.

    Nova compares a heartbeat with the clock, so during a long walk every node would
    come to look down.
    """

    def __init__(self, record: dict[str, Any], read_at: datetime.datetime) -> None:
        super().__init__(record)
        self._read_at = read_at

    def __getitem__(self, key: str) -> Any:
        value = self.data[key]
        if value and key in ("last_seen_up", "created_at"):
            return value + (timeutils.utcnow() - self._read_at)
        return value


@functools.lru_cache(maxsize=2**16)
def _natural(*names: str) -> str:
    """A key that puts node-2 before node-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), "\0".join(names))
