"""Reads whole providers, leaving out those that the caller has already."""

import collections
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy import orm

from placeable_plugin.core.model.providers import SHARING_TRAIT, Provider, Providers
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import tables
from placeable_plugin.ledger.db.room import arrivals, held, inventories

_providers, _inventories = private.providers, private.inventories
_classes, _allocations = private.classes, private.allocations
_roots = _providers.alias("roots")
_UUIDS: sa.BindParameter[list[str]] = sa.bindparam("uuids", expanding=True)


def _names(links: sa.Table, column: str, names: sa.Column[str]) -> sa.Select[Any]:
    return (
        sa.select(_providers.c.uuid, names)
        .join_from(_providers, links, links.c.resource_provider_id == _providers.c.id)
        .join(names.table, names.table.c.id == links.c[column])
        .where(_providers.c.uuid.in_(_UUIDS))
    )


_TRAITS = _names(private.provider_traits, "trait_id", private.traits.c.name)
_AGGREGATES = _names(
    private.provider_aggregates, "aggregate_id", private.aggregates.c.uuid
)

_links, _amounts = private.provider_aggregates, tables.amounts

_STOCKED = sa.exists().where(
    _inventories.c.resource_provider_id == _providers.c.id,
    _inventories.c.resource_class_id == _classes.c.id,
)
_HOLDS = (
    sa.select(
        _amounts.c.provider,
        _amounts.c.provider == tables.holds.c.node,
        sa.func.sum(held.TAKEN),
        sa.func.min(_STOCKED),
    )
    .select_from(held.AMOUNTS)
    .where(_amounts.c.provider.in_(_UUIDS))
    .group_by(tables.holds.c.id, tables.holds.c.node, _amounts.c.provider)
)

# Whatever adds an allocation or held room raises the generation, and whatever
# removes one lowers a count. Old microversions set aggregates without either.
# It is one column because the driver's cost for each value is most of the time.
_STAMPS = sa.select(
    sa.func.json_array(
        _providers.c.id,
        sa.func.substr(_providers.c.uuid, 1, 8),
        _providers.c.root_provider_id,
        _providers.c.generation,
        sa.select(sa.func.count())
        .where(_allocations.c.resource_provider_id == _providers.c.id)
        .scalar_subquery(),
        sa.select(sa.func.count())
        .where(_amounts.c.provider == _providers.c.uuid)
        .scalar_subquery(),
        sa.select(sa.func.group_concat(_links.c.aggregate_id))
        .where(_links.c.resource_provider_id == _providers.c.id)
        .scalar_subquery(),
    )
)
# Expiry frees room with no write, and these amounts stay until upkeep comes.
_LAPSED = (
    sa.select(_providers.c.id, sa.func.count())
    .select_from(tables.claims)
    .join(tables.holds, tables.holds.c.claim_id == tables.claims.c.id)
    .join(_amounts, _amounts.c.hold_id == tables.holds.c.id)
    .join(_providers, _providers.c.uuid == _amounts.c.provider)
    .where(
        tables.claims.c.ended_at.is_(None), tables.claims.c.expires_at <= tables.Now()
    )
    .group_by(_providers.c.id)
    .prefix_with("STRAIGHT_JOIN", dialect="mysql")
)
_IDENTITIES = (
    sa.select(
        _providers.c.id,
        _providers.c.uuid,
        _roots.c.uuid,
        _providers.c.generation,
        arrivals.has_hardware_holds(_providers.c.uuid),
    )
    .join_from(_providers, _roots, _roots.c.id == _providers.c.root_provider_id)
    .where(_providers.c.id.in_(sa.bindparam("ids", expanding=True)))
)


def with_trait(name: str) -> sa.Select[Any]:
    """The ids of the providers that have a trait."""
    links = private.provider_traits
    return (
        sa.select(links.c.resource_provider_id)
        .join(private.traits, private.traits.c.id == links.c.trait_id)
        .where(private.traits.c.name == name)
    )


_STAMPS_SERVING = sa.union(
    _STAMPS.where(
        _roots.c.id == _providers.c.root_provider_id, _roots.c.uuid.in_(_UUIDS)
    ),
    _STAMPS.where(_providers.c.id.in_(with_trait(SHARING_TRAIT))),
)


def read(
    session: orm.Session,
    nodes: Iterable[str] | None = None,
    known: Iterable[str] = (),
) -> tuple[list[Provider], list[str]]:
    """Return the providers whose stamps are not known, and the stamps that are gone.

    :param nodes: read only these trees, and the sharing providers
    """
    current = _stamps(session, nodes)
    known = set(known)
    gone = list(known - current)
    wanted = {_id_in(stamp): stamp for stamp in current - known}
    if not wanted:
        return [], gone

    identities = sorted(session.execute(_IDENTITIES, {"ids": list(wanted)}))
    uuids = [uuid for _, uuid, *_ in identities]
    by_provider = inventories.read(session, uuids)
    traits, aggregates = (
        _grouped(session.execute(query, {"uuids": uuids}))
        for query in (_TRAITS, _AGGREGATES)
    )
    on_it = session.execute(_HOLDS, {"uuids": uuids}).all()
    holds = _grouped((uuid, taken) for uuid, is_node, taken, _ in on_it if is_node)
    stranding = {uuid for uuid, *_, stocked in on_it if not stocked}
    return [
        Provider(
            uuid,
            root,
            wanted[id_],
            frozenset(traits[uuid]),
            frozenset(aggregates[uuid]),
            by_provider[uuid],
            available=holds[uuid].count(0),
            consumed=len(holds[uuid]) - holds[uuid].count(0),
            strands_a_hold=uuid in stranding,
            generation=generation,
            has_hardware_holds=bool(has_hardware_holds),
        )
        for id_, uuid, root, generation, has_hardware_holds in identities
    ], gone


def serving(session: orm.Session, nodes: Iterable[str]) -> Providers:
    return Providers(read(session, nodes)[0])


def _stamps(session: orm.Session, nodes: Iterable[str] | None) -> set[str]:
    connection = session.connection()
    if nodes is None:
        stamps = connection.scalars(_STAMPS).all()
    else:
        stamps = connection.scalars(_STAMPS_SERVING, {"uuids": list(nodes)}).all()
    lapsed: dict[int, int] = dict(connection.execute(_LAPSED).all())
    if lapsed:
        return {f"{stamp}{lapsed.get(_id_in(stamp), '')}" for stamp in stamps}
    return set(stamps)


def _id_in(stamp: str) -> int:
    return int(stamp[1 : stamp.index(",")])


def _grouped(pairs: Iterable[Any]) -> dict[str, list[Any]]:
    groups = collections.defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
