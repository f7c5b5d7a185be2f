"""Rules that several routes share: whose data, and whether hosts, a caller may see."""

from placeable_plugin.api.policies.base import ADMIN, rule

RULES = [
    rule(
        "other_projects",
        ADMIN,
        "Act for another project, or see its claims and events.",
        "POST /placement",
        "POST /claims",
        "GET /claims",
        "GET /claims/{id}",
        "GET /events",
        "GET /headroom",
    ),
    rule(
        "hosts",
        ADMIN,
        "See hosts' names, and exclude hosts from a dry run.",
        "POST /placement",
        "GET /claims",
        "GET /claims/{id}",
    ),
    rule(
        "drain",
        ADMIN,
        "Ask about, or hold room for, a host's servers.",
        "POST /placement",
        "POST /claims",
    ),
]
