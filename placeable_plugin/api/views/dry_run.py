"""The answer to a dry run."""

from typing import Any

import msgspec

from placeable_plugin.core.model import messages
from placeable_plugin.core.protocol import scheduler_calls as calls


def render(call: calls.DryRun, answer: calls.Answer) -> dict[str, Any]:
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
