"""Sends events on Nova's notification transport."""

from collections.abc import Callable
from typing import Any

import oslo_messaging as messaging
from nova import rpc

from placeable_plugin.conf import CONF
from placeable_plugin.core.model.event import Event

#: A notifier hides its failures, so it must never give up. With -1, which should
#: mean that, the RabbitMQ driver gives up on a new connection at once.
_FOR_EVER = 2**31 - 1


def sender() -> Callable[[Any, Event], None]:
    """A function that takes a context and an event, and returns once that is sent."""
    # Nova's own notifiers are each silenced by one of its notification formats.
    notifier = messaging.Notifier(
        rpc.NOTIFICATION_TRANSPORT, f"placeable:{CONF.host}", retry=_FOR_EVER
    )
    return lambda context, event: notifier.info(
        context, f"placeable.{event.type}", event.to_dict()
    )
