"""The room that one create or move may use: what is free, and its own holds."""

from collections.abc import Iterable, Sequence

from placeable_plugin.core.model import resources
from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.model.providers import Providers
from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.core.model.room import Room


class Entitlement:
    def __init__(
        self, providers: Providers, offers: Iterable[Offer], own: Sequence[Hold] = ()
    ) -> None:
        """
        :param offers: the holds that it may take, best first
        :param own: those that a moving server has already
        """
        self.room = Room(providers)
        #: The providers with held room.
        self.contested = {
            uuid
            for uuid, provider in providers.by_uuid.items()
            if any(inventory.held for inventory in provider.inventories.values())
        }
        self._own = own
        self._offers: dict[str, list[Offer]] = {}
        for offer in offers:
            self._offers.setdefault(offer.hold.node, []).append(offer)

    @property
    def nodes(self) -> list[str]:
        """Those with a hold that it may use."""
        return list(dict.fromkeys([*self._offers, *(h.node for h in self._own)]))

    def offers_on(self, node: str) -> list[Offer]:
        return self._offers.get(node, [])

    def holds_on(self, node: str) -> list[Hold]:
        offered = (offer.hold for offer in self.offers_on(node))
        return [*offered, *(hold for hold in self._own if hold.node == node)]

    def allows(self, node: str, amounts: Amounts) -> bool:
        """Whether an allocation on a node leaves everybody else's held room alone."""
        if self.contested.isdisjoint(amounts):
            return True
        # What a server's own hold has on shared storage serves it on any node.
        holds = (*(offer.hold for offer in self.offers_on(node)), *self._own)
        credits = (None, *(hold.held for hold in holds))
        return any(self._spares_held_room(amounts, credit) for credit in credits)

    def takers(self, node: str, amounts: Amounts) -> list[Offer]:
        """The best holds on a node, all equally good for an allocation."""

        def fit(offer: Offer) -> tuple[tuple[int, ...], int]:
            return offer.rank, -resources.overlap(amounts, offer.hold.held)

        offers = [
            offer
            for offer in self.offers_on(node)
            if self._spares_held_room(amounts, offer.hold.held)
        ]
        best = min(map(fit, offers), default=None)
        return [offer for offer in offers if fit(offer) == best]

    def charge(self, amounts: Amounts, offer: Offer | None) -> None:
        self.room.charge(amounts, offer.hold.held if offer else None)
        if offer:
            self.forget(offer)

    def forget(self, offer: Offer) -> None:
        self._offers[offer.hold.node].remove(offer)

    def _spares_held_room(self, amounts: Amounts, credit: Amounts | None) -> bool:
        # Where nothing is held, Placement's word is newer than the snapshot's.
        shortages = self.room.shortages(amounts, credit)
        return not any(self.room.held(*short) for short in shortages)
