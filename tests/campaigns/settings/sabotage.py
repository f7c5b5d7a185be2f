"""Breaks the plugin's cloud on purpose, to show that the checks can fail."""

from collections.abc import Sequence

from tests.campaigns.settings import clouds

_BROKEN = (
    f"filter_scheduler.available_filters={__package__}.saboteur.SaboteurFilter",
    "placeable.explain_faults=false",
    "placeable.upkeep_interval=86400",
)
#: The seconds to wait for upkeep that never comes: enough for a healthy one.
PATIENCE = 5


def spoil(options: Sequence[str]) -> list[str]:
    """Add the saboteur's filter, take the stage out of faults, and stop upkeep."""
    return [*clouds.add_filter(options, "SaboteurFilter"), *_BROKEN]
