"""Calls a scheduler, on Nova's own topic."""

from typing import Any

import oslo_messaging as messaging
from nova import rpc
from nova.scheduler import rpcapi
from oslo_log import log as logging

from placeable_plugin.conf import CONF
from placeable_plugin.core import errors, scheduler_calls, wire

LOG = logging.getLogger(__name__)

TARGET = messaging.Target(
    topic=rpcapi.RPC_TOPIC,
    namespace=scheduler_calls.NAMESPACE,
    version=scheduler_calls.VERSION,
)


def call(
    context: Any, request: wire.Call[wire.Reply], *, quick: bool = False
) -> wire.Reply:
    """:param quick: the call does no work, so it has no reason to take long"""
    silence = CONF.placeable.scheduler_timeout
    client = rpc.get_client(TARGET).prepare(
        timeout=silence if quick else CONF.long_rpc_timeout,
        call_monitor_timeout=None if quick else silence,
        retry=1,
    )
    body = wire.encode(request).decode()
    try:
        reply = client.call(context, "serve", name=request.call_name, body=body)
    except Exception as exc:  # With the broker down, its driver's own errors escape.
        LOG.error("No scheduler answered %s: %s", request.call_name, exc)
        raise errors.unavailable("The scheduler") from exc
    return wire.decode(request, reply)
