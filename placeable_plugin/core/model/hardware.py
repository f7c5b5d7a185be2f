"""What servers and holds need of the hardware that Placement does not count.

The ledger stores `Needs`, so a new field needs a default.
"""

from dataclasses import dataclass, field
from typing import Literal

from placeable_plugin.core.model.resources import Amounts

#: A size in KB, or one of Nova's words for a choice of sizes.
PageSize = int | Literal["small", "large", "any"]

#: A device must have every property of one such spec.
DeviceSpec = dict[str, str | None]


@dataclass(frozen=True)
class Devices:
    """A request for PCI devices, as the API's configuration resolved it."""

    #: None for the function of an SR-IOV port.
    alias: str | None
    count: int
    specs: list[DeviceSpec] = field(hash=False)
    numa_policy: str | None


@dataclass(frozen=True)
class GuestCell:
    """One of a server's own NUMA cells. Each goes on a different cell of its node."""

    shared_cpus: int
    pinned_cpus: int
    memory: int
    page_size: PageSize | None = None
    cpu_policy: str | None = None
    thread_policy: str | None = None


@dataclass(frozen=True)
class Needs:
    """All that one server takes of a node's NUMA cells and PCI devices."""

    cells: tuple[GuestCell, ...] = ()
    #: Whether its emulator threads get a pinned CPU of their own, in the first cell.
    isolated_emulator: bool = False
    devices: tuple[Devices, ...] = ()
    #: The networks that its cells must be near, on a node that says where they are.
    physnets: frozenset[str] = frozenset()
    tunneled: bool = False
    #: For a move, Nova's compute claims any free device of an alias, even where
    #: Placement has allocated a certain one.
    any_device: bool = False

    def __bool__(self) -> bool:
        return bool(self.cells or self.devices)

    def within(self, hold: "Needs") -> bool:
        """Whether it can land only where a server of the hold's own shape could."""
        return (
            (self.cells, self.isolated_emulator, self.devices)
            == (hold.cells, hold.isolated_emulator, hold.devices)
            and self.physnets >= hold.physnets
            and self.tunneled >= hold.tunneled
            and self.any_device <= hold.any_device
        )


NO_NEEDS = Needs()

#: In mid-resize, a hold may have only the size that its server had, or is getting.
Part = Literal["both", "old", "new"]


@dataclass(frozen=True)
class HardwareHold:
    """A hold with needs, on its node or on the one to which it may follow."""

    id: str
    claim_id: str
    serial: int
    needs: Needs
    amounts: Amounts
    server_id: str | None = None
    part: Part = "both"
    flagged: bool = False


@dataclass(frozen=True)
class Arrival:
    """A server with needs that has an allocation on a node, claimed there or not."""

    server_id: str
    needs: Needs
    amounts: Amounts
    #: Whether it is moving from this same node.
    in_place: bool = False


@dataclass(frozen=True)
class NodeHardware:
    """What the ledger knows of one node's hardware."""

    #: Its root provider's, which a write that was judged on this must name.
    generation: int
    holds: list[HardwareHold] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    #: By uuid. Only its name says which device a child provider stands for.
    provider_names: dict[str, str] = field(default_factory=dict)
