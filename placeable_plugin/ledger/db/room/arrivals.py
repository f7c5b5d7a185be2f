"""Servers that have asked for hardware, and when a node's hardware was last promised.

The guard cannot see cells or devices. It checks that nothing which a scheduler's
judgement of them rested on has changed, by the generation of the node's provider.
"""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.core.protocol.allocation_key import HardwareKey
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import tables

_arrivals, _holds, _claims = tables.arrivals, tables.holds, tables.claims

_PURGED_AT_ONCE = 2000


def allocated_there(consumer: Any) -> sa.Exists:
    """Whether a consumer has an allocation on an arrival's node."""
    allocations, nodes = private.allocations.alias(), private.providers.alias()
    return (
        sa.exists()
        .where(
            allocations.c.consumer_id == consumer,
            allocations.c.resource_provider_id == nodes.c.id,
            nodes.c.uuid == _arrivals.c.node,
        )
        .correlate_except(allocations, nodes)
    )


PRESENT = allocated_there(_arrivals.c.server_id)

#: Joins an arrival to the hold that may follow it.
BRINGING = sa.and_(
    _holds.c.uuid == _arrivals.c.brings,
    _holds.c.server_id == _arrivals.c.server_id,
    _holds.c.node != _arrivals.c.node,
    PRESENT,
)

#: For the holds that have needs, and a node.
WITH_NEEDS = sa.and_(_holds.c.needs.is_not(None), _holds.c.displaced_at.is_(None))


def has_hardware_holds(node: Any) -> sa.ColumnElement[bool]:
    active = _claims.c.id == _holds.c.claim_id, tables.ACTIVE
    own = sa.exists().where(_holds.c.node == node, WITH_NEEDS, *active)
    coming = sa.exists().where(_arrivals.c.node == node, BRINGING, *active)
    return sa.or_(
        own.correlate_except(_holds, _claims),
        coming.correlate_except(_arrivals, _holds, _claims),
    )


def generation_of(node: Any) -> sa.ScalarSelect[int]:
    nodes = private.providers
    return sa.select(nodes.c.generation).where(nodes.c.uuid == node).scalar_subquery()


def _latest(table: sa.Table) -> sa.ScalarSelect[int]:
    nodes = private.providers
    return (
        sa.select(sa.func.coalesce(sa.func.max(table.c.generation), 0))
        # A provider that is made again counts from 0.
        .where(table.c.node == nodes.c.uuid, table.c.generation <= nodes.c.generation)
        .scalar_subquery()
    )


_LATEST = sa.select(
    private.providers.c.uuid,
    has_hardware_holds(private.providers.c.uuid),
    _latest(_holds),
    _latest(_arrivals),
).where(private.providers.c.uuid.in_(sa.bindparam("nodes", expanding=True)))


def stale(
    session: orm.Session, judged: Mapping[str, int], *, booking: bool
) -> list[str]:
    """The nodes whose hardware has been promised or asked for since they were judged.

    :param booking: whether the write puts a hold there. Otherwise only the nodes
        that have hardware holds matter.
    """
    rows = session.execute(_LATEST, {"nodes": list(judged)}) if judged else ()
    return [
        node
        for node, has_holds, *latest in rows
        if (booking or has_holds) and max(latest) > judged[node]
    ]


def record(
    session: orm.Session,
    server: str,
    key: HardwareKey,
    amounts: Amounts,
    promised: int | None,
) -> None:
    """Call once the allocation is written, and has raised the node's generation.

    :param promised: the generation since which its hold has stood for it, if one has.
        The row keeps that, since the hold may end before the server does.
    """
    forget(session, server, [key.node])
    session.execute(
        _arrivals.insert().values(
            node=key.node,
            server_id=server,
            needs=msgspec.to_builtins(key.needs),
            amounts=amounts,
            generation=generation_of(key.node) if promised is None else promised,
            brings=key.brings,
        )
    )


def forget(session: orm.Session, server: str, nodes: Collection[str]) -> None:
    these = _arrivals.c.node.in_(nodes), _arrivals.c.server_id == server
    # Reading first spares the gap locks of a delete that matches nothing.
    if session.scalar(sa.select(sa.exists().where(*these))):
        session.execute(_arrivals.delete().where(*these))


def brings(session: orm.Session, node: str, server: str | None, hold_id: str) -> bool:
    """Whether a scheduler has proved a hold usable on its server's new node."""
    there = _arrivals.c.node == node, _arrivals.c.server_id == server
    return session.scalar(sa.select(_arrivals.c.brings).where(*there)) == hold_id


def purge(session: orm.Session) -> None:
    """Remove the rows of servers that have left.

    That can make a judgement count as current again, and then it is.
    """
    key = _arrivals.c.node, _arrivals.c.server_id, _arrivals.c.generation
    gone = session.execute(sa.select(*key).where(~PRESENT).limit(_PURGED_AT_ONCE))
    for row in gone.all():
        # The generation differs if the server has come back since the read.
        same = (column == value for column, value in zip(key, row, strict=True))
        session.execute(_arrivals.delete().where(*same))
