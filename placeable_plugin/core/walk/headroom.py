"""How many servers of one size some room takes."""

import bisect
import collections
from collections.abc import Callable, Hashable, Iterable, Mapping

from placeable_plugin.core.admission.floors import Floors
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.providers import Provider, Providers
from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.walk.query import Candidate, PlacementQuery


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


class FreeRoom:
    """Sums of free room. Nodes that are built alike are judged once."""

    def __init__(self, providers: Providers, nodes: Iterable[str]) -> None:
        self._room = Room(providers)
        #: By resource class, then provider.
        self._free: dict[str, dict[str, int]] = collections.defaultdict(dict)
        for provider in providers.by_uuid.values():
            for name, inventory in provider.inventories.items():
                self._free[name][provider.uuid] = max(0, inventory.room)
        self._sharing = {provider.uuid for provider in providers.sharing}
        self._others: dict[str, set[str]] = {}
        kinds = collections.defaultdict(list)
        for node in nodes:
            serving = providers.serving(node)
            if len(serving) > 1:
                self._others[node] = {provider.uuid for provider in serving}
            kinds[tuple(_build(p, p.uuid == node) for p in serving)].append(node)
        self._kinds = list(kinds.values())

    def able(self, query: PlacementQuery) -> set[str]:
        """The nodes that could serve a query if they were empty."""
        return {
            node
            for alike in self._kinds
            if not query.drop(self._room, alike[0], empty=True)
            for node in alike
        }

    def alone(self, node: str, found: list[Candidate]) -> int | None:
        """How many fit on a node, if they use only room that no other node can."""
        amounts = found[0].amounts
        if len(found) > 1 or len(amounts) > 1 or node in self._sharing:
            return None
        free = self._free
        return min([free[name][node] // n for name, n in amounts[node].items()])

    def count(self, nodes: set[str], size: Mapping[str, int]) -> int:
        """How many would fit if all of these nodes' room were in one place."""
        serving = nodes.union(*(self._others[n] for n in nodes & self._others.keys()))
        pooled = {
            name: sum(n for uuid, n in self._free[name].items() if uuid in serving)
            for name in size
        }
        return min((pooled[name] // amount for name, amount in size.items()), default=0)


def _build(provider: Provider, is_root: bool) -> Hashable:
    """All that decides what an empty provider can serve."""
    inventories = frozenset(
        (name, one.full_capacity, one.min_unit, one.max_unit, one.step_size)
        for name, one in provider.inventories.items()
    )
    return is_root, provider.traits, provider.aggregates, inventories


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


def first_false(end: int, test: Callable[[int], bool]) -> int:
    """The first number below ``end`` at which a test fails, or ``end``."""
    if end == 0 or test(end - 1):
        return end
    return bisect.bisect_left(range(end - 1), True, key=lambda n: not test(n))
