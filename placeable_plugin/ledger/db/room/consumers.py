"""Servers and migrations, as Placement's allocations show them."""

import collections
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core.model.resources import Amounts, Size
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import tables

_allocations, _classes, _handovers = (
    private.allocations,
    private.classes,
    tables.handovers,
)
_WITH_CLASS = _allocations.join(
    _classes, _classes.c.id == _allocations.c.resource_class_id
)

_ALLOCATIONS = (
    sa.select(
        _allocations.c.consumer_id,
        private.providers.c.uuid,
        _classes.c.name,
        _allocations.c.used,
    )
    .select_from(_WITH_CLASS)
    .join(
        private.providers, private.providers.c.id == _allocations.c.resource_provider_id
    )
    .where(_allocations.c.consumer_id.in_(sa.bindparam("consumers", expanding=True)))
)


class Family:
    """Some consumers, with their servers and all of those servers' migrations."""

    def __init__(
        self, session: orm.Session | None = None, consumers: Collection[str] = ()
    ) -> None:
        """With no session, a family that has nothing."""
        #: Migration to server, oldest first.
        self.handovers: dict[str, str] = {}
        #: The migrations that do not share their servers' holds.
        self.apart: set[str] = set()
        self.allocations: dict[str, Amounts] = collections.defaultdict(dict)
        if session is None:
            return
        servers = session.scalars(
            sa.select(_handovers.c.server_id).where(
                _handovers.c.migration_id.in_(consumers)
            )
        )
        everyone = {*consumers, *servers}
        for migration, server, apart in session.execute(
            sa.select(
                _handovers.c.migration_id, _handovers.c.server_id, _handovers.c.apart
            )
            .where(_handovers.c.server_id.in_(everyone))
            .order_by(_handovers.c.id)
        ):
            self.handovers[migration] = server
            if apart:
                self.apart.add(migration)
        for consumer, provider, name, used in session.execute(
            _ALLOCATIONS, {"consumers": [*everyone, *self.handovers]}
        ):
            self.allocations[consumer.lower()].setdefault(provider, {})[name] = used

    def migrations(self, server: str) -> list[str]:
        """The server's migrations that still have an allocation, oldest first."""
        return [
            m for m, s in self.handovers.items() if s == server and self.allocations[m]
        ]

    def sharing(self, server: str) -> list[str]:
        """Those of its `migrations` that are in its hold with it."""
        return [m for m in self.migrations(server) if m not in self.apart]


def usage(
    session: orm.Session, project_id: str, *, migrations: bool = True
) -> tuple[Size, int]:
    """What a project has allocated, and to how many consumers."""
    consumers, projects = private.consumers, private.projects
    where: list[Any] = [projects.c.external_id == project_id]
    if not migrations:
        where.append(
            ~sa.exists().where(_handovers.c.migration_id == _allocations.c.consumer_id)
        )
    rows = session.execute(
        sa.select(
            _classes.c.name,
            sa.func.sum(_allocations.c.used),
            sa.func.count(consumers.c.id.distinct()),
        )
        .select_from(_WITH_CLASS)
        .join(consumers, consumers.c.uuid == _allocations.c.consumer_id)
        .join(projects, projects.c.id == consumers.c.project_id)
        .where(*where)
        .group_by(_classes.c.name)
    ).all()
    return {name: int(used) for name, used, _ in rows}, max(
        (row[2] for row in rows), default=0
    )
