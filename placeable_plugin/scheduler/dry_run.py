"""Answers whether a set would fit. Nothing here writes."""

import collections
import dataclasses
from typing import Any

from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.core.walk import best_fit, empty_cloud, placing
from placeable_plugin.core.protocol import ledger_calls
from placeable_plugin.core.admission import quota
from placeable_plugin.core.model import resources
from placeable_plugin.core.protocol import scheduler_calls as calls
from placeable_plugin.core.model.claim import booked
from placeable_plugin.core.model.refusal import Refusal, Stage
from placeable_plugin.core.walk.walk import Walk
from placeable_plugin.nova_adapter.walk import preparation
from placeable_plugin.scheduler import health
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.nova_adapter.hosts.view import Snapshot
from placeable_plugin.scheduler.walks import Walks


def dry_run(cloud: Cloud, context: Any, call: calls.DryRun) -> calls.Answer:
    members = placing.members(call.shapes)
    if over := quota.refusal(call.quota, members):
        return calls.Answer(0, 0, over)

    snapshot = cloud.snapshot(
        context,
        {shape.project_id for shape in call.shapes},
        cells=[shape.cell for shape in call.shapes],
        with_floors=not call.drain,  # No floor refuses a move.
    )
    for_new_room = preparation.for_shapes(snapshot, call.shapes)
    as_creates = [ask.with_holds(snapshot, call.choice) for ask in for_new_room]
    walks = Walks(snapshot, for_new_room)

    def for_booking() -> Walk:
        return _relocating(walks, snapshot, as_creates, call.holds)

    start = for_booking if call.drain else walks.for_creates
    outcome = placing.greedy(start(), as_creates, members, detail=call.detail)
    answer = calls.Answer(
        placed=len(outcome.spots),
        held=sum(spot.hold is not None for spot in outcome.spots.values()),
        hosts={
            number: [snapshot.nodes[node].host for node in nodes]
            for number, nodes in outcome.best.items()
        },
    )
    if not outcome.refusal:
        return answer

    health.rule_out_outage(snapshot)
    kinds = [(ask, ask.shape.count) for ask in as_creates]
    refusal = empty_cloud.correct(outcome.refusal, start(), kinds)
    again = for_new_room, members, for_new_room[refusal.entry]
    holdable: bool | None = not refusal.too_large and _may_hold(snapshot, call, members)
    if holdable and not placing.fits(for_booking(), *again):
        found = placing.exact(for_booking, for_new_room, members)
        holdable = None if found is None else bool(found)
    blocked = (
        not (call.choice.named or refusal.too_large)
        and refusal.stage is not Stage.capacity_guard
        and any(p.available or p.consumed for p in snapshot.providers.by_uuid.values())
        and placing.fits(walks.for_creates(ignore_holds=True), *again)
    )
    return dataclasses.replace(
        answer, refusal=refusal, holdable=holdable, blocked_by_holds=blocked
    )


def check_create(cloud: Cloud, context: Any, call: calls.CheckCreate) -> Refusal | None:
    shape = call.shape
    claims = ledger.call(context, ledger_calls.ListClaims(shape.project_id))
    nodes = {item.hold.node for item in best_fit.chosen(claims, call.choice)}
    snapshot = cloud.snapshot(context, [shape.project_id], only=nodes)
    ask = preparation.for_shapes(snapshot, [shape])[0].with_holds(snapshot, call.choice)
    walk = Walks(snapshot, [ask]).for_creates()
    refusal = placing.greedy(walk, [ask], placing.members([shape])).refusal
    if refusal and not nodes <= snapshot.nodes.keys():
        snapshot.require_complete()
    if refusal and refusal.stage is Stage.is_hypervisor:
        health.require_heard(cloud.snapshot(context, ahead="nodes"))
    return refusal


def _relocating(
    walks: Walks,
    snapshot: Snapshot,
    by_entry: list[preparation.Ask],
    holds: dict[int, list[str]],
) -> Walk:
    """Start a booking's walk, in which some entries stand for holds that must move."""
    leaving = {id_: entry for entry, ids in holds.items() for id_ in ids}
    walk = walks.for_booking(leaving)
    everyone = list(booked(snapshot.claims)) if leaving else []
    entries = {
        (claim.id, hold.entry): leaving[hold.id]
        for hold, claim in everyone
        if hold.id in leaving
    }
    for hold, claim in everyone:
        entry = entries.get((claim.id, hold.entry))
        if entry is not None and not (hold.displaced or hold.id in leaving):
            walk.keep_apart(by_entry[entry].spread_key, hold.node)
    return walk


def _may_hold(
    snapshot: Snapshot, call: calls.DryRun, members: list[placing.Member]
) -> bool:
    """Whether the ledger's ceilings would let the project book the set."""
    if call.max_held_percent is None:
        return True
    has = list(booked(claim for claim in snapshot.claims if not claim.drain_host))
    if quota.refusal(call.quota, members, quota.of_holds(has)):
        return False
    wanted = resources.total(*({"": member.shape.size} for member in members))
    if snapshot.floors.bars(call.project_id, resources.dimensions(wanted)):
        return False
    held = resources.total(*(item.hold.held for item in has))
    capacity: collections.Counter[str] = collections.Counter()
    for provider in snapshot.providers.by_uuid.values():
        for name, inventory in provider.inventories.items():
            capacity[name] += inventory.full_capacity
    return not quota.over_held_limit(
        {name: amount + held[name] for name, amount in wanted.items()},
        capacity,
        call.max_held_percent,
    )
