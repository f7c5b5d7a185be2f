"""Paging by ``limit`` and ``marker``."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core import errors


def page(
    session: orm.Session,
    query: sa.Select[Any],
    table: sa.Table,
    scope: list[Any],
    limit: int | None,
    marker: str | None,
    *,
    newest_first: bool,
) -> sa.Select[Any]:
    """:param scope: where the marker must be, so that it reveals no one else's row"""
    key = table.c.id
    if marker is not None:
        last = session.scalar(sa.select(key).where(table.c.uuid == marker, *scope))
        if last is None:
            raise errors.invalid(f"The marker {marker!r} could not be found.")
        query = query.where(key < last if newest_first else key > last)
    return query.order_by(key.desc() if newest_first else key).limit(limit)
