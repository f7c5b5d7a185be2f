"""``POST /placement``: would this set fit, and if not, why?"""

import dataclasses
from typing import Any

import msgspec
import webob

from placeable_plugin.nova_adapter.api import catalogue
from placeable_plugin.api import http, lookups, policy, validation
from placeable_plugin.api.schemas import old_schemas
from placeable_plugin.nova_adapter.api.drain import Drain
from placeable_plugin.api.routes import Extension, Route
from placeable_plugin.api.shapes import Resolver
from placeable_plugin.nova_adapter import quota
from placeable_plugin.nova_adapter.calls import scheduler
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.model import hints, messages
from placeable_plugin.core.protocol import scheduler_calls as calls
from placeable_plugin.core.model.hints import Choice


def dry_run(request: webob.Request, context: Any) -> webob.Response:
    body = http.body(request, old_schemas.DRY_RUN)
    project_id = policy.project(context, body.get("project_id"))
    excluded = tuple(dict.fromkeys(body.get("exclude_hosts", ())))
    if "exclude_hosts" in body:
        policy.require(context, "hosts")
        # A misspelt host would stay in the answer, which would then promise too much.
        for host in excluded:
            catalogue.host_mapping(context, host, "exclude_hosts")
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
    return http.respond(_view(call, scheduler.call(context, call)))


def _about_shapes(context: Any, project_id: str, body: dict[str, Any]) -> calls.DryRun:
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
    return calls.DryRun(
        project_id, shapes, choice, figures, policy.max_held_percent(context)
    )


def _about_drain(context: Any, project_id: str, body: dict[str, Any]) -> calls.DryRun:
    policy.require(context, "drain")
    if clash := body.keys() & {"shapes", "claim", "use_holds"}:
        raise errors.invalid(
            f"Invalid drain_host: it cannot be given with {min(clash)}."
        )
    drain = Drain(context, body["drain_host"])
    shapes, holds = drain.servers(), {}
    for shape, ids in drain.holds():
        holds[len(shapes)] = ids
        shapes.append(shape)
    return calls.DryRun(
        project_id, shapes, Choice(hold=hints.NONE), {}, None, drain=True, holds=holds
    )


def _view(call: calls.DryRun, answer: calls.Answer) -> dict[str, Any]:
    refusal = answer.refusal
    view: dict[str, Any] = {
        "fits": not refusal,
        "placed": answer.placed,
        "held": answer.held,
    }
    if refusal:
        view |= refusal.to_dict() | {
            "holdable": answer.holdable,
            "blocked_by_holds": answer.blocked_by_holds,
            "message": messages.sentence(
                refusal,
                call.shapes[refusal.entry],
                holdable=answer.holdable,
                blocked_by_holds=answer.blocked_by_holds,
            ),
        }
    if call.detail:
        view["shapes"] = []
        for number, shape in enumerate(s for s in call.shapes for _ in range(s.count)):
            hosts = list(dict.fromkeys(answer.hosts.get(number, [])))
            member = {"node": hosts[0] if hosts else None, "candidates": hosts}
            if shape.drains:
                member["server_id"] = shape.drains
            if refusal and refusal.member == number:
                member["dropped"] = msgspec.to_builtins(refusal.dropped)
            view["shapes"].append(member)
    return view


class DryRun(Extension):
    capability = "placement-dry-run"
    routes = [Route("POST", "/placement", "dry_run", dry_run)]
