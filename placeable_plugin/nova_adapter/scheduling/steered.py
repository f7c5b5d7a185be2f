"""Schedules as stock Nova would, for when our own part of scheduling has failed."""

from collections.abc import Callable, Container, Iterable
from typing import Any

from nova.scheduler.client import report

from placeable_plugin.nova_adapter import private
from placeable_plugin.core import errors
from placeable_plugin.scheduler.steering import targets
from placeable_plugin.nova_adapter.scheduling import allocations
from placeable_plugin.nova_adapter.scheduling.request import Request


def schedule(request: Request, run: private.Schedule, *, may_have_claims: bool) -> Any:
    """While there may be claims, every allocation must still pass the guard."""
    if not may_have_claims:
        return run(request.spec, None)
    keyed = _Keyed()
    try:
        selections = run(request.spec, keyed)
    except (errors.Error, allocations.Unknown):
        for server in () if request.is_move else keyed.tried:
            allocations.delete_allocation(request.context, server)
        raise
    targets.add_keys(selections, lambda alternate: allocations.NO_HOLDS)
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
        return allocations.claim_resources(allocations.NO_HOLDS, context, server, *args, **kwargs)

    def host_states(
        self, nodes: Container[str], stock: Callable[[], Iterable[Any]]
    ) -> Iterable[Any]:
        return stock()

    def sort(
        self, hosts: Iterable[Any], stock: Callable[[list[Any]], list[Any]]
    ) -> list[Any]:
        return stock(list(hosts))
