"""Which nodes have left service."""

import bisect
import datetime
from collections.abc import Iterable
from typing import NamedTuple

from oslo_utils import timeutils

from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.model.providers import DISABLED_TRAIT
from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.hosts import nodes
from placeable_plugin.scheduler.cloud import Snapshot

#: Down, but not for long enough to move its holds.
DOWN = "down"


class NodeHealth(NamedTuple):
    #: The reason for each node that takes no servers.
    out: dict[str, str]
    #: Whether the control plane is failing, so that silence says nothing of a node.
    outage: bool


def assess(snapshot: Snapshot, *, recovering: bool = False) -> NodeHealth:
    """:param recovering: an outage ended less than a grace period ago"""
    out, outage = _of_services(snapshot, recovering=recovering)
    return NodeHealth(out | _deleted(snapshot), outage)


def rule_out_outage(snapshot: Snapshot) -> None:
    """Raise a 503 if a cell is unread or most nodes look down."""
    snapshot.hosts.require_complete()
    require_heard(snapshot)


def require_heard(snapshot: Snapshot) -> None:
    """Raise a 503 if most nodes look down.

    They do after an outage of the database or the broker, and to a scheduler whose
    clock is wrong.
    """
    out, outage = _of_services(snapshot, recovering=False)
    if outage and snapshot.hosts.complete and list(out.values()).count(DOWN) > 1:
        raise errors.unavailable("Most of the nodes")


def _of_services(snapshot: Snapshot, *, recovering: bool) -> NodeHealth:
    out, silent, reporting = {}, {}, 0
    read_at = snapshot.hosts.read_at
    lately = nodes.lately(read_at)
    for uuid, node in snapshot.hosts.nodes.items():
        barred = DISABLED_TRAIT in snapshot.providers.by_uuid[uuid].traits
        if not barred and node.is_enabled_and_heard(*lately):
            reporting += 1
            continue
        service = node.state(read_at)
        reporting += service.is_up
        if service.forced_down:
            out[uuid] = "forced_down"
        elif barred or service.disabled:
            out[uuid] = "disabled"
        elif not service.is_up:
            silent[uuid] = service.heard

    grace = CONF.placeable.silence_grace_period
    together = _most_within(grace + CONF.service_down_time, silent.values())
    outage = together > reporting or not snapshot.hosts.complete
    for uuid, heard in silent.items():
        lost = not (outage or recovering) and timeutils.is_older_than(heard, grace)
        out[uuid] = "silent" if lost else DOWN
    return NodeHealth(out, outage)


def _most_within(seconds: int, moments: Iterable[datetime.datetime]) -> int:
    """How many of these moments the busiest span of that length has."""
    times = sorted(moment.timestamp() for moment in moments)
    return max(
        (bisect.bisect(times, start + seconds) - i for i, start in enumerate(times)),
        default=0,
    )


def _deleted(snapshot: Snapshot) -> dict[str, str]:
    if not snapshot.hosts.complete:
        return {}
    # An unknown node may be in a cell that this worker has not loaded.
    unknown = [
        uuid
        for uuid, provider in snapshot.providers.by_uuid.items()
        if (provider.available or provider.consumed)
        and uuid not in snapshot.hosts.nodes
    ]
    found = cells.hosts_of(snapshot.context, unknown)
    return {uuid: "deleted" for uuid, (_, deleted) in found.items() if deleted}
