"""What upkeep asks of the ledger."""

import datetime
from dataclasses import dataclass, field

from placeable_plugin.core.admission.quota import Quota
from placeable_plugin.core.model.claim import Flag
from placeable_plugin.core.model.event import Event
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol.ledger_calls import Placed
from placeable_plugin.core.protocol.wire import LedgerCall


@dataclass(frozen=True)
class UpkeepWork:
    #: Each project with an active claim, and the quota settings of its last write.
    projects: dict[str, str | None]
    #: Whether the caller has upkeep's lease. If not, the rest is empty.
    leased: bool
    #: On the ledger's clock.
    now: datetime.datetime
    #: The resource classes that the cloud has.
    classes: list[str] = field(default_factory=list)
    #: Providers under a hold that is flagged, and deleted ones under any.
    troubled: list[str] = field(default_factory=list)
    #: Whether some hold is kept for one server.
    has_personal_holds: bool = False
    #: The ids of claims whose holds have no record of their hardware.
    without_needs: list[str] = field(default_factory=list)
    #: Events to send as notifications. They come again unless `MarkNotified` follows.
    unsent: list[Event] = field(default_factory=list)
    #: Whether the grace of the last `NoteOutage` still runs.
    recovering: bool = False
    #: The projects that the last `EnforceQuota` of each found over quota.
    over_quota: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class BeginUpkeep(LedgerCall[UpkeepWork], name="sweep"):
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
class NoteOutage(LedgerCall[None], name="note_outage"):
    """The control plane is failing, or was until now."""

    #: The seconds that nodes get to report again.
    grace: int


@dataclass(frozen=True)
class MarkNotified(LedgerCall[None], name="notified"):
    events: list[str]


@dataclass(frozen=True)
class Relocation:
    hold_id: str
    origin: str
    reason: str
    #: None displaces the hold.
    to: Placed | None


@dataclass(frozen=True)
class RelocateHolds(LedgerCall[None], name="tend"):
    """Upkeep's one write. It is a 409 if a hold or the room has changed meanwhile."""

    moves: list[Relocation] = field(default_factory=list)
    #: By hold id, for those whose flag has changed.
    flags: dict[str, Flag | None] = field(default_factory=dict)
    #: Drain holds whose servers have left.
    drained: list[str] = field(default_factory=list)
    #: The generation of each node whose hardware the walk judged.
    judged: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class RecordNeeds(LedgerCall[None], name="record_needs"):
    """Complete a claim of format 1, unless it has been written since ``as_of``."""

    claim_id: str
    as_of: datetime.datetime
    shapes: list[Shape]


@dataclass(frozen=True)
class FollowServer(LedgerCall[bool], name="follow"):
    """Move a hold after its evacuated server. False leaves it available."""

    hold_id: str
    server_id: str
    node: str


@dataclass(frozen=True)
class EnforceQuota(LedgerCall[None], name="trim"):
    """Displace the available holds that a project has over its quota."""

    project_id: str
    quota: Quota
    #: For how many seconds every such call must have found it over.
    grace: int
