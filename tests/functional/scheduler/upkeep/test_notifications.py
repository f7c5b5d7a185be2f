"""Notifications on a real message bus, and while there is none."""

import contextlib
import json

import kombu

from placeable_plugin.sandbox import ports
from tests.functional.ledger.test_ledger_on_mariadb import MariaDBTestCase
from tests.functional.plugin import shape


class TestNotificationBus(MariaDBTestCase):
    def notify_by(self, url):
        self.sandbox.configure(
            "nova.conf",
            "oslo_messaging_notifications.driver=messagingv2",
            f"oslo_messaging_notifications.transport_url={url}",
            "placeable.upkeep_interval=0.5",
        )
        self.sandbox.kill("scheduler")
        self.sandbox.start("scheduler")

    def test_upkeep_goes_on_while_the_bus_is_down_and_no_event_is_lost(self):
        self.nodes("2x4:8192:100")
        a, bus = self.tenant_a, self.sandbox.backend.transport_url()
        with ports.reserve() as deaf:
            self.notify_by("rabbit://{}:{}/".format(*deaf.getsockname()))
            claim = self.book(a, shape(4, 8))
            self.wait_for(lambda: "Connection failed" in self.log("scheduler"))
            self.update_service(self.holds(claim)[0][1], status="disabled")
            self.wait_for(lambda: self.events(a, "moved"))
            self.notify_by(bus)

        # The dead scheduler's leases would take a minute to run out.
        self.sql("UPDATE placeable_events SET notify_at = at WHERE notify_at > at")
        self.wait_for(
            lambda: not self.sql("SELECT 1 FROM placeable_events WHERE notify_at")
        )
        sent = {}
        with (
            kombu.Connection(bus.replace("rabbit", "amqp", 1)) as connection,
            contextlib.closing(connection.channel()) as channel,
        ):
            while message := channel.basic_get("notifications.info", no_ack=True):
                body = json.loads(json.loads(message.body)["oslo.message"])
                sent[body["event_type"]] = body["payload"]
        self.assertEqual({f"placeable.{e['type']}": e for e in self.events(a)}, sent)
