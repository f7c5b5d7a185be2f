"""The room on providers: capacity less used less held."""

import collections
from collections.abc import Mapping

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.providers import Providers
from placeable_plugin.core.model.refusal import Drop
from placeable_plugin.core.model.resources import Amounts, Size


class Room:
    """The room on a set of providers, with tentative charges on top."""

    def __init__(
        self,
        providers: Providers,
        *,
        ignore_holds: bool = False,
        only_held: bool = False,
    ) -> None:
        """
        :param ignore_holds: count held room as free
        :param only_held: find shortages only where something is held. Elsewhere, a
            candidate that Placement has just given is newer than these providers.
        """
        self._only_held = only_held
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
                if amount <= free or (
                    self._only_held and not self.held(provider, name)
                ):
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
            found, held = self.providers.of_class(name), not self.ignore_holds
            providers = [
                p
                for p in providers
                if (i := found[p]).capacity - i.used - i.held * held >= amount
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
