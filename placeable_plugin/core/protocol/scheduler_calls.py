"""What the API asks of a scheduler."""

from dataclasses import dataclass, field

from placeable_plugin.core.admission.check import Ceilings
from placeable_plugin.core.admission.quota import Quota
from placeable_plugin.core.model.hints import Choice
from placeable_plugin.core.model.refusal import Refusal
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol.ledger_calls import WriteClaim, Written
from placeable_plugin.core.protocol.wire import SchedulerCall


@dataclass(frozen=True)
class PingScheduler(SchedulerCall[None], name="ping"):
    pass


@dataclass(frozen=True)
class Answer:
    placed: int
    held: int
    refusal: Refusal | None = None
    holdable: bool | None = False
    blocked_by_holds: bool = False
    #: By member number, where detail was asked for: its best hosts, in order.
    hosts: dict[int, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class DryRun(SchedulerCall[Answer], name="dry_run"):
    project_id: str
    shapes: list[Shape]
    choice: Choice
    quota: Quota
    #: None for a drain, whose shapes are all that must leave a host and not creates.
    ceilings: Ceilings | None
    detail: bool = False
    #: In a drain, by entry: the available holds that its members stand for.
    holds: dict[int, list[str]] = field(default_factory=dict)

    @property
    def is_drain(self) -> bool:
        return self.ceilings is None


@dataclass(frozen=True)
class CheckCreate(SchedulerCall[Refusal | None], name="check_create"):
    """Whether the holds that a create names would take it now."""

    shape: Shape
    choice: Choice


@dataclass(frozen=True)
class Book(SchedulerCall[Written], name="book"):
    """Walk for whatever a write needs, and make it."""

    changes_a_claim = True

    write: WriteClaim
    #: The ledger's first answer to that write.
    written: Written
