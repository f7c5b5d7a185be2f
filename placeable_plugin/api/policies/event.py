"""The rule for events."""

from placeable_plugin.api.policies.base import READER, rule

RULES = [
    rule("events:index", READER, "List events.", "GET /events"),
]
