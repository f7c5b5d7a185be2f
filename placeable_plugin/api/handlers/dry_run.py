"""``POST /placement``: would this set fit, and if not, why?"""

import collections
import dataclasses
from collections.abc import Iterator
from typing import Any

import webob

from placeable_plugin.api import http, lookups, policy, validation
from placeable_plugin.api.schemas.dry_run import DRY_RUN
from placeable_plugin.api.shapes import Resolver
from placeable_plugin.api.views import dry_run as view
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.model import hints
from placeable_plugin.core.model.claim import booked
from placeable_plugin.core.model.hints import Choice
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol import ledger_calls
from placeable_plugin.core.protocol import scheduler_calls as calls
from placeable_plugin.nova_adapter import quota
from placeable_plugin.nova_adapter.api import catalogue
from placeable_plugin.nova_adapter.api.drain import DrainedHost
from placeable_plugin.nova_adapter.calls import ledger, scheduler
from placeable_plugin.nova_adapter.context import Context


def create(request: webob.Request, context: Context) -> webob.Response:
    body = http.body(request, DRY_RUN)
    project_id = policy.project(context, body.get("project_id"))
    excluded = tuple(dict.fromkeys(body.get("exclude_hosts", ())))
    if "exclude_hosts" in body:
        policy.require(context, "hosts")
        # A misspelt host would stay in the answer, which would then promise too much.
        for host in excluded:
            catalogue.require_host(context, host, "exclude_hosts")
    call = (_about_drain if "drain_host" in body else _about_shapes)(
        context, project_id, body
    )
    call = dataclasses.replace(
        call,
        shapes=[
            dataclasses.replace(s, exclude_hosts=s.exclude_hosts + excluded)
            for s in call.shapes
        ],
        detail=policy.allows(context, "hosts"),
    )
    return http.respond(view.render(call, scheduler.call(context, call)))


def _about_shapes(
    context: Context, project_id: str, body: dict[str, Any]
) -> calls.DryRun:
    if "shapes" not in body:
        raise errors.invalid("Invalid request: 'shapes' is a required property.")
    declared, most = body["shapes"], CONF.placeable.max_dry_run_members
    validation.check_shapes(declared, "shapes")
    if (count := sum(shape.get("count", 1) for shape in declared)) > most:
        raise errors.invalid(
            f"Invalid shapes: a dry run takes at most {most} members, not {count}."
        )

    choice = Choice() if body.get("use_holds", True) else Choice(hold=hints.NONE)
    if "claim" in body:
        if choice.hold:
            raise errors.invalid(
                "Invalid claim: it cannot be given with use_holds false."
            )
        choice = Choice(
            claim=lookups.active_claim(context, project_id, body["claim"]).id
        )

    resolver = Resolver(context, project_id)
    shapes = [
        resolver.resolve(shape, f"shapes[{i}]") for i, shape in enumerate(declared)
    ]
    user_id = context.user_id if project_id == context.project_id else None
    figures = quota.of_shapes(context, project_id, shapes, user_id)
    return calls.DryRun(project_id, shapes, choice, figures, policy.ceilings(context))


def _about_drain(
    context: Context, project_id: str, body: dict[str, Any]
) -> calls.DryRun:
    policy.require(context, "drain")
    if clash := body.keys() & {"shapes", "claim", "use_holds"}:
        raise errors.invalid(
            f"Invalid drain_host: it cannot be given with {min(clash)}."
        )
    host = DrainedHost(context, body["drain_host"])
    shapes, holds = host.servers(), {}
    for shape, ids in _available_holds(context, host):
        holds[len(shapes)] = ids
        shapes.append(shape)
    return calls.DryRun(
        project_id, shapes, Choice(hold=hints.NONE), {}, None, holds=holds
    )


def _available_holds(
    context: Context, host: DrainedHost
) -> Iterator[tuple[Shape, list[str]]]:
    """The shapes and ids of the holds that upkeep will have to move off a host."""
    for claim in ledger.call(context, ledger_calls.FindHolds(host.nodes())):
        by_entry = collections.defaultdict(list)
        for hold, _ in booked([claim], "available"):
            by_entry[hold.entry].append(hold.id)
        for entry, ids in by_entry.items():
            shape = claim.shapes[entry]
            elsewhere = (*shape.exclude_hosts, host.host)
            yield (
                dataclasses.replace(shape, count=len(ids), exclude_hosts=elsewhere),
                ids,
            )
