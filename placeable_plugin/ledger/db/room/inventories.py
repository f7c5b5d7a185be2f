"""Reads inventories, with the room in them."""

import collections
from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.providers import Inventory
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db.room import held

_providers, _inventories, _classes = (
    private.providers,
    private.inventories,
    private.classes,
)
_allocations = private.allocations
_UUIDS: sa.BindParameter[list[str]] = sa.bindparam("uuids", expanding=True)

USED = (
    sa.select(sa.func.coalesce(sa.func.sum(_allocations.c.used), 0))
    .where(
        _allocations.c.resource_provider_id == _inventories.c.resource_provider_id,
        _allocations.c.resource_class_id == _inventories.c.resource_class_id,
    )
    .scalar_subquery()
)
_RATIO = _inventories.c.allocation_ratio
#: As in Placement's query for candidates, where the ratio has single precision.
CAPACITY = sa.func.floor((_inventories.c.total - _inventories.c.reserved) * _RATIO)
#: Ironic reserves all of a node while it is in use or being cleaned, and Nova all of
#: a one-time-use device. Operators who reserve every CPU mean it to last.
_RETURNING = sa.case(
    (
        sa.and_(
            _inventories.c.reserved == _inventories.c.total,
            _classes.c.name.not_in(sorted(resources.IN_DIMENSIONS)),
        ),
        sa.func.floor(_inventories.c.total * _RATIO),
    ),
    else_=0,
)
JOINED = _providers.join(
    _inventories, _inventories.c.resource_provider_id == _providers.c.id
).join(_classes, _classes.c.id == _inventories.c.resource_class_id)

_INVENTORIES = (
    sa.select(
        _providers.c.uuid,
        _classes.c.name,
        _inventories.c.total - _inventories.c.reserved,
        _RATIO,
        CAPACITY,
        _RETURNING,
        USED,
        held.ON_INVENTORY,
        _inventories.c.min_unit,
        _inventories.c.max_unit,
        _inventories.c.step_size,
    )
    .select_from(JOINED)
    .where(_providers.c.uuid.in_(_UUIDS))
)


def read(
    session: orm.Session, uuids: Collection[str]
) -> dict[str, dict[str, Inventory]]:
    found: dict[str, dict[str, Inventory]] = collections.defaultdict(dict)
    rows = session.execute(_INVENTORIES, {"uuids": list(uuids)}) if uuids else ()
    for uuid, name, usable, ratio, in_sql, returning, used, held_room, *units in rows:
        # Placement multiplies again in Python when it allocates, and a server must
        # pass both. The two can round differently.
        capacity = min(int(in_sql), int(usable * ratio))
        low, high, step = units
        found[uuid][name] = Inventory(
            capacity, int(used), int(held_room), low, high, step, int(returning)
        )
    return found


def capacity(session: orm.Session, classes: Collection[str]) -> dict[str, int]:
    """The whole cloud's capacity in each class."""
    rows = session.execute(
        sa.select(_classes.c.name, sa.func.sum(CAPACITY + _RETURNING))
        .join_from(
            _inventories, _classes, _classes.c.id == _inventories.c.resource_class_id
        )
        .where(_classes.c.name.in_(classes))
        .group_by(_classes.c.name)
    )
    return {name: int(amount) for name, amount in rows}
