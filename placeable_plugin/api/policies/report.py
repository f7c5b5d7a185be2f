"""The rules for the operators' reports."""

from placeable_plugin.api.policies.base import ADMIN, rule

RULES = [
    rule("reports:resources", ADMIN, "See the room on each node.", "GET /resources"),
    rule(
        "reports:headroom", ADMIN, "See how many of each flavor fit.", "GET /headroom"
    ),
    rule("reports:metrics", ADMIN, "Scrape the metrics.", "GET /metrics"),
]
