"""Who may do what. The rules live in Nova's policy file."""

import functools
from typing import Any

from oslo_policy import policy

from placeable_plugin.conf import CONF
from placeable_plugin.core import errors

_ADMIN = "role:admin"
_READER = "role:admin or (role:reader and project_id:%(project_id)s)"
_MEMBER = "role:admin or (role:member and project_id:%(project_id)s)"

_RULES = [
    ("capabilities", _READER, "List the capabilities and limits.", "GET /"),
    ("dry_run", _READER, "Ask whether a set would fit.", "POST /placement"),
    ("claims:create", _MEMBER, "Book a claim.", "POST /claims"),
    ("claims:index", _READER, "List claims.", "GET /claims"),
    ("claims:show", _READER, "Show a claim.", "GET /claims/{id}"),
    ("claims:update", _MEMBER, "Change or renew a claim.", "PUT /claims/{id}"),
    ("claims:delete", _MEMBER, "Delete a claim.", "DELETE /claims/{id}"),
    (
        "claims:rebook",
        _MEMBER,
        "Book displaced holds again.",
        "POST /claims/{id}/rebook",
    ),
    (
        "claims:limits",
        _ADMIN,
        "Set a claim's aggregate limits.",
        "POST /claims",
        "PUT /claims/{id}",
    ),
    (
        "claims:any_share",
        _ADMIN,
        "Book a project's held room past max_held_percent.",
        "POST /claims",
        "PUT /claims/{id}",
        "POST /claims/{id}/rebook",
    ),
    ("events:index", _READER, "List events.", "GET /events"),
    (
        "other_projects",
        _ADMIN,
        "Act for another project, or see its claims and events.",
        "POST /placement",
        "POST /claims",
        "GET /claims",
        "GET /claims/{id}",
        "GET /events",
        "GET /headroom",
    ),
    (
        "hosts",
        _ADMIN,
        "See hosts' names, and exclude hosts from a dry run.",
        "POST /placement",
        "GET /claims",
        "GET /claims/{id}",
    ),
    (
        "drain",
        _ADMIN,
        "Ask about, or hold room for, a host's servers.",
        "POST /placement",
        "POST /claims",
    ),
    ("reports:resources", _ADMIN, "See the room on each node.", "GET /resources"),
    ("reports:headroom", _ADMIN, "See how many of each flavor fit.", "GET /headroom"),
    ("reports:metrics", _ADMIN, "Scrape the metrics.", "GET /metrics"),
]


def list_rules() -> list[policy.RuleDefault]:
    def operation(text: str) -> Any:
        method, path = text.split()
        return {"method": method, "path": f"/os-placeable{path}"}

    return [
        policy.DocumentedRuleDefault(
            f"placeable:{name}",
            default,
            about,
            list(map(operation, routes)),
            scope_types=["project"],
        )
        for name, default, about, *routes in _RULES
    ]


@functools.cache
def _enforcer() -> policy.Enforcer:
    enforcer = policy.Enforcer(CONF)
    # The file's other rules refer to Nova's defaults, which only Nova's enforcer has.
    enforcer.skip_undefined_check = True
    enforcer.register_defaults(list_rules())
    enforcer.load_rules()
    return enforcer


def allows(context: Any, rule: str, project_id: str | None = None) -> bool:
    target = {
        "project_id": project_id or context.project_id,
        "user_id": context.user_id,
    }
    return bool(
        _enforcer().authorize(f"placeable:{rule}", target, context, do_raise=False)
    )


def require(context: Any, rule: str, project_id: str | None = None) -> None:
    if not allows(context, rule, project_id):
        raise errors.Error(403, "forbidden", f"Policy does not allow placeable:{rule}.")


def project(context: Any, asked: str | None) -> str:
    """The project that a request is about."""
    if asked not in (None, context.project_id):
        require(context, "other_projects")
    return asked or context.project_id


def max_held_percent(context: Any) -> int:
    """The share of the cloud up to which this caller may book."""
    exempt = allows(context, "claims:any_share")
    return 100 if exempt else CONF.placeable.max_held_percent
