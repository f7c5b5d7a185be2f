"""What Nova asks of Placement for one server, read back from its query.

Placement lists only the nodes that can serve a query. This module says why it
leaves the others out, and answers by itself in the one case that has nothing to
combine: all of the resources come from a node's root provider. For that case it
copies ``AllocationCandidates.get_by_requests``, and Placement answers every other.
"""

import collections
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib import parse

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.providers import DISABLED_TRAIT, Provider, Providers
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.resources import Amounts, Size
from placeable_plugin.core.model.room import Room

_CPUS = resources.DIMENSIONS["cpus"]


class Candidate(NamedTuple):
    """One of Placement's allocation candidates."""

    amounts: Amounts
    #: The providers that serve each request group.
    mappings: dict[str, list[str]]


class AtRoots(Mapping[str, list[Candidate]]):
    """One candidate for each node, all from its root, made only when it is wanted."""

    def __init__(self, size: Size, nodes: Iterable[str]) -> None:
        self.size = size
        self.nodes = dict.fromkeys(nodes)

    def __getitem__(self, node: str) -> list[Candidate]:
        if node not in self.nodes:
            raise KeyError(node)
        return [Candidate({node: self.size}, {"": [node]})]

    def __contains__(self, node: object) -> bool:
        return node in self.nodes

    def __iter__(self) -> Iterator[str]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.nodes)


@dataclass
class _RequestGroup:
    size: Size = field(default_factory=dict)
    required: set[str] = field(default_factory=set)
    forbidden: set[str] = field(default_factory=set)
    member_of: list[set[str]] = field(default_factory=list)
    not_member_of: set[str] = field(default_factory=set)
    in_tree: str | None = None

    def read(self, name: str, value: str) -> None:
        items = value.removeprefix("!in:").removeprefix("in:").split(",")
        if name == "resources":
            pairs = (item.split(":") for item in items if item)
            self.size = {key: int(amount) for key, amount in pairs}
        elif name == "required":
            self.required |= {t for t in items if not t.startswith("!")}
            self.forbidden |= {t[1:] for t in items if t.startswith("!")}
        elif name == "in_tree":
            self.in_tree = value
        elif value.startswith("!"):
            self.not_member_of.update(items)
        else:
            self.member_of.append(set(items))

    def barred(self, traits: frozenset[str], aggregates: frozenset[str]) -> str | None:
        if not self.required <= traits or not self.forbidden.isdisjoint(traits):
            return "trait"
        if self.not_member_of and not self.not_member_of.isdisjoint(aggregates):
            return "aggregate"
        if self.member_of and any(a.isdisjoint(aggregates) for a in self.member_of):
            return "aggregate"
        return None


class PlacementQuery:
    def __init__(self, query: str) -> None:
        self._groups: dict[str, _RequestGroup] = collections.defaultdict(_RequestGroup)
        self._root = _RequestGroup()
        self._understood = True
        for key, value in parse.parse_qsl(query):
            if "required" in key and value.startswith("in:"):  # Any one of some traits.
                self._understood = False
                continue
            for name in ("resources", "required", "member_of", "in_tree"):
                if key.startswith(name):
                    self._groups[key.removeprefix(name)].read(name, value)
                    break
            else:
                if key == "root_required":
                    self._root.read("required", value)
                elif key not in ("limit", "group_policy"):
                    self._understood = False
        self._main = self._groups.pop("", _RequestGroup())
        self.size = resources.total(
            {suffix: group.size for suffix, group in self._groups.items()},
            {"": self._main.size},
        )

    def plain_candidates(
        self, providers: Providers, nodes: Iterable[str]
    ) -> AtRoots | None:
        """Placement's answer for these nodes, or None if it must be asked."""
        size = self._main.size
        if (
            self._groups
            or not self._understood
            or providers.classes_off_roots & size.keys()
        ):
            return None
        if not size:  # Placement refuses such a query, and Nova then finds no host.
            return AtRoots(size, ())
        roots = providers.by_uuid
        found = [n for n in nodes if n in roots and self._main.in_tree in (None, n)]
        for name, amount in size.items():
            has = providers.of_class(name)
            found = [
                node
                for node in found
                if (i := has[node]).used + amount <= i.capacity and i.allows(amount)
            ]
        # Most roots have the same traits and aggregates, so judge one of each kind.
        kinds = {(p.traits, p.aggregates): p for p in map(roots.__getitem__, found)}
        passing = {kind for kind, p in kinds.items() if not self._barred(p, p.traits)}
        return AtRoots(
            size,
            (
                node
                for node in found
                if (roots[node].traits, roots[node].aggregates) in passing
            ),
        )

    def drop(self, room: Room, node: str, *, empty: bool = False) -> Drop | None:
        """The first stage at which a node plainly fails.

        It applies Placement's tests one provider at a time, and only to explain.
        None proves nothing: providers can also fail only in combination.

        :param empty: judge the node as if nothing were on it
        """
        serving = room.providers.serving(node)
        root = room.providers.by_uuid[node]
        traits = root.traits
        for other in serving:
            if other is not root and self.size.keys() & other.inventories.keys():
                traits |= other.traits & self._main.required
        if check := self._barred(root, traits):
            return Drop(Stage.is_hypervisor, check)

        drops = []
        for group in (self._main, *self._groups.values()):
            for name, amount in group.size.items():
                sources = [p for p in serving if name in p.inventories]
                if group is not self._main and sources:
                    sources = [
                        p for p in sources if not group.barred(p.traits, p.aggregates)
                    ]
                    if not sources:
                        return Drop(Stage.is_hypervisor, "trait")
                able = [p for p in sources if p.inventories[name].allows(amount)]
                free = [
                    p.inventories[name].full_capacity
                    if empty
                    else room.free(p.uuid, name)
                    for p in able
                ]
                if sources and not able and name in _CPUS:
                    drops.append(Drop(Stage.cpu_max_per_instance, name))
                elif (
                    not free
                    or max(free) < amount
                    or sum(f for f in free if f > 0) < self.size[name]
                ):
                    drops.append(Drop.short_of(name))
        return min(drops, default=None)

    def _barred(self, root: Provider, traits: frozenset[str]) -> str | None:
        if self._main.in_tree not in (None, root.uuid):
            return "requested_destination"
        if self._root.barred(root.traits, root.aggregates):
            return "disabled" if DISABLED_TRAIT in root.traits else "trait"
        return self._main.barred(traits, root.aggregates)
