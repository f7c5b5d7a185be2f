"""Every case. One for a setting of Nova's has that setting's name."""

from collections.abc import Iterable

from tests.campaigns.settings.case import Case
from tests.campaigns.settings.cases import (
    deployments,
    filters,
    request_filters,
    weighers,
)

SETTINGS = [
    value
    for module in (request_filters, filters, weighers)
    for value in vars(module).values()
    if isinstance(value, Case)
]
ALL = [*SETTINGS, *deployments.CASES]


def missing(settings: Iterable[str]) -> list[str]:
    """Those of Nova's request filters, filters and weighers that have no case."""
    return sorted(set(settings) - {case.name for case in SETTINGS})
