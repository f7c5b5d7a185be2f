"""Counting arguments that prove a problem impossible without any search."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping

from placeable_plugin.core.walk.packing.problem import Budget, Key
from placeable_plugin.core.walk.packing.survey import (
    Fitted,
    Seat,
    Survey,
    resource_class,
)

# Amounts by resource class.
Bulk = Mapping[Hashable, int]

# The most that counting slots spends. Bounds run however few steps are left.
_SLOT_STEPS = 2_000_000


def impossible(survey: Survey, budget: Budget) -> bool:
    """True is certain. False says nothing."""
    kinds = [index for index in survey.usable if index not in survey.cut]
    kinds.sort(key=lambda index: len(survey.usable[index]))
    if any(_too_few_copies(survey, index) for index in kinds):
        return True
    budget.left -= 15 * sum(len(a) for index in kinds for _, a in survey.usable[index])
    sizes = {index: _least(survey.usable[index]) for index in kinds}
    return _sums_exceed_room(survey, sizes) or _too_few_slots(survey, sizes, budget)


def _too_few_copies(survey: Survey, index: int) -> bool:
    """Does one kind fail even with the cloud to itself?"""
    wanted = survey.problem.kinds[index].count
    for _, amounts in survey.usable[index]:
        wanted -= min(
            [survey.room[key] // amount for key, amount in amounts.items()],
            default=wanted,
        )
        if wanted <= 0:
            return False
    return True


def _least(usable: list[Fitted]) -> Bulk:
    """What a member takes of each class, whichever option it gets."""
    sizes = []
    for pairs in {
        tuple(zip(map(resource_class, amounts), amounts.values(), strict=True))
        for _, amounts in usable
    }:
        size: Counter[Hashable] = Counter()
        for name, amount in pairs:
            size[name] += amount
        sizes.append(size)
    # Classes keep the first option's order, whatever order the set has.
    names = map(resource_class, usable[0][1])
    return {name: n for name in names if (n := min(size[name] for size in sizes))}


def _sums_exceed_room(survey: Survey, sizes: Mapping[int, Bulk]) -> bool:
    """Do the first few kinds need more of a class than they can reach?"""
    reached: set[Key] = set()
    spare: dict[Hashable, int] = defaultdict(int)
    for index, size in sizes.items():
        keys = {key for _, amounts in survey.usable[index] for key in amounts}
        for key in keys - reached:
            spare[resource_class(key)] += survey.room[key]
        reached |= keys
        for name, amount in size.items():
            spare[name] -= amount * survey.problem.kinds[index].count
            if spare[name] < 0:
                return True
    return False


def _too_few_slots(survey: Survey, sizes: Mapping[int, Bulk], budget: Budget) -> bool:
    """Cut members and nodes into whole slots of one size, and count both.

    Three nodes with 15 GB each have three slots of 8 GB, so they cannot take
    members of 8, 9, 10 and 11 GB. Each kind's size is tried as the slot, whole
    and one class at a time.
    """
    keys: dict[Hashable, set[Key]] = defaultdict(set)
    for index in sizes:
        for option, amounts in survey.usable[index]:
            keys[option.node].update(amounts)
    rooms: dict[Hashable, dict[Hashable, int]] = defaultdict(lambda: defaultdict(int))
    for node, reached in keys.items():
        for key in reached:
            rooms[node][resource_class(key)] += survey.room[key]

    slots = []
    for size in sizes.values():
        slots.append(tuple(p for p in size.items() if not isinstance(p[0], Seat)))
        slots.extend((pair,) for pair in size.items())

    reserve = budget.left - _SLOT_STEPS
    for slot in dict.fromkeys(filter(None, slots)):
        if budget.left < reserve:
            break
        spare = 0
        counted = set()
        for index, size in sizes.items():
            budget.left -= 10
            each = min([size.get(name, 0) // amount for name, amount in slot])
            if not each:
                continue
            spare -= each * survey.problem.kinds[index].count
            budget.left -= len(survey.usable[index])
            for option, _ in survey.usable[index]:
                if option.node not in counted:
                    budget.left -= 10
                    counted.add(option.node)
                    left = rooms[option.node]
                    spare += min([left[name] // amount for name, amount in slot])
            if spare < 0:
                return True
    return False
