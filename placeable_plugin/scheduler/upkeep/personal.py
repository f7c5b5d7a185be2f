"""Ends the holds that were kept for one server, once it can no longer come."""

from placeable_plugin.core.admission import quota
from placeable_plugin.core.model.claim import Booked, booked
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol import ledger_calls, upkeep_calls
from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.context import Context


def end_needless(context: Context, work: upkeep_calls.UpkeepWork) -> None:
    """A drain's hold goes once its server has left. Any other is displaced."""
    if not work.has_personal_holds:
        return
    items = list(booked(ledger.call(context, ledger_calls.FindHolds(personal=True))))
    servers, complete = cells.servers(context, list(map(_server, items)))

    drained, moves = [], []
    for item in (item for item in items if complete or _server(item) in servers):
        server, hold = servers.get(_server(item)), item.hold
        if item.shape.drains:
            if not server or server.deleted or server.host != item.claim.drain_host:
                drained.append(hold.id)
        elif hold.state == "available" and (reason := _why_not(server, item.shape)):
            moves.append(upkeep_calls.Relocation(hold.id, hold.node, reason, None))
    if drained or moves:
        ledger.call(context, upkeep_calls.RelocateHolds(moves, drained=drained))


def _why_not(server: cells.StoredServer | None, step: Shape) -> str | None:
    """Why a hold for a server's resize or unshelve may not stay."""
    if not server or server.deleted:
        return "server_deleted"
    # Its quota is the server's own plus the step's, which must still cover it.
    cost = quota.of_server(step)
    is_paid_for = (
        server.cpus + cost["cores"] >= step.flavor.cpus
        and server.memory + cost["ram"] >= step.flavor.memory
    )
    is_settled = server.is_at_rest and not server.may_revert
    return "server_shrunk" if is_settled and not is_paid_for else None


def _server(item: Booked) -> str:
    return str(item.shape.drains or item.shape.for_server)
