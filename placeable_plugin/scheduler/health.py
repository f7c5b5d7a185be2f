"""Which nodes have left service."""

import bisect
import datetime
import functools
from collections.abc import Iterable
from typing import NamedTuple

from nova import servicegroup
from oslo_utils import timeutils

from placeable_plugin.nova_adapter import cells
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.model.providers import DISABLED_TRAIT
from placeable_plugin.nova_adapter.hosts.view import Snapshot

#: Down, but not for long enough to move its holds.
DOWN = "down"

_servicegroup = functools.cache(servicegroup.API)


class Health(NamedTuple):
    #: The reason for each node that takes no servers.
    out: dict[str, str]
    #: Whether the control plane is failing, so that silence says nothing of a node.
    outage: bool


def assess(snapshot: Snapshot, *, recovering: bool = False) -> Health:
    """:param recovering: an outage ended less than a grace period ago"""
    out, outage = _of_services(snapshot, recovering=recovering)
    return Health(out | _deleted(snapshot), outage)


def rule_out_outage(snapshot: Snapshot) -> None:
    """Call before saying that something does not fit."""
    snapshot.require_complete()
    require_heard(snapshot)


def require_heard(snapshot: Snapshot) -> None:
    """Raise a 503 if most nodes look down.

    They do after an outage of the database or the broker, and to a scheduler whose
    clock is wrong.
    """
    out, outage = _of_services(snapshot, recovering=False)
    if outage and snapshot.complete and list(out.values()).count(DOWN) > 1:
        raise errors.unavailable("Most of the nodes")


def _of_services(snapshot: Snapshot, *, recovering: bool) -> Health:
    out, silent, reporting = {}, {}, 0
    now = snapshot.read_at
    patience = datetime.timedelta(seconds=CONF.service_down_time)
    lately = str(now - patience), str(now + patience)
    for uuid, node in snapshot.nodes.items():
        barred = DISABLED_TRAIT in snapshot.providers.by_uuid[uuid].traits
        if not barred and node.is_enabled_and_heard(*lately):
            reporting += 1
            continue
        service = snapshot.service(uuid)
        is_up = _servicegroup().service_is_up(service)
        reporting += is_up
        if service["forced_down"]:
            out[uuid] = "forced_down"
        elif barred or service["disabled"]:
            out[uuid] = "disabled"
        elif not is_up:
            silent[uuid] = service["last_seen_up"] or service["created_at"]

    grace = CONF.placeable.silence_grace_period
    together = _most_within(grace + CONF.service_down_time, silent.values())
    outage = together > reporting or not snapshot.complete
    for uuid, heard in silent.items():
        lost = not (outage or recovering) and timeutils.is_older_than(heard, grace)
        out[uuid] = "silent" if lost else DOWN
    return Health(out, outage)


def _most_within(seconds: int, moments: Iterable[datetime.datetime]) -> int:
    """How many of these moments the busiest span of that length has."""
    times = sorted(moment.timestamp() for moment in moments)
    return max(
        (bisect.bisect(times, start + seconds) - i for i, start in enumerate(times)),
        default=0,
    )


def _deleted(snapshot: Snapshot) -> dict[str, str]:
    if not snapshot.complete:
        return {}
    # An unknown node may be in a cell that this worker has not loaded.
    unknown = [
        uuid
        for uuid, provider in snapshot.providers.by_uuid.items()
        if (provider.available or provider.consumed) and uuid not in snapshot.nodes
    ]
    found = cells.hosts_of(snapshot.context, unknown)
    return {uuid: "deleted" for uuid, (_, deleted) in found.items() if deleted}
