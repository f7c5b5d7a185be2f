"""Which nodes have left service."""

import datetime
import time
from typing import Any

from oslo_utils import timeutils

from placeable_plugin.compute import cells
from placeable_plugin.conf import CONF
from placeable_plugin.core.room import DISABLED_TRAIT
from placeable_plugin.scheduler.snapshot import Snapshot

#: Down, but not for long enough to move its holds.
DOWN = "down"


class Health:
    def __init__(self, servicegroup: Any) -> None:
        self._servicegroup = servicegroup
        self._last_outage = float("-inf")

    def note_outage(self) -> None:
        """Give every node a new grace period in which to report again."""
        self._last_outage = time.monotonic()

    def out_of_service(self, snapshot: Snapshot) -> dict[str, str]:
        """The reason for each node that takes no servers."""
        reasons, silent, working = {}, {}, 0
        now = timeutils.utcnow()
        patience = datetime.timedelta(seconds=CONF.service_down_time)
        lately = str(now - patience), str(now + patience)
        for uuid, node in snapshot.nodes.items():
            barred = DISABLED_TRAIT in snapshot.providers.by_uuid[uuid].traits
            if not barred and node.is_enabled_and_heard(*lately):
                working += 1
            elif (service := node.service)["forced_down"]:
                reasons[uuid] = "forced_down"
            elif barred or service["disabled"]:
                reasons[uuid] = "disabled"
            elif self._servicegroup.service_is_up(service):
                working += 1
            else:
                silent[uuid] = service["last_seen_up"] or service["created_at"]

        grace = CONF.placeable.silence_grace_period
        control_plane_failed = len(silent) > working or not snapshot.complete
        if control_plane_failed:
            self.note_outage()
        recovering = time.monotonic() - self._last_outage < grace
        calm = not (control_plane_failed or recovering)
        for uuid, heard in silent.items():
            reasons[uuid] = (
                "silent" if calm and timeutils.is_older_than(heard, grace) else DOWN
            )

        # An unknown node may be in a cell that this worker has not loaded.
        unknown = [
            uuid
            for uuid, provider in snapshot.providers.by_uuid.items()
            if (provider.available or provider.consumed) and uuid not in snapshot.nodes
        ]
        if snapshot.complete:
            found = cells.hosts_of(snapshot.context, unknown)
            reasons |= {
                uuid: "deleted" for uuid, (_, deleted) in found.items() if deleted
            }
        return reasons
