"""Room that aggregate limits promise to projects, on no node in particular."""

from collections.abc import Iterable, Mapping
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
        slack = {name: own.get(name, 0) for name in self.room}
        rest = {name: slack[name] - wanted[name] for name in self.room}
        after = self.after(project_id, wanted, rest)
        return after.short_in(raised(wanted, slack, rest))

    def short_in(self, raised: Iterable[str]) -> str | None:
        """The first of these dimensions in which total room is below the floors.

        A write that raises its project's commitment in one of them is refused.
        """
        return next((n for n in raised if self.floors and self.spare(n) < 0), None)

    def after(
        self, project_id: str, taken: Mapping[str, int], slack: Mapping[str, int]
    ) -> "Floors":
        """The floors once a project has taken some room.

        :param slack: its limits by then, less all that it uses and holds
        """
        floor = {name: max(0, slack[name]) for name in self.room}
        return Floors(
            {name: room - taken[name] for name, room in self.room.items()},
            self.floors | {project_id: floor},
        )


NO_FLOORS = Floors({}, {})


def raised(
    gain: Mapping[str, int], slack: Mapping[str, int], slack_after: Mapping[str, int]
) -> list[str]:
    """The dimensions in which a write raises its project's commitment.

    That is what the project uses and holds, plus its floor.

    :param gain: how much more it uses and holds afterwards
    :param slack: its limits, less what it uses and holds
    """
    return [
        name
        for name, rest in slack_after.items()
        if gain[name] + max(0, rest) > max(0, slack[name])
    ]
