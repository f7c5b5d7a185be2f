"""Reads what the ledger knows of nodes' hardware."""

from collections.abc import Collection

import msgspec
import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core.model.hardware import (
    Arrival,
    HardwareHold,
    Needs,
    NodeHardware,
    Part,
)
from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import holds, tables
from placeable_plugin.ledger.db.room import arrivals

_holds, _arrivals, _handovers = tables.holds, tables.arrivals, tables.handovers
_providers, _roots = private.providers, private.providers.alias()

_TREES = sa.select(
    _roots.c.uuid, _roots.c.generation, _providers.c.uuid, _providers.c.name
).join_from(_roots, _providers, _providers.c.root_provider_id == _roots.c.id)

_IN_PLACE = (
    sa.exists()
    .where(
        _handovers.c.server_id == _arrivals.c.server_id,
        arrivals.allocated_there(_handovers.c.migration_id),
    )
    .correlate_except(_handovers)
)

_HAS_LEFT_A_HOLD = sa.exists().where(
    _handovers.c.server_id == _holds.c.server_id, _handovers.c.apart.is_not(None)
)


def read(session: orm.Session, nodes: Collection[str]) -> dict[str, NodeHardware]:
    found: dict[str, NodeHardware] = {}
    trees = session.execute(_TREES.where(_roots.c.uuid.in_(nodes)))
    for node, generation, provider, name in trees:
        hardware = found.setdefault(node, NodeHardware(generation))
        if provider != node:
            hardware.provider_names[provider] = name

    #: By hold id: the node to which it may follow its server, and that allocation.
    coming: dict[str, list[tuple[str, str, Amounts]]] = {}
    there = _arrivals.c.node.in_(found), arrivals.PRESENT
    for row in session.execute(
        sa.select(_arrivals, _IN_PLACE.label("in_place")).where(*there)
    ):
        needs = msgspec.convert(row.needs, Needs)
        arrival = Arrival(row.server_id, needs, row.amounts, bool(row.in_place))
        found[row.node].arrivals.append(arrival)
        if row.brings:
            coming.setdefault(row.brings, []).append(
                (row.node, row.server_id, row.amounts)
            )

    which: sa.ColumnElement[bool] = _holds.c.node.in_(found)
    if coming:
        which |= _holds.c.uuid.in_(coming)
    query = sa.select(_holds.c.uuid, _holds.c.needs, _HAS_LEFT_A_HOLD)
    rows = {r.uuid: r for r in session.execute(query.where(which, arrivals.WITH_NEEDS))}
    for stored in holds.load(session, which, arrivals.WITH_NEEDS) if rows else ():
        hold = stored.hold
        if hold.id not in rows:
            continue  # It came after the generations were read, which are now stale.
        _, needs, apart = rows[hold.id]
        part: Part = "old" if hold.migration_id else "new" if apart else "both"
        places = {
            node: amounts
            for node, server, amounts in coming.get(hold.id, ())
            if server == hold.server_id and not hold.migration_id
        } | {hold.node: hold.amounts}
        for node in places.keys() & found.keys():
            found[node].holds.append(
                HardwareHold(
                    hold.id,
                    stored.claim_id,
                    hold.serial,
                    msgspec.convert(needs, Needs),
                    places[node],
                    hold.server_id,
                    part,
                    hold.overbooked and node == hold.node,
                )
            )
    return found
