"""Twelve writers race for a provider that has room for four."""

import functools
import uuid

from tests.campaigns.load.timing import at_once

WRITERS, ROOM = 12, 4


def race(sandbox):
    """Run one round on a new provider. Returns the numbers of grants and of 500s."""
    placement, provider = sandbox.caller("nova").placement, str(uuid.uuid4())
    placement.post("/resource_providers", {"name": provider, "uuid": provider}).ok()
    path = f"/resource_providers/{provider}"
    stock = {
        "resource_provider_generation": 0,
        "inventories": {"VCPU": {"total": ROOM}},
    }
    placement.put(f"{path}/inventories", stock).ok()
    body = {
        "allocations": {provider: {"resources": {"VCPU": 1}}},
        "project_id": "writer",
        "user_id": "writer",
        "consumer_generation": None,
        "consumer_type": "WRITER",
    }
    answers = at_once(
        [
            functools.partial(placement.put, f"/allocations/{uuid.uuid4()}", body)
            for _ in range(WRITERS)
        ]
    )
    statuses = [answer.status for answer in answers]
    return statuses.count(204), sum(status >= 500 for status in statuses)


def make_placement_stock(sandbox):
    for service in ("api", "conductor", "scheduler", "computes", "placement"):
        sandbox.kill(service)
    module = "uwsgi.module=placement.wsgi.api:application"
    sandbox.configure("placement-uwsgi.ini", module)
    sandbox.start("placement")
