"""Answers whether a set would fit. Nothing here writes."""

import dataclasses

from oslo_log import log as logging

from placeable_plugin.core.admission import quota
from placeable_plugin.core.admission.projection import Projection
from placeable_plugin.core.model import shape
from placeable_plugin.core.model.claim import booked
from placeable_plugin.core.model.refusal import Refusal, Stage
from placeable_plugin.core.protocol import ledger_calls
from placeable_plugin.core.protocol import scheduler_calls as calls
from placeable_plugin.core.walk import best_fit, empty_cloud, placing
from placeable_plugin.core.walk.walk import Walk
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.context import Context
from placeable_plugin.scheduler import health, walks
from placeable_plugin.scheduler.cloud import Cloud, Snapshot

LOG = logging.getLogger(__name__)


def dry_run(cloud: Cloud, context: Context, call: calls.DryRun) -> calls.Answer:
    """Check quota and walk as creates would. If that fails, say what a booking gets."""
    if over := quota.refusal(call.quota, shape.members(call.shapes)):
        LOG.debug("The dry run is over quota: %s", over)
        return calls.Answer(0, 0, over)
    snapshot = cloud.snapshot(
        context,
        {one.project_id for one in call.shapes},
        cells=[one.cell for one in call.shapes],
        with_floors=not call.is_drain,  # No floor refuses a drain's moves.
    )
    question = _Question(snapshot, call)
    answer = question.as_creates()
    LOG.debug(
        "The dry run placed %d members: %s", answer.placed, answer.refusal or "all"
    )
    if not answer.refusal:
        return answer
    health.rule_out_outage(snapshot)
    refusal = question.corrected(answer.refusal)
    return dataclasses.replace(
        answer,
        refusal=refusal,
        holdable=question.is_holdable(refusal),
        blocked_by_holds=question.is_blocked_by_holds(refusal),
    )


def check_create(
    cloud: Cloud, context: Context, call: calls.CheckCreate
) -> Refusal | None:
    """Whether the holds that a create names would take it now."""
    project_id = call.shape.project_id
    claims = ledger.call(context, ledger_calls.ListClaims(project_id))
    nodes = {item.hold.node for item in best_fit.chosen(claims, call.choice)}
    snapshot = cloud.snapshot(context, [project_id], only=nodes)
    (prepared,) = walks.prepare(snapshot, [call.shape])
    prepared = walks.with_holds(snapshot, prepared, call.choice)
    walk = walks.Walks(snapshot, [prepared]).for_creates()
    refusal = placing.greedy(walk, [prepared], shape.members([call.shape])).refusal
    if refusal and not nodes <= snapshot.hosts.nodes.keys():
        snapshot.hosts.require_complete()
    if refusal and refusal.stage is Stage.is_hypervisor:
        health.require_heard(cloud.snapshot(context, ahead="nodes"))
    return refusal


class _Question:
    """The walks that one dry run may need, all on one snapshot."""

    def __init__(self, snapshot: Snapshot, call: calls.DryRun) -> None:
        self._snapshot, self._call = snapshot, call
        self._members = shape.members(call.shapes)
        self._for_new_room = walks.prepare(snapshot, call.shapes)
        self._with_holds = [
            walks.with_holds(snapshot, one, call.choice) for one in self._for_new_room
        ]
        self._walks = walks.Walks(snapshot, self._for_new_room)

    def as_creates(self) -> calls.Answer:
        outcome = placing.greedy(
            self._start(), self._with_holds, self._members, detail=self._call.detail
        )
        nodes = self._snapshot.hosts.nodes
        return calls.Answer(
            placed=len(outcome.spots),
            held=sum(spot.hold is not None for spot in outcome.spots.values()),
            refusal=outcome.refusal,
            hosts={
                n: [nodes[one].host for one in best] for n, best in outcome.best.items()
            },
        )

    def corrected(self, refusal: Refusal) -> Refusal:
        kinds = [(one, one.shape.count) for one in self._with_holds]
        return empty_cloud.correct(refusal, self._start(), kinds)

    def is_holdable(self, refusal: Refusal) -> bool | None:
        """Whether the set could be booked, or None if the search cannot tell."""
        if refusal.too_large or not self._is_admitted():
            return False
        if self._fits_in_new_room(self._start_booking(), refusal):
            return True
        found = placing.exact(self._start_booking, self._for_new_room, self._members)
        return None if found is None else bool(found)

    def is_blocked_by_holds(self, refusal: Refusal) -> bool:
        providers = self._snapshot.providers.by_uuid.values()
        return (
            not (self._call.choice.named or refusal.too_large)
            and refusal.stage is not Stage.capacity_guard
            and any(provider.available or provider.consumed for provider in providers)
            and self._fits_in_new_room(
                self._walks.for_creates(ignore_holds=True), refusal
            )
        )

    def _is_admitted(self) -> bool:
        call, snapshot = self._call, self._snapshot
        if call.ceilings is None:
            return True
        project = Projection(
            call.project_id, snapshot.claims, snapshot.providers, snapshot.floors
        )
        return not project.first_error(call.shapes, call.ceilings, call.quota)

    def _fits_in_new_room(self, walk: Walk, refusal: Refusal) -> bool:
        prepared = self._for_new_room
        return placing.fits(walk, prepared, self._members, prepared[refusal.entry])

    def _start(self) -> Walk:
        return (
            self._start_booking() if self._call.is_drain else self._walks.for_creates()
        )

    def _start_booking(self) -> Walk:
        """In a drain, some entries stand for holds that upkeep will have to move."""
        leaving = {id_: entry for entry, ids in self._call.holds.items() for id_ in ids}
        stand_for = {
            (claim.id, hold.entry): self._for_new_room[leaving[hold.id]]
            for hold, claim in booked(self._snapshot.claims)
            if hold.id in leaving
        }
        return self._walks.for_booking(leaving, stand_for)
