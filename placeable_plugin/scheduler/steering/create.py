"""Schedules a create or a move, in as many runs of Nova's scheduler as it takes."""

import functools
import time

from oslo_log import log as logging

from placeable_plugin.core import errors
from placeable_plugin.nova_adapter.calls import faults
from placeable_plugin.nova_adapter.scheduling import allocations, steered
from placeable_plugin.nova_adapter.scheduling.no_host import NoHost
from placeable_plugin.nova_adapter.scheduling.request import (
    SchedulingRequest,
    Selections,
)
from placeable_plugin.scheduler.cloud import Cloud
from placeable_plugin.scheduler.governor import Governor
from placeable_plugin.scheduler.steering import keys, outcomes
from placeable_plugin.scheduler.steering.guide import HoldGuide
from placeable_plugin.scheduler.steering.targets import Targets
from placeable_plugin.scheduler.steering.waiting import Wait

LOG = logging.getLogger(__name__)


def schedule(
    cloud: Cloud, governor: Governor, request: SchedulingRequest
) -> Selections:
    """Steer a request. If our part of that fails, schedule it as stock Nova would."""
    wait = Wait(cloud, governor, request)
    try:
        while True:
            targets = Targets(request)
            try:
                return _steer_patiently(cloud, request, targets)
            except NoHost as refused:
                if not wait.for_a_hold(targets.claims):
                    own = [item.hold for item in targets.own]
                    raise outcomes.explained(cloud, request, refused, own) from None
            except steered.SteeringFailed as failed:
                return _fall_back(cloud, request, failed)
    except allocations.InDoubt:
        LOG.exception("Placement may have allocated to %s", request.servers)
        why = errors.unavailable("Placement")
        raise outcomes.failure("Placement did not answer.", why) from None


def _steer(cloud: Cloud, request: SchedulingRequest, targets: Targets) -> Selections:
    """Head for the best holds, then for all that serve, and last for free room."""
    while True:
        with steered.ours():
            applicant, nodes = targets.next()
            guide = HoldGuide(cloud, request, targets, applicant, nodes)
        if nodes is None and applicant.holds_only:
            raise NoHost()
        try:
            selections = steered.run(request, guide)
        except steered.UNDONE as exc:
            outcomes.undone(request, guide.taken)
            if isinstance(exc, NoHost) and targets.learn(applicant, nodes, guide.lost):
                continue
            raise
        if not request.is_move:
            outcomes.missed(request, targets.claims, guide.taken, guide.lost)
        return selections


def _steer_patiently(
    cloud: Cloud, request: SchedulingRequest, targets: Targets
) -> Selections:
    """Try again after an outage, since it may be of one Placement worker alone."""
    for pause in allocations.PAUSES:
        try:
            return _steer(cloud, request, targets)
        except steered.SteeringFailed as failed:
            cause = failed.__cause__
            if not (isinstance(cause, errors.Error) and cause.transient):
                raise
            LOG.warning("Scheduling %s again: %s", request.servers, cause)
            time.sleep(pause)
    return _steer(cloud, request, targets)


def _fall_back(
    cloud: Cloud, request: SchedulingRequest, failed: steered.SteeringFailed
) -> Selections:
    job = f"take part in scheduling {request.servers}"
    why = faults.as_error(request.context, "scheduler", job, failed.__cause__ or failed)
    LOG.error("Placeable could not %s: %s", job, why)
    if request.needs_us:
        raise outcomes.failure(
            "The holds or tags that it names could not be read.", why
        )
    try:
        # While there may be claims, every allocation must still pass the guard.
        key_for = functools.partial(keys.unjudged, request)
        return steered.run_as_stock(request, key_for if cloud.may_have_claims else None)
    except NoHost as refused:  # It could take none of its holds.
        raise outcomes.unexplained(refused, why) from None
    except errors.Error as error:
        raise outcomes.failure(
            "Placement did not take the allocation.", error
        ) from None
