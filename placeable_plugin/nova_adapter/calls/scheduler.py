"""Calls a scheduler, on Nova's own topic."""

import threading
from concurrent import futures
from typing import Any

import oslo_messaging as messaging
from nova import rpc
from nova.scheduler import rpcapi
from oslo_log import log as logging

from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.protocol import scheduler_calls, wire
from placeable_plugin.nova_adapter import cells

LOG = logging.getLogger(__name__)

TARGET = messaging.Target(
    topic=rpcapi.RPC_TOPIC,
    namespace=wire.SchedulerCall.NAMESPACE,
    version=wire.SchedulerCall.RPC_VERSION,
)

#: With the broker down, oslo.messaging can block until it is back, whatever it is
#: told of time-outs and retries. Up to this many threads wait there in place of the
#: API's own, which must go on renewing claims.
_senders = threading.BoundedSemaphore(256)


#: Schedulers take calls in turn, so one that lacks the plugin does not get them all.
_TRIES = 24
#: The seconds that a scheduler gets to say whether it has the plugin.
_PROBING = 3
_LACKS_PLUGIN = ("UnsupportedVersion", "NoSuchMethod")


def call(
    context: Any,
    request: wire.SchedulerCall[wire.Reply],
    *,
    timeout: float | None = None,
) -> wire.Reply:
    """:param timeout: the most seconds to wait, even while it shows signs of life"""
    LOG.debug("Asking a scheduler for %s", request.call_name)
    for _ in range(_TRIES):
        try:
            return wire.decode(request, _call_once(context, request, timeout))
        except errors.Error:
            raise
        except Exception as exc:  # With the broker down, its driver's errors escape.
            if not _lacks_plugin(exc):
                LOG.error("No scheduler answered %s: %r", request.call_name, exc)
                raise wire.unanswered(request, "The scheduler") from exc
    LOG.error("No scheduler has this version of Placeable. Run placeable-status.")
    raise errors.unavailable("The scheduler")


def probe(context: Any, heard_within: int | None = None) -> dict[str, bool]:
    """For each host whose scheduler answers, whether it has this version of the plugin.

    :param heard_within: ask only those with a heartbeat in so many seconds
    """
    client = rpc.get_client(TARGET)
    probes = {
        host: _send(
            client.prepare(server=host, timeout=_PROBING, retry=1).call,
            context,
            scheduler_calls.PingScheduler(),
        )
        for host in sorted(cells.scheduler_hosts(context, heard_within))
    }
    futures.wait(probes.values(), _PROBING)
    failures = {host: sent.exception() for host, sent in probes.items() if sent.done()}
    return {
        host: failure is None
        for host, failure in failures.items()
        if failure is None or _lacks_plugin(failure)
    }


def _call_once(context: Any, request: wire.Call[Any], timeout: float | None) -> str:
    silence = CONF.placeable.scheduler_timeout
    timeout = timeout or CONF.long_rpc_timeout
    client = rpc.get_client(TARGET).prepare(
        timeout=timeout,
        call_monitor_timeout=silence if timeout > silence else None,
        retry=1,
    )
    sent = _send(client.call, context, request)
    # A walk may be long, so wait for as long as the broker takes messages.
    while not futures.wait([sent], silence / 2).done:
        ping = _send(client.cast, context, scheduler_calls.PingScheduler())
        futures.wait([sent, ping], silence / 2, futures.FIRST_COMPLETED)
        if not sent.done():
            ping.result(timeout=0)
    return sent.result()


def _lacks_plugin(exc: BaseException | None) -> bool:
    return isinstance(exc, messaging.RemoteError) and exc.exc_type in _LACKS_PLUGIN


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
