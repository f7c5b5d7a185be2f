"""Admission on a snapshot: whether a project could book the set that it asks about."""

import collections
from collections.abc import Collection, Iterable, Mapping

from placeable_plugin.core import errors
from placeable_plugin.core.admission import check
from placeable_plugin.core.admission.floors import Floors
from placeable_plugin.core.admission.quota import Quota
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.claim import Booked, Claim, booked
from placeable_plugin.core.model.providers import Providers
from placeable_plugin.core.model.shape import Shape, total_size


class Projection:
    """A project's `check.Standing`, from values that have been read already."""

    def __init__(
        self,
        project_id: str,
        claims: Iterable[Claim],
        providers: Providers,
        floors: Floors,
    ) -> None:
        self._project_id, self._providers, self._floors = project_id, providers, floors
        self._claims = [claim for claim in claims if claim.project_id == project_id]

    def first_error(
        self, shapes: list[Shape], ceilings: check.Ceilings, figures: Quota
    ) -> errors.Error | None:
        """The error that a new claim of these shapes would get from the ledger."""
        counts = [shape.count for shape in shapes]
        gain = total_size(shapes, counts)
        booking = check.Booking(
            shapes, counts, gain, floor_change=self._floor_change(gain)
        )
        return check.first_error(booking, self, ceilings, figures)

    def claims(self) -> int:
        return len(self._claims)

    def holds(self) -> Iterable[Booked]:
        return booked(self._claims)

    def held(self, classes: Collection[str]) -> Mapping[str, int]:
        theirs = (item for item in self.holds() if not item.claim.drain_host)
        return resources.total(*(item.hold.held for item in theirs))

    def capacity(self, classes: Collection[str]) -> Mapping[str, int]:
        found: collections.Counter[str] = collections.Counter()
        for provider in self._providers.by_uuid.values():
            for name in provider.inventories.keys() & classes:
                found[name] += provider.inventories[name].full_capacity
        return found

    def _floor_change(self, gain: Mapping[str, int]) -> check.FloorChange | None:
        if not self._floors.room:
            return None
        taken = resources.dimensions(gain)
        floor = collections.Counter(self._floors.floors.get(self._project_id))
        after = {name: floor[name] - amount for name, amount in taken.items()}
        return check.FloorChange(self._project_id, self._floors, floor, after, taken)
