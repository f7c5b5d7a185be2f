"""Puts a hold under a server's allocation: after a move, or to adopt it."""

import functools
from collections.abc import Mapping

from oslo_log import log as logging

from placeable_plugin.core.model import resources, room
from placeable_plugin.core.model.providers import Providers
from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.ledger.db import claims, events, holds, tables
from placeable_plugin.ledger.db.room import arrivals, providers
from placeable_plugin.ledger.db.transaction import Transaction

LOG = logging.getLogger(__name__)


def nodes_of(known: Providers, allocation: Amounts) -> list[str]:
    """The nodes that an allocation is on: two, during an evacuation."""
    roots = [root for root in known.roots if root in allocation]
    sharing = {provider.uuid for provider in known.sharing}
    return [root for root in roots if root not in sharing] or roots


def under(
    known: Providers, node: str, size: Mapping[str, int], allocation: Amounts
) -> Amounts | None:
    """The amounts of a hold of this size on a node, around what is allocated there."""
    serving = known.serving(node)
    homes = {name: p.uuid for p in reversed(serving) for name in p.inventories}
    # Only a port says which network's bandwidth is meant.
    homes = {
        name: homes[name] for name in resources.without_ports(size) if name in homes
    }
    here = {p.uuid: allocation[p.uuid] for p in serving if p.uuid in allocation}
    return room.lay(size, here, homes)


def follow(
    txn: Transaction,
    stored: holds.Stored,
    places: list[Amounts],
    node: str | None = None,
) -> bool:
    """Move a consumed hold after its server, or leave it available where it is.

    :param places: its consumers' allocations. It goes under the first.
    :param node: where the server is, if its allocation does not say
    """
    hold, allocation = stored.hold, places[0]
    known = providers.serving(txn.session, allocation)
    node = node or next(iter(nodes_of(known, allocation)), None)
    amounts = node and under(known, node, resources.total(hold.amounts), allocation)
    if node and amounts and node in allocation and _may_go(txn, stored, node):
        txn.require(amounts)
        free = room.Room(known)
        # What it holds now, which the write under way may have changed.
        for current in holds.by_id(txn.session, [hold.id]).values():
            free.release(current.hold.held)
        if not free.shortages(functools.reduce(resources.less, places, amounts)):
            holds.move(txn, [(hold, stored.claim_key, node, amounts)])
            events.record(
                txn.session,
                [stored.event("moved", hold.server_id, reason="followed_server")],
            )
            LOG.info("Hold %s follows its server to node %s", hold.id, node)
            return True
    txn.touch(hold.amounts)
    holds.update(txn, [hold], server_id=None)
    return False


def _may_go(txn: Transaction, stored: holds.Stored, node: str) -> bool:
    hold = stored.hold
    return not crowds(txn, stored, node) and (
        not stored.has_needs
        or arrivals.brings(txn.session, node, hold.server_id, hold.id)
    )


def displace_if_short(
    txn: Transaction, stored: holds.Stored, places: list[Amounts]
) -> None:
    """Displace a hold that its server left behind, if it now overbooks a provider.

    The server takes its share of a sharing provider with it. Holding that much
    again must not cost another claim its room.
    """
    amounts = stored.hold.amounts
    taken = resources.less(amounts, functools.reduce(resources.less, places, amounts))
    if holds.lacking(txn.session, [taken]):
        holds.displace(txn, stored, "no_room")
        LOG.info("Hold %s is displaced: its server took its room", stored.hold.id)


def crowds(txn: Transaction, stored: holds.Stored, node: str) -> bool:
    """Whether the node has a hold that this one must be spread from."""
    beside = holds.load(
        txn.session,
        tables.holds.c.claim_id == stored.claim_key,
        tables.holds.c.entry == stored.hold.entry,
        tables.holds.c.node == node,
        tables.holds.c.displaced_at.is_(None),
    )
    if not beside:
        return False
    row = txn.session.execute(
        claims.SELECT.where(tables.claims.c.id == stored.claim_key)
    ).one()
    return claims.from_row(row).shapes[stored.hold.entry].spread
