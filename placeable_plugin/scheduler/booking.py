"""Finds nodes for the holds that a claim lacks, and has the ledger book them."""

import collections
import dataclasses
from collections.abc import Collection

from oslo_log import log as logging

from placeable_plugin.core import errors
from placeable_plugin.core.model import messages, shape
from placeable_plugin.core.model.claim import booked
from placeable_plugin.core.model.refusal import Refusal
from placeable_plugin.core.protocol import scheduler_calls as calls
from placeable_plugin.core.protocol.ledger_calls import MissingHolds, Placed, Written
from placeable_plugin.core.walk import empty_cloud, placing
from placeable_plugin.core.walk.hardware.machine import Want
from placeable_plugin.core.walk.walk import Walk
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.context import Context
from placeable_plugin.nova_adapter.flavors import Flavors
from placeable_plugin.scheduler import health, walks
from placeable_plugin.scheduler.cloud import Cloud, Snapshot

LOG = logging.getLogger(__name__)

#: How often a booking walks before it gives up on winning the race for room.
_ROUNDS = 12


def book(cloud: Cloud, context: Context, call: calls.Book) -> Written:
    """Walk, send the whole assignment to the ledger, and walk again if a rival won."""
    write, written = call.write, call.written
    for round_ in range(_ROUNDS):
        if not (missing := written.missing):
            return written
        cells = [one.cell for one in missing.shapes]
        snapshot = cloud.snapshot(context, [write.project_id], cells=cells)
        wanted = _as_of_today(context, missing) if write.rebook else missing
        # Rivals weigh hosts alike, so a loser moves further down the list each time.
        found = _Assignment(snapshot, wanted).find(scatter=1 + 2 * round_)
        if isinstance(found, Refusal):
            LOG.debug("Claim %s does not fit: %s", write.id, found)
            # The room may have gone to this very request, sent twice.
            written = ledger.call(context, write)
            if written.missing == missing:
                raise messages.about_shape(found, missing.shapes)
            continue
        hosts = collections.Counter(
            snapshot.hosts.nodes[one.node].host for one in found
        )
        LOG.debug("Booking holds of claim %s on %s", write.id, dict(hosts))
        placed = dataclasses.replace(
            write, placed=found, judged=snapshot.hardware.generations
        )
        try:
            written = ledger.call(context, placed)
        except errors.Error as error:
            if not error.fields.pop("lost_race", False) or round_ == _ROUNDS - 1:
                raise
    if written.missing:
        raise errors.claim_busy()
    return written


def _as_of_today(context: Context, missing: MissingHolds) -> MissingHolds:
    shapes = list(map(Flavors(context).refreshed, missing.shapes))
    return dataclasses.replace(missing, shapes=shapes)


class _Assignment:
    """The search for nodes for one claim's missing holds, on one snapshot."""

    def __init__(
        self, snapshot: Snapshot, missing: MissingHolds, also: Collection[int] = ()
    ) -> None:
        """:param also: entries to prepare although they lack no hold"""
        self._snapshot, self._missing = snapshot, missing
        entries = [e for e, count in enumerate(missing.wanted) if count or e in also]
        prepared = walks.prepare(snapshot, (missing.shapes[entry] for entry in entries))
        self._by_entry = dict(zip(entries, prepared, strict=True))
        self._walks = walks.Walks(snapshot, prepared)
        self._unadoptable: Refusal | None = None

    def find(self, *, scatter: int) -> list[Placed] | Refusal:
        members = shape.members(self._missing.shapes, self._missing.wanted)
        walk = self._start()
        if self._unadoptable:
            return self._unadoptable
        outcome = placing.greedy(walk, self._by_entry, members, scatter=scatter)
        spots = outcome.spots
        if outcome.refusal:
            found = placing.exact(self._start, self._by_entry, members)
            if not isinstance(found, dict):
                health.rule_out_outage(self._snapshot)
                return self._corrected(outcome.refusal)
            spots = found
        return [
            Placed(entry, spots[number].node, spots[number].candidate.amounts)
            for entry, number, _ in sorted(members, key=lambda member: member.number)
        ]

    def _start(self) -> Walk:
        """A walk on the claim as the write will leave it, but for the missing holds."""
        dropped = set(self._missing.dropped)
        walk = self._walks.for_booking(leaving=dropped)
        for hold, _ in booked(self._snapshot.claims):
            if hold.id in dropped and not hold.displaced:
                walk.release(hold)
        for settled in self._missing.settled:
            walk.room.book(settled.amounts)
            if settled.entry in self._by_entry:
                walk.chooser.keep_apart(self._by_entry[settled.entry], settled.node)
        self._adopt(walk)
        return walk

    def _adopt(self, walk: Walk) -> None:
        """Put hardware holds under running servers, and note one that cannot be."""
        shapes, judge = self._missing.shapes, walk.chooser.hardware
        for server, placed in self._missing.adopted.items():
            needs = shapes[placed.entry].needs
            assert judge and needs
            if drop := judge.adopt(Want(needs, placed.amounts), placed.node, server):
                first = sum(one.count for one in shapes[: placed.entry])
                self._unadoptable = Refusal(
                    *drop, True, "fragmentation", placed.entry, first
                )

    def _corrected(self, refusal: Refusal) -> Refusal:
        """Judge whether the whole claim, with the holds it keeps, could ever fit."""
        kept_entries = {settled.entry for settled in self._missing.settled}
        if not kept_entries <= self._by_entry.keys():
            whole = _Assignment(self._snapshot, self._missing, also=kept_entries)
            return whole._corrected(refusal)
        index = {entry: number for number, entry in enumerate(self._by_entry)}
        kept = collections.defaultdict(list)
        for settled in self._missing.settled:
            kept[index[settled.entry]].append(settled.node)
        kinds = [(one, self._missing.wanted[e]) for e, one in self._by_entry.items()]
        return empty_cloud.correct(refusal, self._start(), kinds, kept)
