"""Why a set does not fit, as data."""

import enum
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from placeable_plugin.core.model import resources


class Stage(enum.IntEnum):
    """In the order in which they drop nodes. The API uses the names."""

    pre_schedule = enum.auto()
    is_hypervisor = enum.auto()
    cpu_max_per_instance = enum.auto()
    sufficient_idle_cpu = enum.auto()
    sufficient_idle_memory = enum.auto()
    sufficient_free_disk = enum.auto()
    affinity_constraints = enum.auto()
    queue_state = enum.auto()
    sufficient_idle_disk = enum.auto()
    capacity_guard = enum.auto()


ROOM_STAGES = frozenset(
    {
        Stage.sufficient_idle_cpu,
        Stage.sufficient_idle_memory,
        Stage.sufficient_free_disk,
    }
)
LOAD_STAGES = frozenset({Stage.queue_state, Stage.sufficient_idle_disk})

Cause = Literal["fragmentation", "saturation", "constraint", "quota"]


class Drop(NamedTuple):
    """Why one node cannot take one member."""

    stage: Stage
    #: The filter, rule or resource class behind the stage.
    check: str

    @classmethod
    def short_of(cls, resource_class: str) -> "Drop":
        stage = {
            resources.MEMORY_MB: Stage.sufficient_idle_memory,
            resources.DISK_GB: Stage.sufficient_free_disk,
        }.get(resource_class, Stage.sufficient_idle_cpu)
        return cls(stage, resource_class)


@dataclass(frozen=True)
class Dropped:
    count: int
    examples: list[str]


@dataclass(frozen=True)
class Refusal:
    stage: Stage
    check: str
    transient: bool
    cause: Cause
    entry: int = 0
    #: The member's index in request order, with counts expanded.
    member: int = 0
    #: The hold that the member would have taken. It stays booked.
    hold_id: str | None = None
    #: Whether the set as a whole is more than its nodes could take when empty.
    too_large: bool = False
    #: By stage name. It names hosts, so it is for admins alone.
    dropped: dict[str, Dropped] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """The fields that a tenant may see."""
        fields = {
            "stage": self.stage.name,
            "check": self.check,
            "transient": self.transient,
            "cause": self.cause,
            "shape": self.member,
            "entry": self.entry,
        }
        if self.hold_id:
            fields |= {"hold_id": self.hold_id, "hold_retained": True}
        return fields


def by_guard(check: str, entry: int = 0, member: int = 0) -> Refusal:
    return Refusal(Stage.capacity_guard, check, True, "saturation", entry, member)
