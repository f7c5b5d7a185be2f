"""Ends the drain holds of servers that have left their host some other way."""

from placeable_plugin.core.model.claim import Booked, booked
from placeable_plugin.core.protocol import ledger_calls, upkeep_calls
from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.context import Context


def end_finished(context: Context, work: upkeep_calls.UpkeepWork) -> None:
    if not work.draining:
        return
    drains = list(booked(ledger.call(context, ledger_calls.FindHolds(drains=True))))
    servers, complete = cells.servers(context, [str(i.shape.drains) for i in drains])

    def has_left(item: Booked) -> bool:
        if server := servers.get(str(item.shape.drains)):
            return bool(server.deleted) or server.host != item.claim.drain_host
        return complete

    if drained := [item.hold.id for item in drains if has_left(item)]:
        ledger.call(context, upkeep_calls.RelocateHolds(drained=drained))
