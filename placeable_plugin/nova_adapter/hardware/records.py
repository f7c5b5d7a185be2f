"""Reads what Nova's cells record of some nodes' hardware and of who has it.

The JSON columns are read as they are stored. Making Nova's objects of them would take
a hundred times as long.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from nova.compute import task_states, vm_states
from nova.objects import fields

from placeable_plugin.nova_adapter import cells, private

_nodes, _instances = private.compute_nodes, private.instances
_extra, _migrations, _pci = (
    private.instance_extra,
    private.migrations,
    private.pci_devices,
)

#: As in ``migration_get_in_progress_by_host_and_node``.
_OVER = ("confirmed", "reverted", "error", "failed", "completed", "cancelled", "done")

#: A Nova object's fields.
Fields = dict[str, Any]


class Device(NamedTuple):
    address: str
    parent_addr: str | None
    vendor_id: str
    product_id: str
    dev_type: str
    numa_node: int | None
    extra_info: str | None
    #: The server that has it, if any.
    instance_uuid: str | None
    request_id: str | None


class Move(NamedTuple):
    """A move that a compute has claimed, to or from the node."""

    from_here: bool
    to_here: bool
    old_cells: list[Fields]
    new_cells: list[Fields]
    new_devices: list[str]


class Server(NamedTuple):
    #: Those that it has on this node, unless a move says otherwise.
    cells: list[Fields]
    move: Move | None
    is_building: bool
    is_preparing_a_move: bool
    #: Its PCI requests, as stored.
    requests: str | None


@dataclass
class NodeRecord:
    cells: list[Fields] = field(default_factory=list)
    pools: list[Fields] = field(default_factory=list)
    cpu_ratio: float = 1.0
    ram_ratio: float = 1.0
    devices: list[Device] = field(default_factory=list)
    servers: dict[str, Server] = field(default_factory=dict)


_LIVE_NODE = _nodes.c.deleted == 0

_NODES = sa.select(
    _nodes.c.uuid,
    _nodes.c.numa_topology,
    _nodes.c.pci_stats,
    _nodes.c.cpu_allocation_ratio,
    _nodes.c.ram_allocation_ratio,
).where(_LIVE_NODE)

_IS_THERE = sa.and_(
    _pci.c.deleted == 0, _pci.c.status != fields.PciDeviceStatus.REMOVED
)

_DEVICES = (
    sa.select(_nodes.c.uuid, *(_pci.c[name] for name in Device._fields))
    .join_from(_nodes, _pci, _pci.c.compute_node_id == _nodes.c.id)
    .where(_LIVE_NODE, _IS_THERE)
    .order_by(_pci.c.address)
)

_COUNTED = sa.and_(
    _instances.c.deleted == 0, _instances.c.vm_state != vm_states.DELETED
)
_ITS_EXTRA = _extra.c.instance_uuid == _instances.c.uuid


def _is_node(host: sa.Column[str], name: sa.Column[str]) -> sa.ColumnElement[bool]:
    return sa.and_(_nodes.c.host == host, _nodes.c.hypervisor_hostname == name)


_SERVERS = (
    sa.select(
        _nodes.c.uuid,
        _instances.c.uuid,
        _instances.c.vm_state,
        _instances.c.task_state,
        _extra.c.numa_topology,
        _extra.c.pci_requests,
    )
    .join_from(_nodes, _instances, _is_node(_instances.c.host, _instances.c.node))
    .join(_extra, _ITS_EXTRA)
    .where(_LIVE_NODE, _COUNTED)
)

_FROM = _is_node(_migrations.c.source_compute, _migrations.c.source_node)
_TO = _is_node(_migrations.c.dest_compute, _migrations.c.dest_node)

_MOVES = (
    sa.select(
        _nodes.c.uuid,
        _instances.c.uuid,
        _migrations.c.id,
        _FROM.label("from_here"),
        sa.and_(_TO, _migrations.c.status != "reverted").label("to_here"),
        _extra.c.migration_context,
    )
    .join_from(
        _migrations, _instances, _instances.c.uuid == _migrations.c.instance_uuid
    )
    .join(_extra, _ITS_EXTRA)
    .join(_nodes, _FROM | _TO)
    .where(
        _LIVE_NODE,
        _COUNTED,
        _migrations.c.deleted == 0,
        _extra.c.migration_context.is_not(None),
        # Until a revert is over, the server's own record names the wrong node.
        _migrations.c.status.not_in(_OVER)
        | sa.and_(
            _migrations.c.status == "reverted",
            _instances.c.task_state == task_states.RESIZE_REVERTING,
        ),
    )
)

_COUNTS: Any = (
    sa.select(
        _nodes.c.uuid,
        _pci.c.vendor_id,
        _pci.c.product_id,
        sa.func.count(),
        sa.func.count(_pci.c.instance_uuid),
    )
    .join_from(_nodes, _pci, _pci.c.compute_node_id == _nodes.c.id)
    .where(_LIVE_NODE, _IS_THERE)
    .group_by(_nodes.c.uuid, _pci.c.vendor_id, _pci.c.product_id)
)


def read(
    context: Any, in_cells: Iterable[Any], nodes: Collection[str]
) -> dict[str, NodeRecord]:
    """Each cell is read at one instant."""

    def read_cell(cell_context: Any) -> list[tuple[str, NodeRecord]]:
        with private.cell_session(cell_context) as session:
            rows = [
                session.execute(query.where(_nodes.c.uuid.in_(nodes))).all()
                for query in (_NODES, _DEVICES, _SERVERS, _MOVES)
            ]
        return list(assemble(*rows).items())

    return dict(cells.gather(context, in_cells, read_cell).whole().rows())


def count_devices(context: Any, in_cells: Iterable[Any]) -> cells.Gathered:
    """For each node, vendor and product: how many devices there are, and are in use."""
    return cells.select(context, in_cells, _COUNTS)


def assemble(
    nodes: list[Any], devices: list[Any], servers: list[Any], moves: list[Any]
) -> dict[str, NodeRecord]:
    """Put together the rows of the four queries above."""
    found = {
        node: NodeRecord(
            _cells(_load(topology)),
            list(_pools(_load(pools))),
            cpu_ratio or 1.0,
            ram_ratio or 1.0,
        )
        for node, topology, pools, cpu_ratio, ram_ratio in nodes
    }
    for node, *device in devices:
        found[node].devices.append(Device(*device))
    for node, server, vm_state, task_state, topology, requests in servers:
        found[node].servers[server] = Server(
            _cells(_load(topology)),
            None,
            vm_state in (vm_states.BUILDING, vm_states.SHELVED_OFFLOADED),
            task_state == task_states.RESIZE_PREP,
            requests,
        )
    for node, server, migration, from_here, to_here, stored in moves:
        claim = _load(stored)
        if claim["migration_id"] == migration:  # Otherwise an earlier move left it.
            new_devices = fields_of(claim.get("new_pci_devices")).get("objects", ())
            move = Move(
                bool(from_here),
                bool(to_here),
                _cells(fields_of(claim.get("old_numa_topology"))),
                _cells(fields_of(claim.get("new_numa_topology"))),
                [fields_of(device)["address"] for device in new_devices],
            )
            there = found[node].servers.get(
                server, Server([], None, False, False, None)
            )
            found[node].servers[server] = there._replace(move=move)
    return found


def fields_of(primitive: Any) -> Fields:
    return primitive["nova_object.data"] if primitive else {}


def _load(stored: str | None) -> Fields:
    return fields_of(msgspec.json.decode(stored)) if stored else {}


def _cells(topology: Fields) -> list[Fields]:
    return list(map(fields_of, topology.get("cells", ())))


def _pools(pools: Fields) -> Iterator[Fields]:
    """As ``PciDevicePool.to_dict`` gives them."""
    for pool in map(fields_of, pools.get("objects", ())):
        tags = pool.pop("tags", {})
        yield pool | tags
