"""Reads of Nova's cells that take one query each, however many rows they cover."""

import datetime
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from nova import context as nova_context
from nova import objects
from nova.compute import task_states, vm_states
from oslo_db import exception as db_exc
from oslo_utils import timeutils

from placeable_plugin.core import errors
from placeable_plugin.nova_adapter import disabled_cells, private

_nodes, _services = private.compute_nodes, private.services
_instances, _tags = private.instances, private.tags

_COMPUTE_SERVICE = sa.and_(
    _services.c.binary == "nova-compute", _services.c.deleted == 0
)


SERVICE_COLUMNS = _services.columns.keys()
#: Those of them that JSON has no type for.
SERVICE_FLAGS, SERVICE_TIMES = (
    [column.name for column in _services.columns if isinstance(column.type, kind)]
    for kind in (sa.Boolean, sa.DateTime)
)

# It is one column because the driver's cost for each value is most of the time.
_NODES = (
    sa.select(
        sa.func.json_array(
            _nodes.c.uuid,
            _nodes.c.hypervisor_hostname,
            sa.func.coalesce(_nodes.c.updated_at, _nodes.c.created_at),
            *_services.columns,
        )
    )
    .join_from(_nodes, _services, _services.c.host == _nodes.c.host)
    .where(_nodes.c.deleted == 0, _COMPUTE_SERVICE)
)


class Gathered(NamedTuple):
    #: By the uuid of each cell that answered.
    results: dict[str, Any]
    complete: bool

    def rows(self) -> list[Any]:
        return [row for rows in self.results.values() for row in rows]

    def whole(self) -> "Gathered":
        """For a reader whose answer would be wrong without some cell's rows."""
        if not self.complete:
            raise errors.unavailable("A cell")
        return self


class StoredServer(NamedTuple):
    id: str
    project_id: str
    host: str | None
    #: Its node's uuid.
    node: str | None
    task_state: str | None
    deleted: int
    vm_state: str | None
    cpus: int
    memory: int

    @property
    def is_leaving(self) -> bool:
        """Whether it is deleted or being deleted. A soft-deleted one may come back."""
        return bool(
            self.deleted
            or self.vm_state == vm_states.DELETED
            or self.task_state == task_states.DELETING
        )

    @property
    def may_revert(self) -> bool:
        return self.vm_state == vm_states.RESIZED

    @property
    def is_at_rest(self) -> bool:
        """Whether it has no build or other task under way."""
        return bool(self.deleted) or not (
            self.task_state or self.vm_state == vm_states.BUILDING
        )


def is_outage(exc: BaseException) -> bool:
    """Whether one of Nova's databases did not answer, or could not be connected to."""
    connecting = isinstance(exc, sa.exc.OperationalError) and not exc.statement
    lost = db_exc.DBConnectionError, db_exc.DBDeadlock, sa.exc.TimeoutError
    return connecting or isinstance(exc, lost)


def gather(
    context: Any,
    cells: Iterable[Any] | None,
    read: Callable[[Any], Any],
    *,
    optional: bool = False,
) -> Gathered:
    """Read some cells, or with None all. A silent one is left out, and a fault raised.

    :param optional: whether the caller can do without a disabled cell that it names
    """
    if cells is None:
        # Not Nova's cached list, which does not learn that a cell was disabled.
        cells = objects.CellMappingList.get_all(context)
    cells = list(cells)
    results = disabled_cells.scatter_gather(
        context, cells, nova_context.CELL_TIMEOUT, read, optional=optional
    )
    for cell in cells:  # A disabled one may be in any state while it is repaired.
        result = results[cell.uuid]
        if isinstance(result, Exception) and not (cell.disabled or is_outage(result)):
            raise result
    good = {
        cell: result
        for cell, result in results.items()
        if not nova_context.is_cell_failure_sentinel(result)
    }
    return Gathered(good, len(good) == len(results))


def select(
    context: Any,
    cells: Iterable[Any] | None,
    query: sa.Select[Any],
    *,
    optional: bool = False,
) -> Gathered:
    def read(cell_context: Any) -> list[Any]:
        with private.cell_session(cell_context) as session:
            return session.execute(query).all()

    return gather(context, cells, read, optional=optional)


def nodes(
    context: Any, cells: Iterable[Any], uuids: Collection[str] | None
) -> Gathered:
    """Each node's uuid, name and time of last change, then `SERVICE_COLUMNS`."""
    query = _NODES if uuids is None else _NODES.where(_nodes.c.uuid.in_(uuids))

    def read(cell_context: Any) -> list[list[Any]]:
        with private.cell_session(cell_context) as session:
            rows = session.connection().scalars(query)
            return msgspec.json.decode(f"[{','.join(rows)}]")

    return gather(context, cells, read)


