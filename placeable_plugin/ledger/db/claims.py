"""Reads and ends claims."""

import collections
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa
from oslo_log import log as logging
from sqlalchemy import orm

from placeable_plugin.core import errors
from placeable_plugin.core.model.claim import Claim, Hold
from placeable_plugin.core.model.event import Event
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.ledger.db import events, holds, tables, transaction

LOG = logging.getLogger(__name__)

_claims = tables.claims

SELECT = sa.select(_claims, tables.ACTIVE.label("active"))


def from_row(row: sa.Row[Any], its_holds: Iterable[Hold] = ()) -> Claim:
    return Claim(
        row.uuid,
        row.name,
        row.project_id,
        row.user_id,
        "active" if row.active else "deleted" if row.deleted else "expired",
        row.matches,
        row.limits,
        row.drain_host,
        msgspec.convert(row.shapes, list[Shape]),
        row.expires_at,
        row.created_at,
        row.updated_at,
        list(its_holds),
    )


def matching(row: sa.Row[Any], if_match: list[str] | None) -> Claim:
    claim = from_row(row)
    if if_match is not None and claim.etag not in if_match:
        raise errors.Error(
            412,
            "precondition_failed",
            "The claim has changed since it was read. Read it again for its ETag.",
        )
    return claim


def load(session: orm.Session, query: sa.Select[Any]) -> list[Claim]:
    return _join(*_with_holds(session, query), from_row)


def of_projects(session: orm.Session, projects: Collection[str]) -> list[Claim]:
    """Their active claims, but for any whose row cannot be read."""
    if not projects:
        return []
    query = SELECT.where(_claims.c.project_id.in_(projects), tables.ACTIVE)
    return _join(*_with_holds(session, query), _if_readable)


def with_only(session: orm.Session, found: list[holds.Stored]) -> list[Claim]:
    """The claims of these holds, with no other holds. Damaged claims are left out."""
    keys = {stored.claim_key for stored in found}
    rows = session.execute(SELECT.where(_claims.c.id.in_(keys))).all() if keys else []
    return _join(rows, found, _if_readable)


def exist(session: orm.Session) -> bool:
    return bool(session.scalar(sa.select(sa.exists().where(tables.ACTIVE))))


def quota_settings(session: orm.Session) -> dict[str, str | None]:
    """Each project with an active claim, and the quota settings of its last write."""
    kinds = _claims.c.project_id, _claims.c.quota_settings
    oldest_first = (
        sa.select(*kinds)
        .where(tables.ACTIVE)
        .group_by(*kinds)
        .order_by(sa.func.max(_claims.c.updated_at))
    )
    return dict(session.execute(oldest_first).all())


def end(txn: transaction.Transaction, row: Any, reason: str) -> None:
    """Record a claim's end once, however many workers try."""
    unchanged = _claims.update().where(
        _claims.c.id == row.id,
        _claims.c.ended_at.is_(None),
        _claims.c.expires_at == row.expires_at,
    )
    if transaction.changed(txn.session, unchanged.values(ended_at=txn.now)):
        holds.retire(txn.session, row.id)
        events.record(
            txn.session,
            [Event("ended", row.project_id, row.uuid, details={"reason": reason})],
        )


def _with_holds(
    session: orm.Session, query: sa.Select[Any]
) -> tuple[Sequence[sa.Row[Any]], list[holds.Stored]]:
    rows = session.execute(query).all()
    keys = [row.id for row in rows if row.active]
    return rows, holds.of_claims(session, keys) if keys else []


def _join(
    rows: Iterable[sa.Row[Any]],
    found: list[holds.Stored],
    read: Callable[[sa.Row[Any], list[Hold]], Claim | None],
) -> list[Claim]:
    by_claim = collections.defaultdict(list)
    for stored in found:
        by_claim[stored.claim_key].append(stored.hold)
    return [claim for row in rows if (claim := read(row, by_claim[row.id]))]


def _if_readable(row: sa.Row[Any], its_holds: list[Hold]) -> Claim | None:
    """One damaged claim must not stop the work on all the others."""
    try:
        return from_row(row, its_holds)
    except msgspec.ValidationError as exc:
        LOG.error("The shapes of claim %s cannot be read: %s", row.uuid, exc)
        return None
