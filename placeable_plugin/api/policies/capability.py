"""The rule for ``GET /``."""

from placeable_plugin.api.policies.base import READER, rule

RULES = [
    rule("capabilities", READER, "List the capabilities and limits.", "GET /"),
]
