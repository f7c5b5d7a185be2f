"""Calls a scheduler, on Nova's own topic."""

import threading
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
#: told of time-outs and retries. Up to this many threads wait there in place of the
#: API's own, which must go on renewing claims.
_senders = threading.BoundedSemaphore(256)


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
    try:
        sent = _send(client.call, context, request)
        # A walk may be long, so wait for as long as the broker takes messages.
        while not futures.wait([sent], silence / 2).done:
            probe = _send(client.cast, context, scheduler_calls.Ping())
            futures.wait([sent, probe], silence / 2, futures.FIRST_COMPLETED)
            if not sent.done():
                probe.result(timeout=0)
        reply = sent.result()
    except Exception as exc:  # With the broker down, its driver's own errors escape.
        LOG.error("No scheduler answered %s: %r", request.call_name, exc)
        raise errors.unavailable("The scheduler") from exc
    return wire.decode(request, reply)


def _send(method: Any, context: Any, request: wire.Call[Any]) -> futures.Future[str]:
    """Not in a pool, whose threads would keep the process from exiting."""
    sent: futures.Future[str] = futures.Future()

    def run() -> None:
        if not _senders.acquire(blocking=False):
            sent.set_exception(TimeoutError("Too many calls wait for the broker."))
            return
        try:
            body = wire.encode(request).decode()
            sent.set_result(method(context, "serve", name=request.call_name, body=body))
        except Exception as exc:
            sent.set_exception(exc)
        finally:
            _senders.release()

    threading.Thread(target=run, daemon=True).start()
    return sent
