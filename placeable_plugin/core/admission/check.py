"""The one check of what a project may book.

The ledger makes it under a booking's locks, and a dry run makes it on its snapshot.
"""

import collections
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from placeable_plugin.core import errors
from placeable_plugin.core.admission import floors, quota, rows, share
from placeable_plugin.core.admission.floors import Floors
from placeable_plugin.core.model import messages, refusal, resources, shape
from placeable_plugin.core.model.claim import Booked
from placeable_plugin.core.model.resources import Size


@dataclass(frozen=True)
class Ceilings:
    max_holds_per_claim: int
    max_claims_per_project: int
    max_held_percent: int


class Standing(Protocol):
    """What a project has before a booking. Each part is read only if it matters."""

    def claims(self) -> int:
        """How many active claims it has."""

    def holds(self) -> Iterable[Booked]: ...

    def held(self, classes: Collection[str]) -> Mapping[str, int]:
        """The room that it holds and does not use, outside drains."""

    def capacity(self, classes: Collection[str]) -> Mapping[str, int]:
        """The whole cloud's, in those of these classes that it has."""


@dataclass(frozen=True)
class FloorChange:
    """What a booking does to floors, by dimension."""

    project_id: str
    before: Floors
    #: The project's limits less what it uses and holds, and the same afterwards.
    slack: Mapping[str, int]
    slack_after: Mapping[str, int]
    #: The room that it takes from enabled nodes.
    taken: Mapping[str, int]
    #: The dimensions in which it asks for a higher limit.
    granted: Collection[str] = ()


@dataclass(frozen=True)
class Booking:
    """What a write would do to one claim."""

    shapes: list[shape.Shape]
    #: For each entry, how many new holds it books.
    wanted: list[int]
    #: By class, how much more room the claim would hold.
    gain: collections.Counter[str]
    #: How many holds the claim has now. None for a new claim.
    had: int | None = None
    #: The ids of the holds that it gives up.
    dropped: Collection[str] = ()
    #: For each server that it adopts: the entry, and what the server leaves held.
    adopted: list[tuple[int, Size]] = field(default_factory=list)
    is_drain: bool = False
    #: None if floors do not matter to it, or cannot be judged yet.
    floor_change: FloorChange | None = None


def first_error(
    booking: Booking, standing: Standing, ceilings: Ceilings, figures: quota.Quota
) -> errors.Error | None:
    """The error for the first ceiling that a booking would pass, if any."""
    return (
        _rows(booking, standing, ceilings)
        or _quota(booking, standing, figures)
        or _share(booking, standing, ceilings.max_held_percent)
        or _floors(booking)
    )


def is_for_floors(error: errors.Error) -> bool:
    return error.fields.get("stage") == refusal.Stage.capacity_guard.name


def _rows(booking: Booking, standing: Standing, most: Ceilings) -> errors.Error | None:
    wanted = sum(one.count for one in booking.shapes)
    if error := rows.too_many_holds(booking.had or 0, wanted, most.max_holds_per_claim):
        return error
    if booking.had is None:
        return rows.too_many_claims(standing.claims(), most.max_claims_per_project)
    return None


def _quota(
    booking: Booking, standing: Standing, figures: quota.Quota
) -> errors.Error | None:
    if not (figures and (any(booking.wanted) or booking.adopted)):
        return None
    spent = quota.of_holds(
        item for item in standing.holds() if item.hold.id not in booking.dropped
    )
    for entry, rest in booking.adopted:
        cost = quota.of_size(rest, servers=0)
        spent.update(cost)
        if name := quota.exceeded(figures, spent, by=cost):
            return messages.about_shape(quota.over(name, entry), booking.shapes)
    over = quota.refusal(figures, shape.members(booking.shapes, booking.wanted), spent)
    return messages.about_shape(over, booking.shapes) if over else None


def _share(booking: Booking, standing: Standing, percent: int) -> errors.Error | None:
    gain = +booking.gain
    if booking.is_drain or percent >= 100 or not gain:
        return None
    # A class that the cloud lacks is for the walk to explain.
    held, capacity = standing.held(gain), standing.capacity(gain)
    after = {name: held.get(name, 0) + gain[name] for name in sorted(capacity)}
    if not (over := share.exceeded(after, capacity, percent)):
        return None
    return errors.Error(
        403,
        "over_held_limit",
        f"A project may hold at most {percent}% of the cloud's {over}. "
        "Book less, or create servers from the holds that it has.",
        check=over,
    )


def _floors(booking: Booking) -> errors.Error | None:
    if not (change := booking.floor_change):
        return None
    gain = resources.dimensions(booking.gain)
    raised = floors.raised(gain, change.slack, change.slack_after)
    after = change.before.after(change.project_id, change.taken, change.slack_after)
    if not (dimension := after.short_in([*change.granted, *raised])):
        return None
    return messages.error(
        refusal.by_guard(dimension),
        f"The cloud has too little {dimension} left that is not promised to claims "
        "with limits; try again later, or ask for less.",
    )
