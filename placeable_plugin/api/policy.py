"""Enforces the API's rules, with an enforcer of our own on Nova's policy file."""

import functools
from typing import Any

from oslo_policy import policy

from placeable_plugin.api.policies import (
    capability,
    claim,
    dry_run,
    event,
    report,
    scope,
)
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.admission.check import Ceilings
from placeable_plugin.nova_adapter.context import Context


def list_rules() -> list[policy.RuleDefault]:
    nouns = capability, dry_run, claim, event, scope, report
    return [rule for noun in nouns for rule in noun.RULES]


@functools.cache
def _enforcer() -> Any:
    enforcer = policy.Enforcer(CONF)
    # The file's other rules refer to Nova's defaults, which only Nova's enforcer has.
    enforcer.skip_undefined_check = True
    enforcer.register_defaults(list_rules())
    enforcer.load_rules()
    return enforcer


def allows(context: Context, rule: str, project_id: str | None = None) -> bool:
    target = {
        "project_id": project_id or context.project_id,
        "user_id": context.user_id,
    }
    return bool(
        _enforcer().authorize(f"placeable:{rule}", target, context, do_raise=False)
    )


def require(context: Context, rule: str, project_id: str | None = None) -> None:
    if not allows(context, rule, project_id):
        raise errors.Error(403, "forbidden", f"Policy does not allow placeable:{rule}.")


def project(context: Context, asked: str | None) -> str:
    """The project that a request is about."""
    if asked not in (None, context.project_id):
        require(context, "other_projects")
    return asked or context.project_id


def ceilings(context: Context) -> Ceilings:
    """The ledger's ceilings, as they apply to this caller."""
    options, exempt = CONF.placeable, allows(context, "claims:any_share")
    return Ceilings(
        options.max_holds_per_claim,
        options.max_claims_per_project,
        100 if exempt else options.max_held_percent,
    )
