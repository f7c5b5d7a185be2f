"""What the API asks of a scheduler."""

from dataclasses import dataclass, field

from placeable_plugin.core.model.hints import Choice
from placeable_plugin.core.protocol.ledger_calls import WriteClaim, Written
from placeable_plugin.core.admission.quota import Quota
from placeable_plugin.core.model.refusal import Refusal
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol.wire import Call

NAMESPACE = "placeable"
VERSION = "1.0"


@dataclass(frozen=True)
class Ping(Call[None]):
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
class DryRun(Call[Answer]):
    project_id: str
    shapes: list[Shape]
    choice: Choice
    quota: Quota
    #: None for a drain, which is outside it.
    max_held_percent: int | None
    detail: bool = False
    #: Whether the shapes are all that must leave some host, and so are not creates.
    drain: bool = False
    #: In a drain, by entry: the available holds that its members stand for.
    holds: dict[int, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class CheckCreate(Call[Refusal | None]):
    """Whether the holds that a create names would take it now."""

    shape: Shape
    choice: Choice


@dataclass(frozen=True)
class Book(Call[Written]):
    """Walk for whatever a write needs, and make it."""

    changes_a_claim = True

    write: WriteClaim
    #: The ledger's first answer to that write.
    written: Written
