"""Reads the sums behind floors: total room, limits, and what each project has."""

import collections

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core.admission.floors import NO_FLOORS, Floors
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.providers import DISABLED_TRAIT
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import tables
from placeable_plugin.ledger.db.room import consumers, held, inventories, providers

_claims = tables.claims
_LIMITED = sa.and_(_claims.c.limited == sa.true(), tables.ACTIVE)

EXIST = sa.exists().where(_LIMITED)

_ROOM = (
    sa.select(
        private.classes.c.name,
        sa.func.sum(inventories.CAPACITY - inventories.USED - held.ON_INVENTORY),
    )
    .select_from(inventories.JOINED)
    .where(
        private.classes.c.name.in_(sorted(resources.IN_DIMENSIONS)),
        private.providers.c.root_provider_id.not_in(
            providers.with_trait(DISABLED_TRAIT)
        ),
    )
    .group_by(private.classes.c.name)
)

Sums = dict[str, int]


def slack(session: orm.Session, project_id: str) -> Sums:
    """A project's limits, less what it uses and holds."""
    limits = _limits(session)[project_id]
    return {name: limits[name] - has for name, has in _has(session, project_id).items()}


def read(session: orm.Session, *, even_if_none: bool = False) -> Floors:
    """:param even_if_none: read the total room although no claim has limits yet"""
    limits = _limits(session)
    if not (limits or even_if_none):
        return NO_FLOORS
    total = resources.dimensions(
        {name: int(free) for name, free in session.execute(_ROOM)}
    )
    floors = {
        project: {
            name: max(0, limit[name] - has)
            for name, has in _has(session, project).items()
        }
        for project, limit in limits.items()
    }
    return Floors(total, floors)


def _limits(session: orm.Session) -> dict[str, collections.Counter[str]]:
    summed: dict[str, collections.Counter[str]] = collections.defaultdict(
        collections.Counter
    )
    for project, limits in session.execute(
        sa.select(_claims.c.project_id, _claims.c.limits).where(_LIMITED)
    ):
        summed[project].update(limits)
    return summed


def _has(session: orm.Session, project_id: str) -> Sums:
    has = collections.Counter(
        held.by_class(session, _claims.c.project_id == project_id)
    )
    has.update(consumers.usage(session, project_id)[0])
    return resources.dimensions(has)
