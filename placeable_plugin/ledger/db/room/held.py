"""Held room, derived in SQL from the holds and Placement's allocations.

The expressions here correlate with Placement's `providers` and `classes` tables
in whatever query uses them.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import tables

_amounts, _holds, _claims = tables.amounts, tables.holds, tables.claims
_providers, _classes = private.providers, private.classes


def _allocated(*also: sa.Table) -> sa.Select[Any]:
    allocations = private.allocations.alias()
    consumer = tables.handovers.c.migration_id if also else _holds.c.server_id
    return (
        sa.select(sa.func.coalesce(sa.func.sum(allocations.c.used), 0))
        .where(
            allocations.c.consumer_id == consumer,
            allocations.c.resource_provider_id == _providers.c.id,
            allocations.c.resource_class_id == _classes.c.id,
        )
        .correlate_except(allocations, *also)
    )


#: What a hold's server and its migrations have allocated of one of its amounts.
TAKEN = sa.case(
    (_holds.c.server_id.is_(None), 0),
    else_=_allocated().scalar_subquery()
    + _allocated(tables.handovers)
    .where(
        tables.handovers.c.server_id == _holds.c.server_id,
        tables.handovers.c.apart.is_(None),
    )
    .scalar_subquery(),
)

#: One amount's held room.
HELD = _amounts.c.amount - tables.Least(_amounts.c.amount, TAKEN)


def _of_claims(*which: Any) -> sa.Join:
    return _amounts.join(_holds, _holds.c.id == _amounts.c.hold_id).join(
        _claims, sa.and_(_claims.c.id == _amounts.c.claim_id, *which)
    )


def _with_ids(amounts: sa.Join) -> sa.Join:
    return amounts.outerjoin(
        _providers, _providers.c.uuid == _amounts.c.provider
    ).outerjoin(_classes, _classes.c.name == _amounts.c.resource_class)


#: The amounts of active claims, ready for `TAKEN` and `HELD`.
AMOUNTS = _with_ids(_of_claims(tables.ACTIVE))
#: The same, whatever the time: a claim can expire between two queries of one read.
ALL_AMOUNTS = _with_ids(_of_claims())

#: All of the held room in one provider's inventory of one class.
ON_INVENTORY = (
    sa.select(sa.func.coalesce(sa.func.sum(HELD), 0))
    .select_from(_of_claims(tables.ACTIVE))
    .where(
        _amounts.c.provider == _providers.c.uuid,
        _amounts.c.resource_class == _classes.c.name,
    )
    .correlate(_providers, _classes)
    .scalar_subquery()
)


def by_class(session: orm.Session, *where: Any) -> dict[str, int]:
    rows = session.execute(
        sa.select(_amounts.c.resource_class, sa.func.sum(HELD))
        .select_from(AMOUNTS)
        .where(*where)
        .group_by(_amounts.c.resource_class)
    )
    return {name: int(amount) for name, amount in rows}
