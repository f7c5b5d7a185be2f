"""Finds the holds whose nodes can no longer keep them, and has the ledger move them."""

import datetime
from collections.abc import Mapping

from oslo_log import log as logging

from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.model.claim import Booked, booked
from placeable_plugin.core.model.providers import Inventory, Provider
from placeable_plugin.core.protocol import ledger_calls, upkeep_calls
from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.context import Context
from placeable_plugin.nova_adapter.flavors import Flavors
from placeable_plugin.scheduler import health
from placeable_plugin.scheduler.cloud import Cloud, Snapshot
from placeable_plugin.scheduler.upkeep import relocation
from placeable_plugin.scheduler.upkeep.inspection import Inspection

LOG = logging.getLogger(__name__)

#: How often it plans again when others change the holds or the room under it.
_ROUNDS = 3


def relocate(
    cloud: Cloud,
    inspection: Inspection,
    context: Context,
    work: upkeep_calls.UpkeepWork,
) -> bool:
    """Move, displace or flag holds. Return whether the control plane seems to fail."""
    if not work.projects:
        return False
    snapshot = cloud.snapshot(context, ahead="nodes", every_cell=True)
    out, outage = health.assess(snapshot, recovering=work.recovering)
    if outage:
        note_outage(context)
    providers = snapshot.providers.by_uuid.values()
    flavors = Flavors(context)
    unusable = inspection.run(snapshot, flavors, but=out)
    troubled = {
        *work.troubled,
        *unusable.nodes,
        *(provider.uuid for provider in providers if _is_troubled(provider, out)),
    }
    if not troubled:
        return outage
    found = ledger.call(context, ledger_calls.FindHolds(sorted(troubled)))
    if suspects := list(booked(found)):
        evacuated = _follow_evacuations(
            context, [i for i in suspects if i.hold.node in out]
        )
        in_doubt = (outage or work.recovering) and health.DOWN in out.values()
        grace = datetime.timedelta(seconds=CONF.placeable.silence_grace_period)
        trouble = relocation.Trouble(
            {item.hold.id for item in suspects},
            {node: reason for node, reason in out.items() if reason != health.DOWN},
            evacuated,
            unusable.ineligible,
            work.now,
            grace,
            may_displace=not in_doubt,
        )
        _re_place(cloud, context, suspects, trouble, flavors)
    return outage


def note_outage(context: Context) -> None:
    ledger.call(context, upkeep_calls.NoteOutage(CONF.placeable.silence_grace_period))


def _is_troubled(provider: Provider, out: Mapping[str, str]) -> bool:
    return (
        provider.strands_a_hold
        or (provider.uuid in out and bool(provider.available or provider.consumed))
        or any(map(_lacks_room, provider.inventories.values()))
    )


def _lacks_room(inventory: Inventory) -> bool:
    return inventory.room < 0 and bool(inventory.overbooked_by or inventory.held)


def _follow_evacuations(context: Context, stranded: list[Booked]) -> set[str]:
    """Move holds after their servers, and return the ids of those that could not go."""
    holds = {hold.server_id: hold for hold, _ in stranded if hold.server_id}
    left = set()
    for server in cells.servers(context, holds)[0].values() if holds else ():
        hold, is_settled = holds[server.id], not (server.task_state or server.deleted)
        if is_settled and server.node not in (None, hold.node):
            follow = upkeep_calls.FollowServer(hold.id, server.id, str(server.node))
            if ledger.call(context, follow):
                LOG.info("Hold %s follows its server to host %s", hold.id, server.host)
            else:
                left.add(hold.id)
    return left


def _re_place(
    cloud: Cloud,
    context: Context,
    suspects: list[Booked],
    trouble: relocation.Trouble,
    flavors: Flavors,
) -> None:
    projects = {item.claim.project_id for item in suspects}
    in_cells = {item.shape.cell for item in suspects}
    for round_ in range(1, _ROUNDS + 1):
        snapshot = cloud.snapshot(context, projects, cells=in_cells)
        plan = relocation.plan(snapshot, trouble, flavors)
        try:
            if plan.moves or plan.flags:
                ledger.call(context, plan)
        except errors.Error as error:
            if error.reason != "stale" or round_ == _ROUNDS:
                raise
        else:
            return _log(snapshot, plan)


def _log(snapshot: Snapshot, plan: upkeep_calls.RelocateHolds) -> None:
    nodes = snapshot.hosts.nodes
    for move in plan.moves:
        origin = nodes[move.origin].host if move.origin in nodes else move.origin
        outcome = f"moves to {nodes[move.to.node].host}" if move.to else "is displaced"
        LOG.info(
            "Hold %s leaves %s (%s), and %s", move.hold_id, origin, move.reason, outcome
        )
