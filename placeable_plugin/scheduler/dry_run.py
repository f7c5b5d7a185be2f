"""Answers whether a set would fit. Nothing here writes."""

import collections
import dataclasses
from typing import Any

from placeable_plugin.compute import ledger
from placeable_plugin.core import best_fit, ledger_calls, placing, quota, resources
from placeable_plugin.core import scheduler_calls as calls
from placeable_plugin.core.claim import booked
from placeable_plugin.core.refusal import Refusal, Stage
from placeable_plugin.scheduler import asks, health
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.scheduler.snapshot import Snapshot
from placeable_plugin.scheduler.walks import Walks


def dry_run(cloud: Cloud, context: Any, call: calls.DryRun) -> calls.Answer:
    members = placing.members(call.shapes)
    if over := quota.refusal(call.quota, members):
        return calls.Answer(0, 0, over)

    snapshot = cloud.snapshot(context, {shape.project_id for shape in call.shapes})
    for_new_room = asks.for_shapes(snapshot, call.shapes)
    as_creates = [ask.with_holds(snapshot, call.choice) for ask in for_new_room]
    walks = Walks(snapshot, for_new_room)
    outcome = placing.greedy(
        walks.for_creates(), as_creates, members, detail=call.detail
    )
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
    again = for_new_room, members, for_new_room[outcome.refusal.entry]
    holdable: bool | None = _may_hold(snapshot, call, members)
    if holdable and not placing.fits(walks.for_booking(), *again):
        found = placing.exact(walks.for_booking, for_new_room, members)
        holdable = None if found is None else bool(found)
    blocked = (
        not call.choice.named
        and any(p.available or p.consumed for p in snapshot.providers.by_uuid.values())
        and placing.fits(walks.for_creates(ignore_holds=True), *again)
    )
    return dataclasses.replace(
        answer, refusal=outcome.refusal, holdable=holdable, blocked_by_holds=blocked
    )


def check_create(cloud: Cloud, context: Any, call: calls.CheckCreate) -> Refusal | None:
    shape = call.shape
    claims = ledger.call(context, ledger_calls.ListClaims(shape.project_id))
    nodes = {item.hold.node for item in best_fit.chosen(claims, call.choice)}
    snapshot = cloud.snapshot(context, [shape.project_id], only=nodes)
    ask = asks.for_shapes(snapshot, [shape])[0].with_holds(snapshot, call.choice)
    walk = Walks(snapshot, [ask]).for_creates()
    refusal = placing.greedy(walk, [ask], placing.members([shape])).refusal
    if refusal and not nodes <= snapshot.nodes.keys():
        snapshot.require_complete()
    if refusal and refusal.stage is Stage.is_hypervisor:
        health.require_heard(cloud.snapshot(context, ahead="nodes"))
    return refusal


def _may_hold(
    snapshot: Snapshot, call: calls.DryRun, members: list[placing.Member]
) -> bool:
    """Whether the ledger's ceilings would let the project book the set."""
    if call.max_held_percent is None:
        return True
    has = list(booked(claim for claim in snapshot.claims if not claim.drain_host))
    of_project = {name: limit for name, limit in call.quota.items() if ":" not in name}
    if quota.refusal(of_project, members, quota.of_holds(has)):
        return False
    wanted = resources.total(*({"": member.shape.size} for member in members))
    held = resources.total(*(item.hold.held for item in has))
    capacity: collections.Counter[str] = collections.Counter()
    for provider in snapshot.providers.by_uuid.values():
        for name, inventory in provider.inventories.items():
            capacity[name] += inventory.capacity
    return not quota.over_held_limit(
        {name: amount + held[name] for name, amount in wanted.items()},
        capacity,
        call.max_held_percent,
    )
