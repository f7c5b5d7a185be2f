"""Books holds where running servers already are."""

from placeable_plugin.core import errors
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.change import Plan
from placeable_plugin.core.model.shape import Shape, total_size
from placeable_plugin.core.protocol.ledger_calls import Placed
from placeable_plugin.ledger.db import holds, tables
from placeable_plugin.ledger.db.room import consumers, providers
from placeable_plugin.ledger.db.transaction import Transaction
from placeable_plugin.ledger.guard import following

#: By server: its new hold, and the part of it that the server leaves held.
Adopted = dict[str, tuple[Placed, resources.Amounts]]


def adopt(txn: Transaction, plan: Plan, shapes: list[Shape]) -> Adopted:
    """Lay a hold under each server that a plan adopts, or raise a 409."""
    adopted: Adopted = {}
    if not plan.adopt:
        return adopted
    session = txn.session
    servers = [server for _, server in plan.adopt]
    family = consumers.Family(session, servers)
    touched = set().union(*family.allocations.values())
    known = providers.serving(session, touched)
    dropped = {hold.id for hold in plan.drop}
    have_one = {
        stored.hold.server_id
        for stored in holds.load(session, tables.holds.c.server_id.in_(servers))
        if stored.hold.id not in dropped
    }
    spread = {(entry, hold.node) for hold, entry in plan.keep if not hold.displaced}

    for entry, server in plan.adopt:
        shape, allocation = shapes[entry], family.allocations[server]
        nodes = following.nodes_of(known, allocation)
        if server in have_one:
            raise _conflict("server_has_hold", server, "another hold has it")
        if family.migrations(server) or len(nodes) > 1:
            raise _conflict(
                "server_moving", server, "it is in mid-move", transient=True
            )
        if not nodes:
            raise _conflict("server_not_running", server, "it is on no node")
        size = resources.without_ports(resources.total(allocation))
        amounts = following.under(known, nodes[0], total_size([shape], [1]), allocation)
        if resources.uncovered(size, by=shape.size):
            raise _conflict(
                "hold_too_small", server, f"shapes[{entry}] does not cover it"
            )
        if amounts is None:
            raise _conflict(
                "hold_unplaceable", server, f"its node cannot serve shapes[{entry}]"
            )
        if shape.spread and (entry, nodes[0]) in spread:
            raise _conflict(
                "hold_affinity",
                server,
                f"shapes[{entry}] is spread and has its node",
            )
        spread.add((entry, nodes[0]))
        rest = resources.less(amounts, allocation)
        adopted[server] = Placed(entry, nodes[0], amounts), rest
    txn.require(touched)
    return adopted


def _conflict(
    reason: str, server: str, why: str, *, transient: bool = False
) -> errors.Error:
    message = f"Server {server} cannot be adopted: {why}."
    return errors.Error(409, reason, message, transient, server_id=server)
