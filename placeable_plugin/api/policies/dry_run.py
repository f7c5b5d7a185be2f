"""The rule for dry runs."""

from placeable_plugin.api.policies.base import READER, rule

RULES = [
    rule("dry_run", READER, "Ask whether a set would fit.", "POST /placement"),
]
