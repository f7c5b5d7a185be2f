"""Calls a scheduler, on Nova's own topic."""

from concurrent import futures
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

#: With the broker down, oslo.messaging can block until it is back, whatever it is
#: told of time-outs and retries. These threads wait there in place of the API's,
#: which must go on renewing claims. They are made as they are needed.
_senders = futures.ThreadPoolExecutor(256, "placeable-rpc")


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
    sent = _send(client.call, context, request)
    try:
        # A walk may be long, so wait for as long as the broker takes messages.
        while not futures.wait([sent], silence / 2).done:
            _send(client.cast, context, scheduler_calls.Ping()).result(silence / 2)
        reply = sent.result()
    except Exception as exc:  # With the broker down, its driver's own errors escape.
        sent.cancel()
        LOG.error("No scheduler answered %s: %r", request.call_name, exc)
        raise errors.unavailable("The scheduler") from exc
    return wire.decode(request, reply)


def _send(method: Any, context: Any, request: wire.Call[Any]) -> futures.Future[str]:
    body = wire.encode(request).decode()
    return _senders.submit(method, context, "serve", name=request.call_name, body=body)
