"""Checks a create's ``placeable:`` hints before Nova accepts it."""

import dataclasses
from typing import Any

import webob
from oslo_serialization import jsonutils

from placeable_plugin.api import lookups, validation
from placeable_plugin.api.schemas.hint import HINTS
from placeable_plugin.api.schemas.shape import SHAPE
from placeable_plugin.api.shapes import Resolver
from placeable_plugin.core import errors
from placeable_plugin.core.model import hints, messages
from placeable_plugin.core.model.claim import Booked
from placeable_plugin.core.model.hints import Choice, Hints
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol import ledger_calls, scheduler_calls
from placeable_plugin.core.walk import best_fit
from placeable_plugin.nova_adapter import cells, specs
from placeable_plugin.nova_adapter.api import creates
from placeable_plugin.nova_adapter.calls import ledger, scheduler
from placeable_plugin.nova_adapter.context import Context

#: What it means for Nova's own validation to refuse the body, with its own words.
_MALFORMED = (AttributeError, KeyError, RecursionError, TypeError, ValueError)


def check(request: webob.Request, context: Context) -> None:
    try:
        body = jsonutils.loads(request.body)
        given = body.get(
            "os:scheduler_hints", body.get("OS-SCH-HNT:scheduler_hints", {})
        )
        stored = {k: v if isinstance(v, list) else [v] for k, v in given.items()}
    except _MALFORMED:
        return
    ours = {
        k: v for k, v in stored.items() if k.strip().lower().startswith(hints.PREFIX)
    }
    if not ours:
        return
    read = Hints.read(validation.validate(ours, HINTS, "scheduler hint"))
    validation.check_affinity(vars(read.affinity), "scheduler hints")
    if read.choice.hold and read.choice.claim:
        raise errors.invalid("Give either placeable:hold or placeable:claim, not both.")
    may_create = creates.is_allowed(context)
    if read.choice.named and may_create:
        holds = _named(context, read.choice)
        if shape := _shape(context, body, stored, read):
            _check_live(context, shape, read.choice, holds)


def _named(context: Context, choice: Choice) -> list[Booked]:
    if choice.claim is not None:
        return best_fit.chosen(
            [lookups.active_claim(context, context.project_id, choice.claim)], choice
        )
    found = ledger.call(
        context,
        ledger_calls.ListClaims(context.project_id, hold_id=choice.hold, state=None),
    )
    if found and found[0].state != "active":
        raise errors.claim_ended(found[0].id)
    if not (holds := best_fit.chosen(found, choice)):
        raise errors.not_found("Hold", str(choice.hold))
    if (state := holds[0].hold.state) != "available" and not _coming_back(
        context, holds
    ):
        raise errors.Error(
            409, f"hold_{state}", f"Hold {choice.hold} is {state}.", hold_id=choice.hold
        )
    return holds


def _coming_back(context: Context, holds: list[Booked]) -> list[Booked]:
    """The holds whose servers are on their way out. A create waits for those."""
    leaving = cells.leaving(
        context, [i.hold.server_id for i in holds if i.hold.server_id]
    )
    return [item for item in holds if item.hold.server_id in leaving]


def _networks(asked: Any) -> list[dict[str, str]]:
    """A create's ``networks``, as a shape has them. ``auto`` names none."""
    return [
        {"port": one["port"]} if one.get("port") else {"uuid": one["uuid"]}
        for one in (asked if isinstance(asked, list) else ())
    ]


def _shape(
    context: Context, body: Any, stored: dict[str, Any], read: Hints
) -> Shape | None:
    """The servers that a create asks for, or None if Nova is about to refuse it."""
    try:
        server = body["server"]
        volumes = server.get("block_device_mapping_v2", ())
        zone, _, _ = (server.get("availability_zone") or "").partition(":")
        declared = {
            "flavor": str(server["flavorRef"]).rpartition("/")[2],
            # Nova builds as many as quota allows, and fails all if one has no host.
            "count": server.get("max_count") or server.get("min_count"),
            "image": server.get("imageRef"),
            "availability_zone": zone,
            "server_group": (stored.get("group") or [None])[0],
            "tags": server.get("tags"),
            "networks": _networks(server.get("networks")),
            "boot_from_volume": any(
                str(v.get("boot_index")) == "0"
                and v.get("destination_type") == "volume"
                for v in volumes
            ),
        }
        declared = validation.validate({k: v for k, v in declared.items() if v}, SHAPE)
        as_text = specs.hints_of(
            {k: v for k, v in stored.items() if not k.startswith("_nova")}
        )
        shape = Resolver(context, context.project_id).resolve(declared, "server")
    except _MALFORMED:
        return None
    except errors.Error as error:
        if error.code >= 500:
            raise
        return None
    return dataclasses.replace(shape, affinity=read.affinity, hints=as_text)


def _check_live(
    context: Context, shape: Shape, choice: Choice, holds: list[Booked]
) -> None:
    available = [item for item in holds if item.hold.state == "available"]
    serving = [item for item in available if not best_fit.misfit(item, shape, choice)]
    about: dict[str, Any] = {"hold_id": choice.hold} if choice.hold else {}
    if len(serving) < shape.count:
        suitable = [item for item in holds if not best_fit.misfit(item, shape, choice)]
        if len(serving) + len(_coming_back(context, suitable)) >= shape.count:
            return
    if available and not serving:
        raise errors.Error(
            409,
            "hold_too_small",
            f"No hold that the create names covers flavor {shape.flavor.name} "
            "with the same special resources.",
            **about,
        )
    if len(serving) < shape.count:
        raise _too_few(shape, **about)
    if refusal := scheduler.call(context, scheduler_calls.CheckCreate(shape, choice)):
        if not refusal.hold_id:  # A rival has just taken it.
            _named(context, choice)
            raise _too_few(shape, **about)
        raise messages.about_shape(refusal, [shape])


def _too_few(shape: Shape, **fields: Any) -> errors.Error:
    message = (
        f"Too few available holds: the create needs {shape.count}. "
        "Delete a server, or grow the claim."
    )
    return errors.Error(409, "no_hold_available", message, **fields)
