"""Schedules as stock Nova would, for when our own part of scheduling has failed."""

from collections.abc import Callable, Container, Iterable
from typing import Any

from nova.scheduler.client import report

from placeable_plugin.compute import private
from placeable_plugin.core import errors
from placeable_plugin.scheduler import claiming, doubt
from placeable_plugin.scheduler.request import Request


def schedule(request: Request, run: private.Schedule, *, may_have_claims: bool) -> Any:
    """While there may be claims, every allocation must still pass the guard."""
    if not may_have_claims:
        return run(request.spec, None)
    keyed = _Keyed()
    try:
        selections = run(request.spec, keyed)
    except (errors.Error, doubt.Unknown):
        for server in () if request.is_move else keyed.tried:
            doubt.delete_allocation(request.context, server)
        raise
    claiming.add_keys(selections, lambda alternate: doubt.NO_HOLDS)
    return selections


class _Keyed:
    """Steering that changes nothing but the key on each allocation."""

    def __init__(self) -> None:
        self.placement = self
        self.tried: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(report.report_client_singleton(), name)

    def claim_resources(
        self, context: Any, server: str, *args: Any, **kwargs: Any
    ) -> bool:
        self.tried.add(server)
        return doubt.claim_resources(doubt.NO_HOLDS, context, server, *args, **kwargs)

    def host_states(
        self, nodes: Container[str], stock: Callable[[], Iterable[Any]]
    ) -> Iterable[Any]:
        return stock()

    def sort(
        self, hosts: Iterable[Any], stock: Callable[[list[Any]], list[Any]]
    ) -> list[Any]:
        return stock(list(hosts))
