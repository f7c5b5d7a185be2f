"""``/events``: what happened to a project's claims, holds and creates."""

import webob

from placeable_plugin.api import http, policy
from placeable_plugin.api.schemas.event import LIST_EVENTS
from placeable_plugin.api.views import event as view
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.context import Context


def index(request: webob.Request, context: Context) -> webob.Response:
    listing = http.Listing(request, context, LIST_EVENTS)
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
    return listing.respond("events", list(map(view.render, found)))
