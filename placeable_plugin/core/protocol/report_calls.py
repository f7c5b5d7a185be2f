"""What the operators' reports ask of a scheduler and of the ledger."""

import datetime
from dataclasses import dataclass

from placeable_plugin.core.admission.floors import Floors
from placeable_plugin.core.model.resources import Size
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.protocol.wire import LedgerCall, SchedulerCall

#: By resource class or kind of device: capacity, used and held.
RoomByClass = dict[str, tuple[int, int, int]]


@dataclass(frozen=True)
class NodeRoom:
    uuid: str
    host: str
    name: str
    #: With that of any provider that shares with the node.
    room: RoomByClass
    overbooked: bool
    available: int
    consumed: int
    #: By claim id: the devices that it holds and does not use.
    held_devices: dict[str, Size]


@dataclass(frozen=True)
class GovernorReport:
    slots: int
    running: int
    waiting: int
    #: Since this worker started.
    refused: int
    starved: list[str]


@dataclass(frozen=True)
class NodeReport:
    #: Those in service.
    nodes: list[NodeRoom]
    #: Over those nodes, with each shared provider counted once.
    total: RoomByClass
    #: By host: why it is out of service.
    excluded: dict[str, str]
    #: The scheduler worker that answered, and its own governor.
    worker: str
    governor: GovernorReport
    #: A digest of its quota settings.
    quota_settings: str


@dataclass(frozen=True)
class Headroom:
    fits: int
    unfragmented: int


@dataclass(frozen=True)
class Holding:
    """One claim's held room on one node."""

    node: str
    project_id: str
    claim_id: str
    claim_name: str
    held: Size


@dataclass(frozen=True)
class Owner:
    project_id: str
    #: The claim's.
    name: str


@dataclass(frozen=True)
class Displaced:
    hold_id: str
    claim_id: str
    project_id: str
    node: str
    reason: str
    at: datetime.datetime


@dataclass(frozen=True)
class EventCount:
    window: str
    type: str
    #: Of a refused create. Empty for other events.
    stage: str
    count: int


@dataclass(frozen=True)
class LedgerReport:
    holdings: list[Holding]
    displaced: list[Displaced]
    floors: Floors
    #: By the id of each active claim.
    owners: dict[str, Owner]
    #: Their holds by state, on any node.
    holds: dict[str, int]
    events: list[EventCount]
    #: The age in seconds of the oldest work that waits for upkeep.
    upkeep_lag: float
    suspended_until: datetime.datetime | None
    #: By part, since the ledger was made.
    faults: dict[str, int]
    #: For each project with an active claim, the quota settings of its last write.
    quota_settings: list[str | None]


@dataclass(frozen=True)
class ReportLedger(LedgerCall[LedgerReport], name="read_census"):
    pass


@dataclass(frozen=True)
class ReportNodes(SchedulerCall[NodeReport], name="report_nodes"):
    pass


@dataclass(frozen=True)
class CountHeadroom(SchedulerCall[list[Headroom | None]], name="count_headroom"):
    """The shapes differ only in their flavors.

    The answer for a shape that meets a fault is None.
    """

    project_id: str
    shapes: list[Shape]
