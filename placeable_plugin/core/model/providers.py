"""Providers and their inventories, as Placement and the ledger see them."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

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
    #: Capacity that is reserved only for now, as bare metal is in use or in cleaning.
    returning: int = 0

    @property
    def room(self) -> int:
        return self.capacity - self.used - self.held

    @property
    def full_capacity(self) -> int:
        return self.capacity + self.returning

    @property
    def overbooked_by(self) -> int:
        return max(0, -self.room - self.returning)

    def allows(self, amount: int) -> bool:
        """Whether one server may have this much, room aside.

        It copies the test of units in Placement's ``_check_capacity_exceeded``.
        """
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
    generation: int = 0
    #: Whether it is the node of a hold with needs, or one may follow its server here.
    has_hardware_holds: bool = False


class Providers:
    """An unchanging set of providers, arranged by node."""

    def __init__(self, providers: Iterable[Provider]) -> None:
        self.by_uuid = {provider.uuid: provider for provider in providers}
        self.sharing = [p for p in self.by_uuid.values() if SHARING_TRAIT in p.traits]
        self._trees: dict[str, list[Provider]] = {}
        for provider in self.by_uuid.values():
            self._trees.setdefault(provider.root, []).append(provider)
        self._by_class: dict[str, dict[str, Inventory]] = {}

    @functools.cached_property
    def classes_off_roots(self) -> set[str]:
        """The resource classes that some child or sharing provider has."""
        children = (p for p in self.by_uuid.values() if p.uuid != p.root)
        return {name for p in (*children, *self.sharing) for name in p.inventories}

    @functools.cached_property
    def have_held_room(self) -> bool:
        providers = self.by_uuid.values()
        return any(one.held for p in providers for one in p.inventories.values())

    def of_class(self, resource_class: str) -> dict[str, Inventory]:
        """Each provider's inventory of one class, for loops over every node."""
        if resource_class not in self._by_class:
            self._by_class[resource_class] = {
                uuid: provider.inventories.get(resource_class, MISSING)
                for uuid, provider in self.by_uuid.items()
            }
        return self._by_class[resource_class]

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
