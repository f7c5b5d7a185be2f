"""Claims and their holds, as the ledger reports them."""

import datetime
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import msgspec

from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.core.model.shape import Shape

#: ``any``, ``explicit``, or what a create must have to take a hold unasked.
Match = Literal["any", "explicit"] | dict[str, Any]

#: Why a hold that stays where it is may not be usable.
Flag = Literal["overbooked", "ineligible"]


@dataclass(frozen=True)
class Displacement:
    reason: str
    at: datetime.datetime

    @property
    def is_final(self) -> bool:
        """Whether the one server that the hold was for can no longer take it."""
        return self.reason in ("server_deleted", "server_shrunk")


@dataclass(frozen=True)
class Hold:
    """One member of a claim, booked on one node."""

    id: str
    entry: int
    #: Higher for a hold that was booked later.
    serial: int
    #: Its node's root provider. For a displaced hold, the one that it left.
    node: str
    amounts: Amounts
    #: The part of ``amounts`` that no allocation is using.
    held: Amounts
    server_id: str | None = None
    #: Whether it has a `flag`.
    overbooked: bool = False
    displaced: Displacement | None = None
    #: Since when its node has not passed its constraints.
    ineligible_at: datetime.datetime | None = None
    #: The migration that keeps it, while its server resizes into another hold.
    migration_id: str | None = None

    @property
    def flag(self) -> Flag | None:
        if not self.overbooked:
            return None
        return "ineligible" if self.ineligible_at else "overbooked"

    @property
    def state(self) -> str:
        if self.displaced:
            return "displaced"
        return "consumed" if self.server_id else "available"


@dataclass(frozen=True)
class Claim:
    """A project's named reservation until some time: its holds, and any limits."""

    id: str
    name: str
    project_id: str
    user_id: str | None
    state: Literal["active", "expired", "deleted"]
    match: Match
    limits: dict[str, int] | None
    drain_host: str | None
    shapes: list[Shape]
    expires_at: datetime.datetime
    created_at: datetime.datetime
    updated_at: datetime.datetime
    holds: list[Hold] = field(default_factory=list)

    @property
    def etag(self) -> str:
        """Changes with what an update can set, and not with the holds' states."""
        declared = [shape.declared for shape in self.shapes]
        return digest([self.name, declared, self.match, self.limits, self.expires_at])


class Booked(NamedTuple):
    """A hold beside its claim."""

    hold: Hold
    claim: Claim

    @property
    def shape(self) -> Shape:
        return self.claim.shapes[self.hold.entry]


def booked(claims: Iterable[Claim], state: str | None = None) -> Iterator[Booked]:
    for claim in claims:
        for hold in claim.holds:
            if state in (None, hold.state):
                yield Booked(hold, claim)


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
