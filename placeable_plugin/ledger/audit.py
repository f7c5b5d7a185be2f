"""Checks the ledger against the rules that every write keeps. It changes nothing."""

import collections
from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.claim import Claim, Hold, booked
from placeable_plugin.core.model.providers import MISSING
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import claims, suspension, tables, transaction
from placeable_plugin.ledger.db.room import inventories

_claims, _holds, _amounts = tables.claims, tables.holds, tables.amounts

#: Each query selects the rows that break a rule.
_RULES = {
    "Hold {} belongs to no claim.": sa.select(_holds.c.uuid).where(
        _holds.c.claim_id.not_in(sa.select(_claims.c.id))
    ),
    "Room on provider {} is booked for no hold of its claim.": (
        sa.select(_amounts.c.provider).where(
            ~sa.exists().where(
                _holds.c.id == _amounts.c.hold_id,
                _holds.c.claim_id == _amounts.c.claim_id,
            )
        )
    ),
    "Claim {} has ended, but still has room booked.": sa.select(_claims.c.uuid).where(
        _claims.c.ended_at.is_not(None),
        _claims.c.id.in_(sa.select(_amounts.c.claim_id)),
    ),
    "Claim {} has limits that the guard does not see.": sa.select(_claims.c.uuid).where(
        tables.ACTIVE, _claims.c.limits.is_not(None), ~_claims.c.limited
    ),
}
_OWNERS = (
    sa.select(private.consumers.c.uuid, private.projects.c.external_id)
    .join(private.projects, private.projects.c.id == private.consumers.c.project_id)
    .join(_holds, _holds.c.server_id == private.consumers.c.uuid)
)


class Findings(NamedTuple):
    claims: int
    holds: int
    #: States that no write should leave.
    faults: list[str]
    #: States that changes to the cloud can lead to, and that need attention.
    warnings: list[str]


def audit(context: Any) -> Findings:
    with transaction.read(context) as session:
        active = claims.load(session, claims.SELECT.where(tables.ACTIVE))
        owners = {row.uuid: row.external_id for row in session.execute(_OWNERS)}
        faults = [
            text.format(subject)
            for text, query in _RULES.items()
            for subject in session.scalars(query.distinct())
        ]
        faults += _repeated_names(active)
        for claim in active:
            faults += _check_claim(claim, owners)
        holds = [item.hold for item in booked(active)]
        return Findings(len(active), len(holds), faults, list(_warn(session, holds)))


def _repeated_names(active: list[Claim]) -> Iterator[str]:
    names = collections.Counter((claim.project_id, claim.name) for claim in active)
    for (project, name), count in names.items():
        if count > 1:
            yield f"Project {project} has {count} active claims named {name!r}."


def _check_claim(claim: Claim, owners: dict[str, str]) -> Iterator[str]:
    has = collections.Counter(hold.entry for hold in claim.holds)
    declared = collections.Counter(dict(enumerate(s.count for s in claim.shapes)))
    # A drain's holds go as its servers leave.
    if has - declared or (declared - has and not claim.drain_host):
        yield f"Claim {claim.id} does not have the holds that its shapes declare."
        return
    for hold, _ in booked([claim]):
        size = {} if hold.displaced else claim.shapes[hold.entry].size
        # By dimension, since a node may report its pinned CPUs as VCPU.
        amounts = resources.dimensions(resources.total(hold.amounts))
        if amounts != resources.dimensions(size):
            yield f"Hold {hold.id} is {hold.state}, and books the wrong amounts."
        if owners.get(str(hold.server_id), claim.project_id) != claim.project_id:
            yield f"Hold {hold.id} has server {hold.server_id} of another project."


def _warn(session: orm.Session, holds: list[Hold]) -> Iterator[str]:
    under = sorted({(p, name) for h in holds for p, name, _ in resources.each(h.held)})
    by_provider = inventories.read(session, {provider for provider, _ in under})
    for provider, name in under:
        inventory = by_provider[provider].get(name, MISSING)
        if inventory is MISSING:
            yield f"Provider {provider} has no {name} left under its holds."
        elif excess := inventory.overbooked_by:
            yield f"Provider {provider} is overbooked by {excess} {name}."
    if until := suspension.until(session):
        yield f"The guard is suspended until {until:%Y-%m-%d %H:%M:%S} UTC."
