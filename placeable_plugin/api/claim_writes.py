"""Turns the body of a claim's create or update into a write to the ledger."""

import dataclasses
import datetime
from typing import Any

from oslo_utils import timeutils

from placeable_plugin.api import policy, validation
from placeable_plugin.api.shapes import Resolver
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.admission import rows
from placeable_plugin.core.model.claim import Claim, digest
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol.ledger_calls import ListClaims, WriteClaim
from placeable_plugin.nova_adapter import cells, quota
from placeable_plugin.nova_adapter.api.drain import DrainedHost
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.context import Context

_EXPIRY = ("expires_in", "expires_at")
_NOT_IN_A_DRAIN = ("shapes", "limits", "match")


def repeated(context: Context, body: dict[str, Any]) -> Claim | None:
    """The claim that this very request has booked, whatever became of its flavors."""
    same = ListClaims(
        policy.project(context, body.get("project_id")),
        body["id"],
        fingerprint=_fingerprint(body),
        drains=policy.allows(context, "drain"),
    )
    return next(iter(ledger.call(context, same)), None)


def to_create(context: Context, body: dict[str, Any]) -> WriteClaim:
    project_id = policy.project(context, body.get("project_id"))
    if not body.keys() & _EXPIRY:
        raise errors.invalid("Invalid claim: give expires_in or expires_at.")
    write = dataclasses.replace(
        _fields(context, body["id"], project_id, body),
        fingerprint=_fingerprint(body),
        user_id=context.user_id,
    )
    if "drain_host" in body:
        policy.require(context, "drain")
        if clash := body.keys() & _NOT_IN_A_DRAIN:
            raise errors.invalid(
                f"Invalid claim.drain_host: it cannot be given with {min(clash)}."
            )
        drain = DrainedHost(context, body["drain_host"])
        return dataclasses.replace(
            write, drain_host=drain.host, shapes=drain.servers(), match="explicit"
        )
    if not (write.shapes or write.limits):
        raise errors.invalid("Invalid claim: 'shapes' is a required property.")
    return write


def to_update(context: Context, claim: Claim, body: dict[str, Any]) -> WriteClaim:
    if claim.drain_host and (clash := body.keys() & _NOT_IN_A_DRAIN):
        raise errors.invalid(
            f"Invalid claim.{min(clash)}: a drain's cannot be changed."
        )
    return _fields(context, claim.id, claim.project_id, body, claim)


def _fingerprint(body: dict[str, Any]) -> str:
    ignored = (*_EXPIRY, "id", "project_id")
    return digest({k: v for k, v in body.items() if k not in ignored})


def _fields(
    context: Context,
    claim_id: str,
    project_id: str,
    body: dict[str, Any],
    old: Claim | None = None,
) -> WriteClaim:
    limits = None
    if body.get("limits") or (
        "limits" in body and policy.allows(context, "claims:limits")
    ):
        policy.require(context, "claims:limits")
        limits = body["limits"] or {}
    has_limits = old.limits if old and limits is None else limits
    if body.get("shapes") == [] and not has_limits:
        raise errors.invalid(
            "Invalid claim.shapes: only a claim with limits may have none."
        )
    expires_in, expires_at = _expiry(body)
    return WriteClaim(
        claim_id,
        project_id,
        policy.ceilings(context),
        name=body.get("name"),
        match=body.get("match"),
        shapes=_shapes(context, project_id, body["shapes"], old)
        if "shapes" in body
        else None,
        limits=limits,
        expires_in=expires_in,
        expires_at=expires_at,
        quota_settings=quota.settings(),
    )


def _expiry(body: dict[str, Any]) -> tuple[int | None, datetime.datetime | None]:
    if body.keys() >= set(_EXPIRY):
        raise errors.invalid(
            "Invalid claim: give either expires_in or expires_at, not both."
        )
    moment, seconds = None, body.get("expires_in", 0)
    if "expires_at" in body:
        moment = timeutils.normalize_time(timeutils.parse_isotime(body["expires_at"]))
        seconds = timeutils.delta_seconds(timeutils.utcnow(), moment)
    if seconds > CONF.placeable.max_lifetime:
        raise errors.invalid(
            f"Invalid claim.{'expires_at' if moment else 'expires_in'}: a claim may "
            f"expire at most {CONF.placeable.max_lifetime} seconds ahead."
        )
    return body.get("expires_in"), moment


def _shapes(
    context: Context, project_id: str, declared: list[dict[str, Any]], old: Claim | None
) -> list[Shape]:
    validation.check_shapes(declared, "claim.shapes")
    stored = old.shapes if old else []
    # The ledger would say the same, but only after thousands of look-ups.
    size = sum(one.get("count", 1) for one in declared)
    had, most = sum(shape.count for shape in stored), CONF.placeable.max_holds_per_claim
    if error := rows.too_many_holds(had, size, most):
        raise error
    resolver = Resolver(context, project_id)
    known = {
        _kind(shape.declared): shape for shape in sorted(stored, key=lambda s: s.count)
    }
    # The claim's own servers need no cell to vouch for them.
    running = {hold.server_id for hold in old.holds} if old else set()
    listed = {server for one in declared for server in one.get("servers", ())}
    running |= _running(context, project_id, sorted(listed - running))
    shapes = []
    for index, one in enumerate(declared):
        count = one.get("count", 1)
        shape = known.get(_kind(one))
        # Shrinking works even after the flavor or the image has been deleted.
        if not shape or (count > shape.count and shape in stored):
            networks = shape.networks if shape else None
            shape = resolver.resolve(one, f"claim.shapes[{index}]", networks)
            shape = known[_kind(one)] = dataclasses.replace(
                shape, usable=resolver.is_usable(shape)
            )
        servers = tuple(
            server for server in one.get("servers", ()) if server in running
        )
        shapes.append(
            dataclasses.replace(shape, count=count, servers=servers, declared=one)
        )
    return shapes


def _kind(declared: dict[str, Any]) -> str:
    return digest({k: v for k, v in declared.items() if k not in ("count", "servers")})


def _running(context: Context, project_id: str, servers: list[str]) -> set[str]:
    """Those of the listed servers that exist. Another project's look deleted."""
    if not servers:
        return set()
    found, complete = cells.servers(context, servers)
    if not complete and len(found) < len(servers):
        raise errors.unavailable("A cell")
    return {
        id_
        for id_, server in found.items()
        if server.project_id == project_id and not server.deleted
    }
