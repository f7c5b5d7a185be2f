"""``GET /``: what the operator has enabled, and the limits."""

import webob

from placeable_plugin.api import http
from placeable_plugin.api.views import capability as view
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls, scheduler_calls
from placeable_plugin.nova_adapter.calls import ledger, scheduler
from placeable_plugin.nova_adapter.context import Context


def index(
    capabilities: list[str], request: webob.Request, context: Context
) -> webob.Response:
    try:
        if capabilities:
            # So that no client takes an outage for a cloud without the feature.
            ledger.call(context, ledger_calls.PingLedger())
            silence = CONF.placeable.scheduler_timeout
            scheduler.call(context, scheduler_calls.PingScheduler(), timeout=silence)
    except errors.Error as error:
        # Claims can still be read, renewed and deleted without a scheduler.
        error.fields["capabilities"] = capabilities
        raise
    return http.respond(view.render(capabilities))