def hosts_of(context: Any, uuids: Collection[str]) -> dict[str, tuple[str, bool]]:
    """Each node's host, and whether the node has been deleted."""
    if not uuids:
        return {}
    query = sa.select(_nodes.c.uuid, _nodes.c.host, _nodes.c.deleted).where(
        _nodes.c.uuid.in_(uuids)
    )
    found: dict[str, tuple[str, bool]] = {}
    cells = [c for c in objects.CellMappingList.get_all(context) if not c.is_cell0()]
    for disabled in (False, True):
        if len(found) < len(uuids):
            some = [cell for cell in cells if cell.disabled == disabled]
            rows = select(context, some, query, optional=True)
            found |= {uuid: (host, bool(gone)) for uuid, host, gone in rows.rows()}
    return found


def enabled_hosts(context: Any) -> Gathered:
    query = sa.select(_services.c.host).where(
        _COMPUTE_SERVICE, _services.c.disabled == sa.false()
    )
    return select(context, None, query)


def scheduler_hosts(context: Any, heard_within: int | None) -> set[str]:
    """The hosts on which a nova-scheduler is registered."""
    query = sa.select(_services.c.host).where(
        _services.c.binary == "nova-scheduler", _services.c.deleted == 0
    )
    if heard_within:
        heard = sa.func.coalesce(_services.c.last_seen_up, _services.c.created_at)
        since = timeutils.utcnow() - datetime.timedelta(seconds=heard_within)
        query = query.where(heard > since)
    return {host for (host,) in select(context, None, query).rows()}


def residents(
    context: Any, cells: Iterable[Any], hosts: Collection[str] | None
) -> Gathered:
    """The host and uuid of every server that is on one."""
    on_them = (
        _instances.c.host.is_not(None)
        if hosts is None
        else _instances.c.host.in_(hosts)
    )
    query = sa.select(_instances.c.host, _instances.c.uuid).where(
        on_them, _instances.c.deleted == 0
    )
    return select(context, cells, query)


def _on_node() -> sa.ColumnElement[bool]:
    return sa.and_(
        _nodes.c.host == _instances.c.host,
        _nodes.c.hypervisor_hostname == _instances.c.node,
        _nodes.c.deleted == 0,
    )


def tagged(
    context: Any,
    cells: Iterable[Any],
    projects: Collection[str],
    but: Collection[str] = (),
) -> Gathered:
    """The project, node and tag for each tag on these projects' servers."""
    query = (
        sa.select(_instances.c.project_id, _nodes.c.uuid, _tags.c.tag)
        .join_from(_instances, _tags, _tags.c.resource_id == _instances.c.uuid)
        .join(_nodes, _on_node())
        .where(
            _instances.c.project_id.in_(projects),
            _instances.c.deleted == 0,
            _instances.c.uuid.not_in(but),
        )
    )
    return select(context, cells, query)


def servers(
    context: Any, uuids: Collection[str]
) -> tuple[dict[str, StoredServer], bool]:
    """These servers, deleted or not, and whether every cell answered."""
    query = (
        sa.select(
            _instances.c.uuid,
            _instances.c.project_id,
            _instances.c.host,
            _nodes.c.uuid,
            _instances.c.task_state,
            _instances.c.deleted,
            _instances.c.vm_state,
            _instances.c.vcpus,
            _instances.c.memory_mb,
        )
        .join_from(_instances, _nodes, _on_node(), isouter=True)
        .where(_instances.c.uuid.in_(uuids))
    )
    found = select(context, None, query)
    # A cross-cell resize leaves a deleted copy behind.
    rows = sorted(found.rows(), key=lambda row: not row.deleted)
    return {row[0]: StoredServer(*row) for row in rows}, found.complete


def leaving(context: Any, uuids: Collection[str]) -> set[str]:
    """Those of these servers that are deleted or being deleted."""
    found = servers(context, uuids)[0] if uuids else {}
    return {id_ for id_, server in found.items() if server.is_leaving}


def never_built(
    context: Any, projects: Collection[str], *, start: int, limit: int
) -> list[str]:
    """The uuids of these projects' servers that never had a host, newest first."""
    query = (
        sa.select(_instances.c.uuid)
        .where(
            _instances.c.project_id.in_(projects),
            _instances.c.host.is_(None),
            _instances.c.deleted == 0,
            _instances.c.vm_state == vm_states.ERROR,
            _instances.c.task_state.is_(None),
            _instances.c.launched_at.is_(None),
        )
        .order_by(_instances.c.id.desc())
        .slice(start, start + limit)
    )
    return [uuid for (uuid,) in select(context, None, query).rows()]


def devices(context: Any, cells: Iterable[Any]) -> Gathered:
    """The node, vendor and product of every PCI device, in use or not."""
    pci = private.pci_devices
    query = (
        sa.select(_nodes.c.uuid, pci.c.vendor_id, pci.c.product_id)
        .join_from(pci, _nodes, _nodes.c.id == pci.c.compute_node_id)
        .where(pci.c.deleted == 0)
    )
    return select(context, cells, query)
