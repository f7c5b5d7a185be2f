"""Finds nodes for the holds that a claim needs, and has the ledger book them."""

import collections
import dataclasses
from typing import Any

from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.core.walk import empty_cloud, placing
from placeable_plugin.core import errors
from placeable_plugin.core.model import messages, refusal
from placeable_plugin.core.protocol import scheduler_calls as calls
from placeable_plugin.core.model.claim import booked
from placeable_plugin.core.protocol.ledger_calls import Need, Placed, Written
from placeable_plugin.core.walk.walk import Walk
from placeable_plugin.nova_adapter.walk import preparation
from placeable_plugin.scheduler import health
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.scheduler.walks import Walks

#: How often a booking walks before it gives up on winning the race for room.
_ATTEMPTS = 12


def book(cloud: Cloud, context: Any, call: calls.Book) -> Written:
    write, written = call.write, call.written
    for attempt in range(_ATTEMPTS):
        if not (need := written.need):
            return written
        # Rivals weigh hosts alike, so a loser moves further down the list each time.
        found = _place(cloud, context, write.project_id, need, scatter=1 + 2 * attempt)
        if isinstance(found, refusal.Refusal):
            # The room may have gone to this very request, sent twice.
            written = ledger.call(context, write)
            if written.need == need:
                raise messages.error(
                    found, messages.sentence(found, need.shapes[found.entry])
                )
            continue
        try:
            written = ledger.call(context, dataclasses.replace(write, placed=found))
        except errors.Error as error:
            if not error.fields.pop("lost_race", False) or attempt == _ATTEMPTS - 1:
                raise
    if written.need:
        raise errors.claim_busy()
    return written


def _place(
    cloud: Cloud, context: Any, project_id: str, need: Need, *, scatter: int
) -> list[Placed] | refusal.Refusal:
    entries = [entry for entry, count in enumerate(need.wanted) if count]
    snapshot = cloud.snapshot(
        context, [project_id], cells=[need.shapes[entry].cell for entry in entries]
    )
    by_entry = dict(
        zip(
            entries,
            preparation.for_shapes(snapshot, (need.shapes[e] for e in entries)),
            strict=True,
        )
    )
    walks = Walks(snapshot, by_entry.values())
    dropped = set(need.dropped)

    def start() -> Walk:
        walk = walks.for_booking(leaving=dropped)
        for item in booked(snapshot.claims):
            if item.hold.id in dropped and not item.hold.displaced:
                walk.release(item.hold)
        for settled in need.settled:
            walk.room.book(settled.amounts)
            if settled.entry in by_entry:
                walk.keep_apart(by_entry[settled.entry].spread_key, settled.node)
        return walk

    members = placing.members(need.shapes, need.wanted)
    outcome = placing.greedy(start(), by_entry, members, scatter=scatter)
    spots = outcome.spots
    if outcome.refusal:
        found = placing.exact(start, by_entry, members)
        if not isinstance(found, dict):
            health.rule_out_outage(snapshot)
            kinds = [(by_entry[entry], need.wanted[entry]) for entry in entries]
            index = {entry: number for number, entry in enumerate(entries)}
            kept = collections.defaultdict(list)
            for one in need.settled:
                if one.entry in index:
                    kept[index[one.entry]].append(one.node)
            return empty_cloud.correct(outcome.refusal, start(), kinds, kept)
        spots = found
    return [
        Placed(
            member.entry,
            spots[member.number].node,
            spots[member.number].candidate.amounts,
        )
        for member in sorted(members, key=lambda member: member.number)
    ]
