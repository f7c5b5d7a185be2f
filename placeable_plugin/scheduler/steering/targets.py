"""Writes one pass's allocations, with the key that has the guard bind a hold."""

from collections.abc import Callable, Iterable
from typing import Any

from oslo_log import log as logging
from oslo_serialization import jsonutils

from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.core import errors
from placeable_plugin.core.model import resources
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.walk.chooser import Entitlement
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.nova_adapter import candidates
from placeable_plugin.nova_adapter.scheduling import allocations

LOG = logging.getLogger(__name__)


class Claiming:
    """For a first build or an unshelve. A move takes no hold, and needs none of it."""

    def __init__(self, context: Any, shape: Shape) -> None:
        #: Each server that has an allocation, with the id of the hold that it asked
        #: for first. The guard may have bound an equal one.
        self.claimed: dict[str, str | None] = {}
        #: Those, and any whose write may have landed without an answer.
        self.tried: set[str] = set()
        #: Holds that the guard would not bind, most likely because a rival was first.
        self.lost: list[str] = []
        self._context, self._shape = context, shape
        self._barred_by_floors: bool | None = None

    def claim(
        self,
        entitlement: Entitlement,
        server: str,
        request: dict[str, Any],
        offers: list[Offer],
        put: Callable[[calls.Key | None], bool],
    ) -> bool:
        """:param offers: the server must get one of them. With none it is unheld."""
        if not offers and self._barred_by_floors:
            return False
        self.tried.add(server)
        if put(_key(offers, required=True) if offers else None):
            taken = offers[0] if offers else None
            self.claimed[server] = taken.hold.id if taken else None
            entitlement.charge(candidates.from_request(request).amounts, taken)
            return True
        for offer in offers:
            self.lost.append(offer.hold.id)
            entitlement.forget(offer)
        if not offers and self._barred_by_floors is None:
            self._barred_by_floors = self._floors_bar_it()
        return False

    def _floors_bar_it(self) -> bool:
        """Floors refuse a create on every host alike, so one try is enough."""
        try:
            floors = ledger.call(self._context, calls.ReadFloors())
        except errors.Error as error:
            LOG.warning("Trying every host, for the floors are unknown: %s", error)
            return False
        shape = self._shape
        return bool(floors.bars(shape.project_id, resources.dimensions(shape.size)))


def key_for_alternate(
    alternate: Any, entitlement: Entitlement, *, required: bool
) -> calls.Key | None:
    offers = entitlement.offers_on(alternate.compute_node_uuid)
    # Rivals may have taken them all. An empty list still bars free room.
    return _key(offers, required=required) if offers or required else None


def add_keys(
    selections: list[list[Any]], key_for: Callable[[Any], calls.Key | None]
) -> None:
    """Add keys to the alternates, which the conductor claims with no scheduler."""
    for _, *alternates in selections:
        for alternate in alternates:
            if key := key_for(alternate):
                request = jsonutils.loads(alternate.allocation_request)
                keyed = allocations.with_key(request, key)
                alternate.allocation_request = jsonutils.dumps(keyed)


def _key(offers: Iterable[Offer], *, required: bool) -> calls.Key:
    return calls.Key([offer.hold.id for offer in offers], required)
