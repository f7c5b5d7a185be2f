"""Finds the claim that a request names."""

from placeable_plugin.api import policy
from placeable_plugin.core import errors
from placeable_plugin.core.model.claim import Claim
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.uuids import is_uuid
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.context import Context


def claim(
    context: Context, claim_id: str, rule: str, *, with_holds: bool = False
) -> Claim:
    """A claim that the caller may see, if the policy rule lets them at it."""
    found = []
    if is_uuid(claim_id):
        scope = None if policy.allows(context, "other_projects") else context.project_id
        found = ledger.call(
            context,
            calls.ListClaims(
                scope,
                claim_id.lower(),
                state=None,
                with_holds=with_holds,
                drains=policy.allows(context, "drain"),
            ),
        )
    if not found:
        raise errors.not_found("Claim", claim_id[:200])
    policy.require(context, rule, found[0].project_id)
    return found[0]


def active_claim(context: Context, project_id: str, name: str) -> Claim:
    """A project's active claim, by id or name."""
    found = []
    if is_uuid(name):
        found = ledger.call(
            context, calls.ListClaims(project_id, id=name.lower(), state=None)
        )
    for state in ("active", "expired"):
        found = found or ledger.call(
            context,
            calls.ListClaims(project_id, name=name, state=state, limit=1),
        )
    if not found:
        raise errors.not_found("Claim", name)
    if found[0].state != "active":
        raise errors.claim_ended(found[0].id)
    return found[0]
