"""What the API and the scheduler ask of the ledger."""

import datetime
from dataclasses import dataclass, field

from placeable_plugin.core import errors
from placeable_plugin.core.model.claim import Claim, Event, Match
from placeable_plugin.core.admission.floors import Floors
from placeable_plugin.core.model.providers import Provider
from placeable_plugin.core.admission.quota import Quota
from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol.wire import Call

#: Each call is a POST to this path, followed by its name.
PATH = "/placeable/"
#: The member of an allocation's body that holds a `Key`.
KEY = "placeable"


@dataclass(frozen=True)
class Key:
    """Asks the guard to bind an allocation to the first available of these holds.

    A Placement worker that has no guard refuses any key, even one with no holds.
    """

    holds: list[str]
    #: Whether to refuse the allocation if none is.
    required: bool


@dataclass(frozen=True)
class Ping(Call[None]):
    pass


@dataclass(frozen=True)
class ReadClock(Call[datetime.datetime]):
    pass


@dataclass(frozen=True)
class Snapshot:
    changed: list[Provider]
    #: The known stamps that no provider has any longer.
    gone: list[str]
    claims: list[Claim]
    #: Whether any project has an active claim.
    has_claims: bool
    floors: Floors


@dataclass(frozen=True)
class ReadSnapshot(Call[Snapshot]):
    """Providers, and some projects' active claims, at one instant."""

    #: Stamps of providers that the caller has already.
    known: list[str] = field(default_factory=list)
    #: Only these nodes' trees, and the sharing providers.
    nodes: list[str] | None = None
    projects: list[str] = field(default_factory=list)
    #: Whether to read the floors, which takes sums over the whole cloud.
    with_floors: bool = False


@dataclass(frozen=True)
class ListClaims(Call[list[Claim]]):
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
class FindHolds(Call[list[Claim]]):
    """Active claims, each with only those of its holds that are asked for."""

    #: Holds on any of these providers.
    providers: list[str] = field(default_factory=list)
    #: The holds that these servers have, or that a drain keeps for them.
    servers: list[str] = field(default_factory=list)
    #: Every drain hold.
    drains: bool = False


@dataclass(frozen=True)
class Ceilings:
    max_holds_per_claim: int
    max_claims_per_project: int
    max_held_percent: int


@dataclass(frozen=True)
class Placed:
    entry: int
    node: str
    amounts: Amounts


@dataclass(frozen=True)
class Need:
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


@dataclass(frozen=True)
class Written:
    """Either the claim as it now is, or what is needed first."""

    claim: Claim | None = None
    created: bool = False
    need: Need | None = None


@dataclass(frozen=True)
class Attempt:
    """One request's right to change a claim, until it is cancelled or too late."""

    id: str
    #: On the ledger's clock.
    deadline: datetime.datetime


@dataclass(frozen=True)
class CancelAttempt(Call[None]):
    """Once this is answered, the attempt has either been written or never will be."""

    project_id: str
    attempt: Attempt


@dataclass(frozen=True)
class WriteClaim(Call[Written]):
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
    #: From a `Need`. The answer is ``claim_busy`` if the claim was written since.
    as_of: datetime.datetime | None = None
    rebook: bool = False
    #: None if it has not been read. A write that grows then answers with a `Need`.
    quota: Quota | None = field(default_factory=dict)
    #: A digest of the API's quota settings, which upkeep compares with its own.
    quota_settings: str | None = None
    attempt: Attempt | None = None
    #: The walk's answer to an earlier `Need`.
    placed: list[Placed] = field(default_factory=list)

    @property
    def creates(self) -> bool:
        return self.fingerprint is not None


@dataclass(frozen=True)
class EndClaim(Call[None]):
    changes_a_claim = True

    id: str
    if_match: list[str] | None = None
    attempt: Attempt | None = None


@dataclass(frozen=True)
class ListEvents(Call[list[Event]]):
    """Oldest first. None ever appears before one that has been listed already."""

    limit: int
    project_id: str | None = None
    claim_id: str | None = None
    server_id: str | None = None
    marker: str | None = None
    #: Whether to include the events of drains.
    drains: bool = True


@dataclass(frozen=True)
class RecordEvents(Call[None]):
    events: list[Event]


@dataclass(frozen=True)
class RetractConsumed(Call[None]):
    """The scheduler has taken back the allocations that it gave these servers."""

    servers: list[str]


@dataclass(frozen=True)
class ReadFloors(Call[Floors]):
    pass


@dataclass(frozen=True)
class Swept:
    #: Each project with an active claim, and the quota settings of its last write.
    projects: dict[str, str | None]
    #: Whether the caller has upkeep's lease. If not, the rest is empty.
    leased: bool
    #: The resource classes that the cloud has.
    classes: list[str] = field(default_factory=list)
    #: Providers under a hold that is flagged overbooked, and deleted ones under any.
    troubled: list[str] = field(default_factory=list)
    draining: bool = False
    #: Events to send as notifications. They come again unless `Notified` follows.
    unsent: list[Event] = field(default_factory=list)
    #: Whether the grace of the last `NoteOutage` still runs.
    recovering: bool = False
    #: The projects that the last `Trim` of each found over quota.
    over_quota: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Sweep(Call[Swept]):
    """End expired claims, note those about to expire, and purge. Times are seconds.

    It does nothing while another worker has upkeep's lease.
    """

    worker: str
    #: How long the worker then keeps the lease.
    lease: float
    expiry_notice: int
    #: None purges nothing.
    retention: int | None


@dataclass(frozen=True)
class NoteOutage(Call[None]):
    """The control plane is failing, or was until now."""

    #: The seconds that nodes get to report again.
    grace: int


@dataclass(frozen=True)
class Notified(Call[None]):
    events: list[str]


@dataclass(frozen=True)
class Move:
    hold_id: str
    origin: str
    reason: str
    #: None displaces the hold.
    to: Placed | None


@dataclass(frozen=True)
class Tend(Call[None]):
    """Upkeep's one write. It is a 409 if a hold or the room has changed meanwhile."""

    moves: list[Move] = field(default_factory=list)
    #: Hold id to whether it is now overbooked.
    overbooked: dict[str, bool] = field(default_factory=dict)
    #: Drain holds whose servers have left.
    drained: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Follow(Call[bool]):
    """Move a hold after its evacuated server. False leaves it available."""

    hold_id: str
    server_id: str
    node: str


@dataclass(frozen=True)
class Trim(Call[None]):
    """Displace the available holds that a project has over its quota."""

    project_id: str
    quota: Quota
    #: For how many seconds every such call must have found it over.
    grace: int


@dataclass(frozen=True)
class CountFault(Call[None]):
    part: errors.Part
