"""The ``fake:/`` transport of the embedded backend.

oslo.messaging's own polls every 50 ms and passes live objects. This one delivers
at once, and puts requests, replies and exceptions through JSON as a broker does.
"""

import queue
import random
from collections.abc import Callable
from typing import Any

import oslo_messaging
from oslo_messaging._drivers import base, common, impl_fake
from oslo_serialization import jsonutils

# As on an AMQP topic exchange, a server of this name gets every server's messages.
ANY_SERVER = "#"

_listeners: list["Listener"] = []


def install() -> None:
    impl_fake.FakeDriver = Driver


def _through_json(value: Any) -> Any:
    return jsonutils.loads(jsonutils.dumps(value))


class Message(base.RpcIncomingMessage):
    def __init__(self, ctxt: Any, message: Any, server: str | None) -> None:
        super().__init__(_through_json(ctxt), _through_json(message))
        self.server = server
        self.replies: queue.SimpleQueue[tuple[Any, str | None]] = queue.SimpleQueue()

    def reply(self, reply: Any = None, failure: Any = None) -> None:
        serialized = common.serialize_remote_exception(failure) if failure else None
        self.replies.put((_through_json(reply), serialized))

    def requeue(self) -> None:
        """Only notification listeners requeue, and there are none."""

    def heartbeat(self) -> None:
        """The caller is in this process, so it cannot outlive the server."""


class Listener(base.Listener):
    def __init__(self, target: oslo_messaging.Target) -> None:
        super().__init__(batch_size=1, batch_timeout=None)
        self.target = target

    def start(self, on_incoming_callback: Callable[[Any], None]) -> None:
        self.deliver = on_incoming_callback
        _listeners.append(self)

    def stop(self) -> None:
        _listeners.remove(self)

    def cleanup(self) -> None:
        """A listener holds nothing."""

    def hears(self, target: oslo_messaging.Target) -> bool:
        if target.topic != self.target.topic:
            return False
        return not target.server or self.target.server in (target.server, ANY_SERVER)


class Driver(base.BaseDriver):
    def send(
        self,
        target: oslo_messaging.Target,
        ctxt: Any,
        message: Any,
        wait_for_reply: bool | None = None,
        timeout: float | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        listeners = [listener for listener in _listeners if listener.hears(target)]
        if listeners and not target.fanout:
            listeners = [random.choice(listeners)]
        incoming = None
        for listener in listeners:
            incoming = Message(ctxt, message, target.server)
            listener.deliver([incoming])
        if not wait_for_reply:
            return None
        if incoming is None:
            raise oslo_messaging.MessagingTimeout(f"Nothing serves {target}")
        try:
            reply, failure = incoming.replies.get(timeout=timeout)
        except queue.Empty:
            raise oslo_messaging.MessagingTimeout(f"No reply from {target}") from None
        if failure:
            allowed = self._allowed_remote_exmods
            raise common.deserialize_remote_exception(failure, allowed)
        return reply

    def listen(self, target: oslo_messaging.Target, *args: Any, **kwargs: Any) -> Any:
        return Listener(target)

    def send_notification(self, *args: Any, **kwargs: Any) -> None:
        """Nothing outside this process could listen. The log driver shows them."""

    def listen_for_notifications(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("notification listeners need the servers backend")

    def cleanup(self) -> None:
        """A driver holds nothing."""
