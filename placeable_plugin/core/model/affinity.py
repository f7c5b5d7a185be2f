"""Affinity by server tag."""

import collections
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Affinity:
    require_with_tag: frozenset[str] = frozenset()
    require_without_tag: frozenset[str] = frozenset()
    prefer_with_tag: frozenset[str] = frozenset()
    prefer_without_tag: frozenset[str] = frozenset()

    @property
    def required(self) -> frozenset[str]:
        return self.require_with_tag | self.require_without_tag

    @property
    def preferred(self) -> frozenset[str]:
        return self.prefer_with_tag | self.prefer_without_tag

    @property
    def named(self) -> frozenset[str]:
        return self.required | self.preferred


class Neighbours:
    """How many of each project's servers carry each tag on each node."""

    def __init__(self, tagged: Iterable[tuple[str, str, str]] = ()) -> None:
        """:param tagged: (project, node, tag), once for each server."""
        self._counts = collections.Counter(tagged)

    def copy(self) -> "Neighbours":
        return Neighbours(self._counts.elements())

    def add(self, project: str, node: str, tags: Iterable[str]) -> None:
        self._counts.update((project, node, tag) for tag in tags)

    def any_of(self, project: str, node: str, tags: Iterable[str]) -> bool:
        return any(self._counts[project, node, tag] for tag in tags)

    def broken_rule(self, project: str, node: str, affinity: Affinity) -> str | None:
        for tag in affinity.require_without_tag:
            if (project, node, tag) in self._counts:
                return "require_without_tag"
        for tag in affinity.require_with_tag:
            if (project, node, tag) not in self._counts:
                return "require_with_tag"
        return None

    def score(self, project: str, node: str, affinity: Affinity) -> int:
        def matches(tags: frozenset[str]) -> int:
            return sum(self._counts[project, node, tag] for tag in tags)

        return matches(affinity.prefer_with_tag) - matches(affinity.prefer_without_tag)
