"""Sends the ledger's events as notifications."""

import threading
from typing import Any

import oslo_messaging as messaging
from nova import rpc
from oslo_log import log as logging

from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.api.views import claim
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.model.claim import Event

LOG = logging.getLogger(__name__)

#: A notifier hides its failures, so it must never give up. With -1, which should
#: mean that, the RabbitMQ driver gives up on a new connection at once.
_FOR_EVER = 2**31 - 1


class Notifications:
    """Has a thread of its own, for a message bus that is down must not stop upkeep."""

    def __init__(self) -> None:
        # Nova's own notifiers are each silenced by one of its notification formats.
        self._notifier = messaging.Notifier(
            rpc.NOTIFICATION_TRANSPORT, f"placeable:{CONF.host}", retry=_FOR_EVER
        )
        self._sending = threading.Thread()

    def send(self, context: Any, events: list[Event]) -> None:
        """While the last batch is stuck, leave these for the ledger to offer again."""
        if events and not self._sending.is_alive():
            self._sending = threading.Thread(
                target=self._send, args=(context, events), daemon=True
            )
            self._sending.start()

    def _send(self, context: Any, events: list[Event]) -> None:
        for event in events:
            self._notifier.info(context, f"placeable.{event.type}", claim.event(event))
        try:
            ledger.call(context, calls.Notified([str(event.id) for event in events]))
        except errors.Error as error:
            LOG.warning("%d notifications will be sent again: %s", len(events), error)
