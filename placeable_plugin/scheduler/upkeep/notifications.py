"""Sends the ledger's events as notifications."""

import threading

from oslo_log import log as logging

from placeable_plugin.core import errors
from placeable_plugin.core.model.event import Event
from placeable_plugin.core.protocol import upkeep_calls
from placeable_plugin.nova_adapter.calls import ledger, notifications
from placeable_plugin.nova_adapter.context import Context

LOG = logging.getLogger(__name__)


class Outbox:
    """Sends from a thread of its own, so that a broker that is down stops no pass."""

    def __init__(self) -> None:
        self._notify = notifications.sender()
        self._sending = threading.Thread()

    def send(self, context: Context, events: list[Event]) -> None:
        """While the last batch is stuck, leave these for the ledger to offer again."""
        if events and not self._sending.is_alive():
            self._sending = threading.Thread(
                target=self._send, args=(context, events), daemon=True
            )
            self._sending.start()

    def _send(self, context: Context, events: list[Event]) -> None:
        for event in events:
            self._notify(context, event)
        try:
            ledger.call(
                context, upkeep_calls.MarkNotified([str(event.id) for event in events])
            )
        except errors.Error as error:
            LOG.warning("%d notifications will be sent again: %s", len(events), error)
