"""Paging by ``limit`` and ``marker``."""

import operator
from typing import Any

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core import errors


def page(
    session: orm.Session,
    query: sa.Select[Any],
    key: list[sa.Column[Any]],
    scope: list[Any],
    limit: int | None,
    marker: str | None,
    *,
    newest_first: bool,
) -> sa.Select[Any]:
    """
    :param key: the columns that give the order, all of one table
    :param scope: where the marker must be, so that it reveals no one else's row
    """
    if marker is not None:
        marked = sa.select(*key).where(key[0].table.c.uuid == marker, *scope)
        if not (last := session.execute(marked).first()):
            raise errors.invalid(f"The marker {marker!r} could not be found.")
        beyond = operator.lt if newest_first else operator.gt
        # Spelt out, since MariaDB uses no index to compare rows.
        query = query.where(
            sa.or_(
                *(
                    sa.and_(*map(operator.eq, key[:i], last), beyond(column, last[i]))
                    for i, column in enumerate(key)
                )
            )
        )
    order = [column.desc() if newest_first else column for column in key]
    return query.order_by(*order).limit(limit)
