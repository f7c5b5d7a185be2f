"""Reads what admission needs to know of a project, under a booking's locks."""

import collections
from collections.abc import Collection, Iterable, Mapping

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core.admission import check
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.claim import Booked, Claim, booked
from placeable_plugin.core.model.providers import DISABLED_TRAIT
from placeable_plugin.ledger.booking.change import Change
from placeable_plugin.ledger.db import claims, tables
from placeable_plugin.ledger.db.room import floors, held, inventories, providers

_claims = tables.claims


class StoredStanding:
    """A project's `check.Standing`, from the tables."""

    def __init__(self, session: orm.Session, project_id: str) -> None:
        self._session, self._project_id = session, project_id
        self._its_own = _claims.c.project_id == project_id

    def claims(self) -> int:
        count = sa.select(sa.func.count()).where(self._its_own, tables.ACTIVE)
        return self._session.execute(count).scalar_one()

    def has_claim_named(self, name: str) -> bool:
        named = sa.exists().where(self._its_own, tables.ACTIVE, _claims.c.name == name)
        return bool(self._session.scalar(sa.select(named)))

    def holds(self) -> Iterable[Booked]:
        return booked(claims.of_projects(self._session, [self._project_id]))

    def held(self, classes: Collection[str]) -> Mapping[str, int]:
        return held.by_class(
            self._session,
            self._its_own,
            _claims.c.drain_host.is_(None),
            tables.amounts.c.resource_class.in_(list(classes)),
        )

    def capacity(self, classes: Collection[str]) -> Mapping[str, int]:
        return inventories.capacity(self._session, list(classes))

    def floor_change(
        self, old: Claim, new: Claim, change: Change, granted: list[str]
    ) -> check.FloorChange:
        """What a change does to floors. Call it with the cloud's lock."""
        slack = floors.slack(self._session, self._project_id)
        after = collections.Counter(slack)
        after.update(new.limits)
        after.subtract(old.limits)
        after.subtract(resources.dimensions(change.gain()))
        before = floors.read(self._session, even_if_none=True)
        taken = resources.dimensions(self._taken(change))
        return check.FloorChange(self._project_id, before, slack, after, taken, granted)

    def _taken(self, change: Change) -> Mapping[str, int]:
        """The part of a change's gain that is on enabled nodes."""
        signed = [(amounts, 1) for amounts in change.added]
        signed += [(hold.held, -1) for hold in change.plan.drop]
        nodes = {hold.node for hold in change.plan.drop}
        nodes.update(placed.node for placed in change.placed)
        nodes.update(placed.node for placed, _ in change.adopted.values())
        known = providers.serving(self._session, nodes).by_uuid
        taken: collections.Counter[str] = collections.Counter()
        for amounts, sign in signed:
            for uuid, name, amount in resources.each(amounts):
                if (provider := known.get(uuid)) and name in provider.inventories:
                    root = known.get(provider.root, provider)
                    taken[name] += sign * amount * (DISABLED_TRAIT not in root.traits)
        return taken
