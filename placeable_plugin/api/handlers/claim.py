"""``/claims``: books, lists, changes and ends claims."""

import dataclasses
import functools
import uuid
from typing import Any

import webob

from placeable_plugin.api import booking, claim_writes, http, lookups, policy
from placeable_plugin.api.schemas.claim import CREATE_CLAIM, LIST_CLAIMS, UPDATE_CLAIM
from placeable_plugin.api.views import claim as view
from placeable_plugin.core import errors
from placeable_plugin.core.model.claim import Claim
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.api import creates
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.context import Context


def create(request: webob.Request, context: Context) -> webob.Response:
    body = http.body(request, CREATE_CLAIM)["claim"]
    chosen = "id" in body
    body.setdefault("id", str(uuid.uuid4()))
    try:
        write = claim_writes.to_create(context, body)
        written = booking.create(context, write)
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


def index(request: webob.Request, context: Context) -> webob.Response:
    listing = http.Listing(request, context, LIST_CLAIMS)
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


def show(request: webob.Request, context: Context, id: str) -> webob.Response:
    return _respond(context, lookups.claim(context, id, "claims:show", with_holds=True))


def update(request: webob.Request, context: Context, id: str) -> webob.Response:
    claim = lookups.claim(context, id, "claims:update", with_holds=True)
    write = claim_writes.to_update(
        context, claim, http.body(request, UPDATE_CLAIM)["claim"]
    )
    return _change(request, context, claim, write)


def rebook(request: webob.Request, context: Context, id: str) -> webob.Response:
    claim = lookups.claim(context, id, "claims:rebook")
    write = dataclasses.replace(claim_writes.to_update(context, claim, {}), rebook=True)
    return _change(request, context, claim, write)


def delete(request: webob.Request, context: Context, id: str) -> webob.Response:
    claim = lookups.claim(context, id, "claims:delete")
    booking.end(context, claim, http.if_match(request))
    return webob.Response(status=204)


def _change(
    request: webob.Request, context: Context, claim: Claim, write: calls.WriteClaim
) -> webob.Response:
    write = dataclasses.replace(write, if_match=http.if_match(request))
    written = booking.change(context, write, claim)
    assert written.claim
    return _respond(context, written.claim)


def _respond(context: Context, claim: Claim, status: int = 200) -> webob.Response:
    return http.respond({"claim": _views(context, [claim])[0]}, status, etag=claim.etag)


def _views(context: Context, claims: list[Claim]) -> list[dict[str, Any]]:
    admin = policy.allows(context, "hosts")
    hosts = cells.hosts_of(
        context, {hold.node for claim in claims for hold in claim.holds}
    )

    @functools.cache
    def locate(project_id: str, node: str) -> dict[str, str | None]:
        host = hosts[node][0] if node in hosts else None
        where = {"host_id": creates.host_id(host, project_id)}
        return where | {"host": host} if admin else where

    return [
        view.render(claim, functools.partial(locate, claim.project_id), admin=admin)
        for claim in claims
    ]
