"""Sends to a Placement worker that has the plugin, though some may lack it."""

from collections.abc import Callable
from typing import Any

from oslo_log import log as logging

from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls, wire
from placeable_plugin.nova_adapter import private

LOG = logging.getLogger(__name__)

#: With half of the workers lacking the plugin, all of these fail once in 16 million.
_TRIES = 24
#: A connection stays with one worker, so only a new one can reach another.
THEN_HANG_UP = {"Connection": "close"}
#: For a write. If keystoneauth sent it again unseen, the second answer would hide that
#: the first may still land.
ONCE: dict[str, Any] = {"connect_retries": 0, "status_code_retries": 0}


def send(
    method: str, url: str, lacks_plugin: Callable[[Any], bool], **request: Any
) -> Any:
    """Return the first response that does not show a worker without the plugin."""
    adapter = private.placement_adapter()
    for tried in range(_TRIES):
        headers = dict(THEN_HANG_UP) if tried else {}
        response = adapter.request(url, method, headers=headers, **request)
        if not lacks_plugin(response):
            return response
        if not tried:
            LOG.error(
                "The Placement worker that answered %s lacks this version of "
                "Placeable. Have every worker serve placeable_plugin.ledger.wsgi.",
                response.headers.get("x-openstack-request-id"),
            )
    raise errors.unavailable("A Placement worker with Placeable")


def probe(times: int, adapter: Any = None) -> list[Any]:
    """Ping the ledger over so many connections, and return the responses."""
    adapter = adapter or private.placement_adapter()
    path = ledger_calls.PingLedger.path()
    return [
        adapter.post(path, json={}, headers=dict(THEN_HANG_UP), raise_exc=False)
        for _ in range(times)
    ]


def has_no_ledger(response: Any) -> bool:
    """Whether Placement did not know a ledger route. Our own 404s have an error."""
    return response.status_code == 404 and not wire.is_error(response.content)
