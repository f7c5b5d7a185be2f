"""Room that aggregate limits promise to projects, on no node in particular."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Floors:
    """By dimension. All are empty while no claim has limits."""

    room: dict[str, int]
    #: By project: the part of its limits that it has not yet used or held.
    floors: dict[str, dict[str, int]]

    def spare(self, dimension: str) -> int:
        """The room that no floor needs. Below zero, there is a shortfall."""
        promised = sum(floor[dimension] for floor in self.floors.values())
        return self.room[dimension] - promised

    def bars(self, project_id: str, wanted: Mapping[str, int]) -> str | None:
        """A dimension in which the guard would refuse a project this much more."""
        own = self.floors.get(project_id, {})
        for name in self.room:
            if wanted[name] > own.get(name, 0) + max(0, self.spare(name)):
                return name
        return None


NO_FLOORS = Floors({}, {})
