"""``/claims`` and ``/events``."""

import dataclasses
import functools
import uuid
from collections.abc import Callable
from typing import Any

import webob
from nova import utils as nova_utils

from placeable_plugin.api import attempts, claim_writes, http, lookups, policy
from placeable_plugin.api.schemas import old_schemas
from placeable_plugin.api.routes import Extension, Route
from placeable_plugin.nova_adapter import cells, quota
from placeable_plugin.nova_adapter.calls import ledger, scheduler
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.protocol import scheduler_calls
from placeable_plugin.api.views import claim
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.model.claim import Claim

#: How often a change starts again because the claim was written during its walk.
_ATTEMPTS = 12


def create(request: webob.Request, context: Any) -> webob.Response:
    body = http.body(request, old_schemas.CREATE_CLAIM)["claim"]
    chosen = "id" in body
    body.setdefault("id", str(uuid.uuid4()))
    try:
        write = claim_writes.to_create(context, body)
        written = _attempt(context, write, functools.partial(_book, context))
    except errors.Error as error:
        # A repeat is answered whatever became of its flavors, or of the schedulers.
        # So is a booking that was made, and whose answer alone was lost.
        claim = (chosen or error.code == 503) and claim_writes.repeated(context, body)
        if not claim:
            raise
        written = calls.Written(claim, created=not chosen)
    assert written.claim
    response = _respond(context, written.claim, 201 if written.created else 200)
    response.location = f"{request.path_url.rstrip('/')}/{written.claim.id}"
    return response


def index(request: webob.Request, context: Any) -> webob.Response:
    listing = http.Listing(request, context, old_schemas.LIST_CLAIMS)
    state = listing.query.get("state", "active")
    claims = ledger.call(
        context,
        calls.ListClaims(
            listing.project_id,
            name=listing.query.get("name"),
            state=None if state == "all" else state,
            limit=listing.limit,
            marker=listing.marker,
            drains=policy.allows(context, "drain"),
        ),
    )
    return listing.respond("claims", _views(context, claims))


def show(request: webob.Request, context: Any, id: str) -> webob.Response:
    return _respond(context, lookups.claim(context, id, "claims:show", with_holds=True))


def update(request: webob.Request, context: Any, id: str) -> webob.Response:
    claim = lookups.claim(context, id, "claims:update", with_holds=True)
    write = claim_writes.to_update(
        context, claim, http.body(request, old_schemas.UPDATE_CLAIM)["claim"]
    )
    return _change(request, context, claim, write)


def rebook(request: webob.Request, context: Any, id: str) -> webob.Response:
    claim = lookups.claim(context, id, "claims:rebook")
    write = dataclasses.replace(
        claim_writes.to_update(context, claim, {}), rebook=True
    )
    return _change(request, context, claim, write)


def delete(request: webob.Request, context: Any, id: str) -> webob.Response:
    claim = lookups.claim(context, id, "claims:delete")
    attempts.run(
        context,
        claim.project_id,
        lambda attempt: ledger.call(
            context, calls.EndClaim(claim.id, http.if_match(request), attempt)
        ),
    )
    return webob.Response(status=204)


def events(request: webob.Request, context: Any) -> webob.Response:
    listing = http.Listing(request, context, old_schemas.LIST_EVENTS)
    found = ledger.call(
        context,
        calls.ListEvents(
            listing.limit,
            listing.project_id,
            listing.query.get("claim_id"),
            listing.query.get("server_id"),
            listing.marker,
            drains=policy.allows(context, "drain"),
        ),
    )
    return listing.respond("events", list(map(claim.event, found)))


def _change(
    request: webob.Request, context: Any, claim: Claim, write: calls.WriteClaim
) -> webob.Response:
    # Reading quota can involve Keystone and every cell, which a shrink must not need.
    write = dataclasses.replace(write, if_match=http.if_match(request), quota=None)

    def change(write: calls.WriteClaim) -> calls.Written:
        written = ledger.call(context, write)
        return _grow(context, write, claim) if written.need else written

    written = _attempt(context, write, change)
    assert written.claim
    return _respond(context, written.claim)


def _attempt(
    context: Any,
    write: calls.WriteClaim,
    send: Callable[[calls.WriteClaim], calls.Written],
) -> calls.Written:
    return attempts.run(
        context,
        write.project_id,
        lambda attempt: send(dataclasses.replace(write, attempt=attempt)),
    )


def _grow(context: Any, write: calls.WriteClaim, old: Claim) -> calls.Written:
    """Only a request that is still waiting gets to overwrite a rival's change."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return _book(context, write, old)
        except errors.Error as error:
            if error.reason != "claim_busy":
                raise
    return _book(context, write, old)


def _book(
    context: Any, write: calls.WriteClaim, old: Claim | None = None
) -> calls.Written:
    """Only a write that needs new room involves a scheduler."""
    figures = {}
    if not (write.drain_host or (old and old.drain_host)):
        shapes = write.shapes or (old.shapes if old else [])
        figures = quota.of_shapes(context, write.project_id, shapes)
    write = dataclasses.replace(write, quota=figures)
    need = _plain_need(write)
    written = calls.Written(need=need) if need else ledger.call(context, write)
    if written.need:
        # The broker may deliver this after this worker has died, and a rival has won.
        write = dataclasses.replace(write, as_of=written.need.as_of)
        book = scheduler_calls.Book(write, written)
        return scheduler.call(context, book, timeout=CONF.placeable.max_booking_time)
    return written


def _plain_need(write: calls.WriteClaim) -> calls.Need | None:
    """What the ledger would say of a new claim that adopts nothing.

    One that is larger than a dry run must pass the ledger's ceilings before a walk.
    """
    shapes = write.shapes or []
    counts = [shape.count for shape in shapes]
    if not write.creates or any(shape.servers for shape in shapes):
        return None
    small = 0 < sum(counts) <= CONF.placeable.max_dry_run_members
    return calls.Need(shapes, counts, [], []) if small else None


def _respond(context: Any, claim: Claim, status: int = 200) -> webob.Response:
    return http.respond({"claim": _views(context, [claim])[0]}, status, etag=claim.etag)


def _views(context: Any, claims: list[Claim]) -> list[dict[str, Any]]:
    admin = policy.allows(context, "hosts")
    hosts = cells.hosts_of(
        context.elevated(), {hold.node for claim in claims for hold in claim.holds}
    )

    @functools.cache
    def locate(project_id: str, node: str) -> dict[str, str | None]:
        host = hosts[node][0] if node in hosts else None
        where = {"host_id": nova_utils.generate_hostid(host, project_id) or None}
        return where | {"host": host} if admin else where

    return [
        claim.claim(claim, functools.partial(locate, claim.project_id), admin=admin)
        for claim in claims
    ]


class Claims(Extension):
    capability = "claim-shape-holds"
    routes = [
        Route("POST", "/claims", "claims:create", create),
        Route("GET", "/claims", "claims:index", index),
        Route("GET", "/claims/{id}", "claims:show", show),
        Route("PUT", "/claims/{id}", "claims:update", update),
        Route("DELETE", "/claims/{id}", "claims:delete", delete),
        Route("POST", "/claims/{id}/rebook", "claims:rebook", rebook),
        Route("GET", "/events", "events:index", events),
    ]
