"""Providers as Placement and the ledger see them, and the room on them."""

import collections
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from placeable_plugin.core import resources
from placeable_plugin.core.refusal import Drop
from placeable_plugin.core.resources import Amounts, Size

SHARING_TRAIT = "MISC_SHARES_VIA_AGGREGATE"
DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"


@dataclass(frozen=True, slots=True)
class Inventory:
    capacity: int
    used: int
    held: int
    min_unit: int
    max_unit: int
    step_size: int

    @property
    def room(self) -> int:
        return self.capacity - self.used - self.held

    def allows(self, amount: int) -> bool:
        """Whether one server may have this much, room aside."""
        return self.min_unit <= amount <= self.max_unit and not amount % self.step_size


#: What a hold is left on when its inventory is removed.
MISSING = Inventory(capacity=0, used=0, held=0, min_unit=1, max_unit=0, step_size=1)


@dataclass(frozen=True, slots=True)
class Provider:
    uuid: str
    root: str
    #: Differs whenever anything else here does.
    stamp: str
    traits: frozenset[str]
    aggregates: frozenset[str]
    inventories: dict[str, Inventory]
    #: How many holds, by state, have this provider as their node.
    available: int = 0
    consumed: int = 0
    #: Whether a hold is on an inventory that it no longer has.
    strands_a_hold: bool = False


class Providers:
    """An unchanging set of providers, arranged by node."""

    def __init__(self, providers: Iterable[Provider]) -> None:
        self.by_uuid = {provider.uuid: provider for provider in providers}
        self.sharing = [p for p in self.by_uuid.values() if SHARING_TRAIT in p.traits]
        self._trees: dict[str, list[Provider]] = {}
        for provider in self.by_uuid.values():
            self._trees.setdefault(provider.root, []).append(provider)
        self._stock: dict[str, dict[str, Inventory]] = {}

    @functools.cached_property
    def classes_off_roots(self) -> set[str]:
        """The resource classes that some child or sharing provider has."""
        children = (p for p in self.by_uuid.values() if p.uuid != p.root)
        return {name for p in (*children, *self.sharing) for name in p.inventories}

    def stock(self, resource_class: str) -> dict[str, Inventory]:
        """Each provider's inventory of one class, for loops over every node."""
        if resource_class not in self._stock:
            self._stock[resource_class] = {
                uuid: provider.inventories.get(resource_class, MISSING)
                for uuid, provider in self.by_uuid.items()
            }
        return self._stock[resource_class]

    @property
    def roots(self) -> Iterable[str]:
        return self._trees.keys()

    def tree(self, node: str) -> list[Provider]:
        return self._trees.get(node, [])

    def serving(self, node: str) -> list[Provider]:
        """A node's own providers, and those that share with it."""
        tree = self.tree(node)
        if not self.sharing:
            return tree
        joined = frozenset().union(*(provider.aggregates for provider in tree))
        return tree + [
            p for p in self.sharing if p.root != node and p.aggregates & joined
        ]

    def inventory(self, provider: str, resource_class: str) -> Inventory:
        found = self.by_uuid.get(provider)
        return found.inventories.get(resource_class, MISSING) if found else MISSING


class Room:
    """The room on a set of providers, with tentative charges on top."""

    def __init__(self, providers: Providers, *, ignore_holds: bool = False) -> None:
        self.providers = providers
        self.ignore_holds = ignore_holds
        self._used: dict[tuple[str, str], int] = collections.defaultdict(int)
        self._held: dict[tuple[str, str], int] = collections.defaultdict(int)

    def held(self, provider: str, resource_class: str) -> int:
        if self.ignore_holds:
            return 0
        booked = self.providers.inventory(provider, resource_class).held
        return max(0, booked + self._held.get((provider, resource_class), 0))

    def free(self, provider: str, resource_class: str) -> int:
        inventory = self.providers.inventory(provider, resource_class)
        key = provider, resource_class
        free = inventory.capacity - inventory.used - self._used.get(key, 0)
        return (
            free
            if self.ignore_holds
            else free - inventory.held - self._held.get(key, 0)
        )

    def shortages(
        self, amounts: Amounts, credit: Amounts | None = None
    ) -> list[tuple[str, str]]:
        """The inventories that lack room for an allocation, as the guard judges it.

        :param credit: held room that the allocation is entitled to
        """
        short = []
        for provider, size in amounts.items():
            for name, amount in size.items():
                free = self.free(provider, name)
                if amount <= free:
                    continue
                own = resources.at(credit, provider, name) if credit else 0
                # On an overbooked node a hold still serves while capacity lasts.
                if amount > own + max(free, 0) or amount > free + self.held(
                    provider, name
                ):
                    short.append((provider, name))
        return short

    def with_room(self, providers: list[str], size: Size) -> list[str]:
        """Those of many providers that have no `shortages` for one size."""
        charged = {provider for provider, _ in (*self._used, *self._held)}
        lacking = {p for p in charged if self.shortages({p: size})}
        for name, amount in size.items():
            stock, held = self.providers.stock(name), not self.ignore_holds
            providers = [
                p
                for p in providers
                if (i := stock[p]).capacity - i.used - i.held * held >= amount
                or p in charged
            ]
        return [provider for provider in providers if provider not in lacking]

    def drop(self, amounts: Amounts, credit: Amounts | None = None) -> Drop | None:
        short = self.shortages(amounts, credit)
        return min((Drop.short_of(name) for _, name in short), default=None)

    def charge(self, amounts: Amounts, credit: Amounts | None = None) -> None:
        for provider, name, amount in resources.each(amounts):
            self._used[provider, name] += amount
            if credit:
                self._held[provider, name] -= min(
                    amount, resources.at(credit, provider, name)
                )

    def book(self, held: Amounts, sign: int = 1) -> None:
        for provider, name, amount in resources.each(held):
            self._held[provider, name] += sign * amount

    def release(self, held: Amounts) -> None:
        self.book(held, -1)


def lay(
    size: Mapping[str, int], allocation: Amounts, homes: Mapping[str, str]
) -> Amounts | None:
    """Put a hold of this size under an allocation, or return None if it cannot go.

    :param homes: a provider for each class that the allocation may not use
    """
    amounts: Amounts = {}
    for name, left in size.items():
        providers = [p for p in allocation if name in allocation[p]]
        if not providers and name not in homes:
            return None
        *others, last = providers or [homes[name]]
        for provider in others:
            if part := min(left, allocation[provider][name]):
                amounts.setdefault(provider, {})[name] = part
                left -= part
        if left:
            amounts.setdefault(last, {})[name] = left
    return amounts
