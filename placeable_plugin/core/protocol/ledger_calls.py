"""What the API and the scheduler ask of the ledger."""

import datetime
from dataclasses import dataclass, field

from placeable_plugin.core import errors
from placeable_plugin.core.admission.check import Ceilings
from placeable_plugin.core.admission.floors import Floors
from placeable_plugin.core.admission.quota import Quota
from placeable_plugin.core.model.claim import Claim, Match
from placeable_plugin.core.model.event import Event
from placeable_plugin.core.model.hardware import NodeHardware
from placeable_plugin.core.model.providers import Provider
from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol.wire import LedgerCall


@dataclass(frozen=True)
class PingLedger(LedgerCall[None], name="ping"):
    pass


@dataclass(frozen=True)
class ReadClock(LedgerCall[datetime.datetime], name="read_clock"):
    pass


@dataclass(frozen=True)
class RoomUpdate:
    changed: list[Provider]
    #: The known stamps that no provider has any longer.
    gone: list[str]
    claims: list[Claim]
    #: Whether any project has an active claim.
    has_claims: bool
    floors: Floors


@dataclass(frozen=True)
class ReadRoom(LedgerCall[RoomUpdate], name="read_snapshot"):
    """Providers, and some projects' active claims, at one instant."""

    #: Stamps of providers that the caller has already.
    known: list[str] = field(default_factory=list)
    #: Only these nodes' trees, and the sharing providers.
    nodes: list[str] | None = None
    projects: list[str] = field(default_factory=list)
    #: Whether to read the floors, which takes sums over the whole cloud.
    with_floors: bool = False


@dataclass(frozen=True)
class ReadHardware(LedgerCall[dict[str, NodeHardware]], name="read_hardware"):
    """A node that has no provider is left out."""

    nodes: list[str]


@dataclass(frozen=True)
class ListClaims(LedgerCall[list[Claim]], name="list_claims"):
    """Newest first, and never a deleted one."""

    project_id: str | None = None
    id: str | None = None
    name: str | None = None
    #: None for both ``active`` and ``expired``.
    state: str | None = "active"
    limit: int | None = None
    marker: str | None = None
    with_holds: bool = True
    hold_id: str | None = None
    fingerprint: str | None = None
    #: Whether to include drains, which describe other projects' servers.
    drains: bool = True


@dataclass(frozen=True)
class FindHolds(LedgerCall[list[Claim]], name="find_holds"):
    """Active claims, each with only those of its holds that are asked for."""

    #: Holds on any of these providers.
    providers: list[str] = field(default_factory=list)
    #: The holds that these servers have, or that a drain keeps for them.
    servers: list[str] = field(default_factory=list)
    #: Every hold that is kept for one server, by a drain or by ``for_server``.
    personal: bool = False


@dataclass(frozen=True)
class Placed:
    entry: int
    node: str
    amounts: Amounts


@dataclass(frozen=True)
class MissingHolds:
    """The holds that a write cannot book without a walk, or without the quota."""

    shapes: list[Shape]
    #: How many to place, for each entry.
    wanted: list[int]
    #: Holds whose room the write gives up.
    dropped: list[str]
    #: Holds that stay or are adopted, with only the room that they newly hold.
    settled: list[Placed]
    #: When the claim was last written. None for a new one.
    as_of: datetime.datetime | None = None
    #: By server: the adopted holds that need hardware, whole.
    adopted: dict[str, Placed] = field(default_factory=dict)


@dataclass(frozen=True)
class Written:
    """Either the claim as it now is, or what is needed first."""

    claim: Claim | None = None
    created: bool = False
    missing: MissingHolds | None = None


@dataclass(frozen=True)
class Attempt:
    """One request's right to change a claim, until it is cancelled or too late."""

    id: str
    #: On the ledger's clock.
    deadline: datetime.datetime


@dataclass(frozen=True)
class CancelAttempt(LedgerCall[None], name="cancel_attempt"):
    """Once this is answered, the attempt has either been written or never will be."""

    project_id: str
    attempt: Attempt


@dataclass(frozen=True)
class WriteClaim(LedgerCall[Written], name="write_claim"):
    """Create or change a claim, all or nothing. A field that is None stays as it is."""

    changes_a_claim = True

    id: str
    project_id: str
    ceilings: Ceilings
    #: Set to create: it tells a repeated request from a different one.
    fingerprint: str | None = None
    user_id: str | None = None
    drain_host: str | None = None
    name: str | None = None
    match: Match | None = None
    shapes: list[Shape] | None = None
    #: Empty to remove them.
    limits: dict[str, int] | None = None
    expires_in: int | None = None
    expires_at: datetime.datetime | None = None
    if_match: list[str] | None = None
    #: From `MissingHolds`. It is a ``claim_busy`` if the claim was written since.
    as_of: datetime.datetime | None = None
    rebook: bool = False
    #: None if it has not been read. A write that grows then gets `MissingHolds`.
    quota: Quota | None = field(default_factory=dict)
    #: A digest of the API's quota settings, which upkeep compares with its own.
    quota_settings: str | None = None
    attempt: Attempt | None = None
    #: The walk's answer to an earlier `MissingHolds`.
    placed: list[Placed] = field(default_factory=list)
    #: The generation of each node whose hardware the walk judged.
    judged: dict[str, int] = field(default_factory=dict)

    @property
    def creates(self) -> bool:
        return self.fingerprint is not None


@dataclass(frozen=True)
class EndClaim(LedgerCall[None], name="end_claim"):
    changes_a_claim = True

    id: str
    if_match: list[str] | None = None
    attempt: Attempt | None = None


@dataclass(frozen=True)
class ListEvents(LedgerCall[list[Event]], name="list_events"):
    """Oldest first. None ever appears before one that has been listed already."""

    limit: int
    project_id: str | None = None
    claim_id: str | None = None
    server_id: str | None = None
    marker: str | None = None
    #: Whether to include the events of drains.
    drains: bool = True


@dataclass(frozen=True)
class RecordEvents(LedgerCall[None], name="record_events"):
    events: list[Event]


@dataclass(frozen=True)
class RetractConsumed(LedgerCall[None], name="retract_consumed"):
    """The scheduler has taken back the allocations that it gave these servers."""

    servers: list[str]


@dataclass(frozen=True)
class ReadFloors(LedgerCall[Floors], name="read_floors"):
    pass


@dataclass(frozen=True)
class CountFault(LedgerCall[None], name="count_fault"):
    part: errors.Part
