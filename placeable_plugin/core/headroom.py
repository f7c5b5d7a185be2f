"""How many servers of one size some room takes."""

import bisect
import collections
from collections.abc import Callable, Iterable, Mapping

from placeable_plugin.core import resources
from placeable_plugin.core.ledger_calls import Floors
from placeable_plugin.core.resources import Amounts
from placeable_plugin.core.room import Room


def copies(room: Room, amounts: Amounts) -> int:
    """How many times an allocation could be made."""
    times = [
        room.free(provider, name) // amount
        for provider, size in amounts.items()
        for name, amount in size.items()
    ]
    return max(0, min(times))


def charge(room: Room, amounts: Amounts, times: int) -> None:
    room.charge(
        {
            provider: {name: amount * times for name, amount in size.items()}
            for provider, size in amounts.items()
        }
    )


def pooled(room: Room, nodes: Iterable[str], size: Mapping[str, int]) -> int:
    """How many would fit if all of these nodes' room were in one place."""
    serving = {p.uuid: p for node in nodes for p in room.providers.serving(node)}
    free: dict[str, int] = collections.defaultdict(int)
    for provider in serving.values():
        for name, inventory in provider.inventories.items():
            free[name] += max(0, inventory.room)
    return min((free[name] // amount for name, amount in size.items()), default=0)


def within_floors(
    count: int, floors: Floors, project_id: str, size: Mapping[str, int]
) -> int:
    """How many of ``count`` the guard would admit, given other projects' floors."""
    one = resources.dimensions(size)
    return first_false(
        count,
        lambda had: (
            not floors.bars(project_id, {k: n * (had + 1) for k, n in one.items()})
        ),
    )


def first_false(end: int, holds: Callable[[int], bool]) -> int:
    """The first number below ``end`` at which a test stops holding, or ``end``."""
    if end == 0 or holds(end - 1):
        return end
    return bisect.bisect_left(range(end - 1), True, key=lambda n: not holds(n))
