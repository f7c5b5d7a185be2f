"""Ends the holds that were kept for one server, once it can no longer come."""

from placeable_plugin.core.model.claim import Booked, booked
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

    def is_needless(item: Booked) -> bool:
        if not (server := servers.get(_server(item))):
            return complete
        has_left = item.shape.drains and server.host != item.claim.drain_host
        return bool(server.deleted or has_left)

    needless = list(filter(is_needless, items))
    drained = [item.hold.id for item in needless if item.shape.drains]
    moves = [
        upkeep_calls.Relocation(item.hold.id, item.hold.node, "server_deleted", None)
        for item in needless
        if item.shape.for_server and item.hold.state == "available"
    ]
    if drained or moves:
        ledger.call(context, upkeep_calls.RelocateHolds(moves, drained=drained))


def _server(item: Booked) -> str:
    return str(item.shape.drains or item.shape.for_server)
