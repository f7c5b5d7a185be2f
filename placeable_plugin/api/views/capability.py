"""The body of ``GET /``."""

from typing import Any

from placeable_plugin.conf import CONF

_LIMITS = (
    "max_dry_run_members",
    "max_holds_per_claim",
    "max_claims_per_project",
    "max_lifetime",
    "max_held_percent",
)


def render(capabilities: list[str]) -> dict[str, Any]:
    limits = {name: CONF.placeable[name] for name in _LIMITS}
    return {"capabilities": capabilities, "limits": limits}
