"""The ceilings that the ledger owns, checked under a booking's locks."""

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core import errors
from placeable_plugin.core.model import messages, refusal, resources
from placeable_plugin.core.walk import placing
from placeable_plugin.core.admission import quota
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.model.change import check_size
from placeable_plugin.core.model.claim import Claim, booked
from placeable_plugin.core.model.shape import total_size
from placeable_plugin.ledger.db import claims, holds, tables
from placeable_plugin.ledger.db.room import floors, held, inventories
from placeable_plugin.ledger.booking.change import Change

_claims = tables.claims


def check_rows(
    session: orm.Session, call: calls.WriteClaim, old: Claim, new: Claim
) -> None:
    ceilings = call.ceilings
    size = sum(shape.count for shape in new.shapes)
    check_size(old.shapes, size, ceilings.max_holds_per_claim)
    if new.name == old.name:
        return
    names = session.scalars(
        sa.select(_claims.c.name).where(
            _claims.c.project_id == new.project_id, tables.ACTIVE
        )
    ).all()
    if new.name in names:
        raise errors.Error(
            409, "name_in_use", f"The project has an active claim named {new.name!r}."
        )
    if call.creates and len(names) >= ceilings.max_claims_per_project:
        raise errors.Error(
            403,
            "over_held_limit",
            f"A project may have at most {ceilings.max_claims_per_project} "
            "active claims.",
            check="max_claims_per_project",
        )


def limits(
    claim: Claim, granted: dict[str, int] | None, asked: dict[str, int] | None
) -> dict[str, int] | None:
    """A claim's limits: its grant, or its holds while those are more."""
    counts = [shape.count for shape in claim.shapes]
    sums = resources.dimensions(total_size(claim.shapes, counts))
    for name, limit in (asked or {}).items():
        if limit < sums[name]:
            raise errors.invalid(
                f"Invalid claim.limits.{name}: {limit} is less than the {sums[name]} "
                "that the claim's shapes hold."
            )
    kept = granted if asked is None else asked
    return (
        {name: max(limit, sums[name]) for name, limit in kept.items()} if kept else None
    )


def check_quota(session: orm.Session, call: calls.WriteClaim, change: Change) -> None:
    if not (call.quota and change.grows):
        return
    dropped = {hold.id for hold in change.plan.drop}
    staying = booked(claims.of_projects(session, [call.project_id]))
    spent = quota.of_holds(item for item in staying if item.hold.id not in dropped)
    for placed, rest in change.adopted.values():
        cost = quota.of_size(resources.total(rest), servers=0)
        spent.update(cost)
        if name := quota.exceeded(call.quota, spent, by=cost):
            raise _refuse(quota.over(name, placed.entry), change)
    members = placing.members(change.shapes, change.plan.wanted)
    if over := quota.refusal(call.quota, members, spent):
        raise _refuse(over, change)


def check_room(session: orm.Session, change: Change) -> None:
    """Call once the holds are written."""
    added = [(placed.entry, placed.amounts) for placed in change.placed]
    added += [(placed.entry, rest) for placed, rest in change.adopted.values()]
    if lacking := holds.lacking(session, (amounts for _, amounts in added)):
        index, name = lacking
        entry = added[index][0]
        first = sum(shape.count for shape in change.shapes[:entry])
        error = _refuse(refusal.by_guard(name, entry, first), change)
        # Only a walk can be tried again. An adopted server is where it is.
        if index < len(change.placed):
            error.fields["lost_race"] = True
        raise error


def check_share(
    session: orm.Session, call: calls.WriteClaim, claim: Claim, change: Change
) -> None:
    """Call before the walk, so that nobody waits for room that they may not hold."""
    percent = call.ceilings.max_held_percent
    gain = +change.gain()
    classes = gain.keys()
    if claim.drain_host or percent >= 100 or not classes:
        return
    has = held.by_class(
        session,
        _claims.c.project_id == claim.project_id,
        _claims.c.drain_host.is_(None),
        tables.amounts.c.resource_class.in_(classes),
    )
    # A class that the cloud lacks is for the walk to explain.
    capacity = inventories.capacity(session, classes)
    after = {name: has.get(name, 0) + gain[name] for name in sorted(capacity)}
    if over := quota.over_held_limit(after, capacity, percent):
        raise errors.Error(
            403,
            "over_held_limit",
            f"A project may hold at most {percent}% of the cloud's {over}. "
            "Book less, or create servers from the holds that it has.",
            check=over,
        )


def check_floors(
    session: orm.Session, claim: Claim, before: floors.Sums, *, granting: list[str]
) -> None:
    raised = floors.risen(before, floors.commitment(session, claim.project_id))
    if dimension := floors.breach(session, [*granting, *raised]):
        raise messages.error(
            refusal.by_guard(dimension),
            f"The cloud has too little {dimension} left that is not promised to "
            "claims with limits; try again later, or ask for less.",
        )


def _refuse(why: refusal.Refusal, change: Change) -> errors.Error:
    return messages.error(why, messages.sentence(why, change.shapes[why.entry]))
