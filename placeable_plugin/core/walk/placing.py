"""Places a whole set: all of its members, or none."""

import dataclasses
import itertools
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from placeable_plugin.core.model.refusal import Refusal, by_guard
from placeable_plugin.core.model.shape import Member
from placeable_plugin.core.walk import explanation, search
from placeable_plugin.core.walk.prepared import PreparedShape, Spot
from placeable_plugin.core.walk.walk import Walk

#: How many of a member's best hosts an admin sees.
SHOWN = 10


@dataclass(frozen=True)
class Outcome:
    #: By member number. Members that were not reached are left out.
    spots: dict[int, Spot]
    refusal: Refusal | None = None
    #: By member number: its best nodes, where detail was asked for.
    best: dict[int, list[str]] = dataclasses.field(default_factory=dict)


def greedy(
    walk: Walk,
    by_entry: Sequence[PreparedShape] | Mapping[int, PreparedShape],
    todo: list[Member],
    *,
    detail: bool = False,
    scatter: int = 1,
) -> Outcome:
    """Charge each member to the head of its list, as creates would.

    :param scatter: pick among this many best, to get out of another booking's way
    """
    spots: dict[int, Spot] = {}
    best: dict[int, list[str]] = {}
    for done, member in enumerate(todo):
        prepared = by_entry[member.entry]
        choices = list(
            itertools.islice(walk.choices(prepared), SHOWN if detail else scatter)
        )
        if not choices:
            unplaced = [by_entry[other.entry] for other in todo[done:]]
            refusal = explanation.explain(walk, unplaced, detail=detail)
            refusal = dataclasses.replace(
                refusal, entry=member.entry, member=member.number
            )
            return Outcome(spots, refusal, best)
        spot = random.choice(choices[:scatter])
        if dimension := walk.chooser.barring_floor(prepared, spot):
            return Outcome(spots, by_guard(dimension, *member[:2]), best)
        spots[member.number] = spot
        if detail:
            best[member.number] = [choice.node for choice in choices]
        walk.charge(prepared, spot)
    return Outcome(spots, None, best)


def fits(
    walk: Walk,
    by_entry: Sequence[PreparedShape],
    todo: list[Member],
    suspect: PreparedShape,
) -> bool:
    """Whether the greedy walk succeeds, at no cost for saying why not.

    :param suspect: the likeliest to fail
    """
    # Other members only take room from it, unless they bring a tag that it needs.
    helped = any(
        suspect.shape.affinity.require_with_tag & a.shape.tags for a in by_entry
    )
    if not (helped or walk.hosts.exhaustive or any(walk.choices(suspect))):
        return False
    return first_choices(walk, by_entry, todo) is not None


def first_choices(
    walk: Walk,
    by_entry: Sequence[PreparedShape] | Mapping[int, PreparedShape],
    todo: list[Member],
) -> dict[int, Spot] | None:
    """The greedy walk's spots by member number, or None if it fails."""
    spots = {}
    for member in todo:
        prepared = by_entry[member.entry]
        if (spot := next(walk.choices(prepared), None)) is None:
            return None
        spots[member.number] = spot
        walk.charge(prepared, spot)
    return spots


def exact(
    start: Callable[[], Walk],
    by_entry: Sequence[PreparedShape] | Mapping[int, PreparedShape],
    todo: list[Member],
) -> dict[int, Spot] | bool | None:
    """Search for an assignment. False if there is none; None if that is unknown."""
    entries = list(dict.fromkeys(member.entry for member in todo))
    numbers = {entry: [m.number for m in todo if m.entry == entry] for entry in entries}
    found = search.search(start, [(by_entry[e], len(numbers[e])) for e in entries])
    if not isinstance(found, list):
        return found
    return {
        number: spot
        for entry, spots in zip(entries, found, strict=True)
        for number, spot in zip(numbers[entry], spots, strict=True)
    }
