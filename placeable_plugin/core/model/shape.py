"""A shape, with its flavor and image looked up.

Claims store these, so that upkeep can place a hold again without the tenant's
token and after the flavor or image is gone. A new field needs a default.
"""

import collections
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from placeable_plugin.core.model.affinity import Affinity
from placeable_plugin.core.model.hardware import Devices, Needs
from placeable_plugin.core.model.networks import NO_NETWORKS, Networks
from placeable_plugin.core.model.resources import DISK_GB, ORDINARY, Size


@dataclass(frozen=True)
class Flavor:
    #: None for a raw shape, which may still borrow a name and extra specs.
    id: str | None
    name: str
    cpus: int
    memory: int
    root: int
    ephemeral: int = 0
    swap: int = 0
    extra_specs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Image:
    id: str | None
    #: Nova's ImageMeta as a primitive, which every later Nova can load.
    meta: dict[str, Any]


@dataclass(frozen=True)
class Shape:
    """What one server needs, and how many such servers are wanted."""

    flavor: Flavor
    #: Nova's translation of the flavor and image to resource classes.
    size: Size
    project_id: str
    user_id: str | None = None
    count: int = 1
    zone: str | None = None
    image: Image | None = None
    #: None until its aliases are looked up. Shapes of format 1 were stored so.
    devices: tuple[Devices, ...] | None = None
    networks: Networks = NO_NETWORKS
    #: None until it is worked out, as for ``devices``.
    needs: Needs | None = None
    group: str | None = None
    boot_from_volume: bool = False
    tags: frozenset[str] = frozenset()
    metadata: dict[str, str] = field(default_factory=dict)
    affinity: Affinity = field(default_factory=Affinity)
    spread: bool = False
    #: Scheduler hints, where the shape stands for a real server.
    hints: dict[str, list[str]] = field(default_factory=dict)
    #: Running servers to adopt.
    servers: tuple[str, ...] = ()
    #: The server that a drain holds room for.
    drains: str | None = None
    #: The server whose resize or unshelve it stands for, and what quota that costs.
    for_server: str | None = None
    step_cost: dict[str, int] | None = None
    #: The cell that such a server cannot leave.
    cell: str | None = None
    exclude_hosts: tuple[str, ...] = ()
    #: The shape as the tenant wrote it.
    declared: dict[str, Any] = field(default_factory=dict)
    #: Whether any flavor of the project fits within it.
    usable: bool = True

    @property
    def bulk(self) -> tuple[int, int, int]:
        """The order of "largest" and "smallest": memory, vCPUs, disk."""
        return self.flavor.memory, self.flavor.cpus, self.size.get(DISK_GB, 0)

    @property
    def image_id(self) -> str | None:
        return self.image.id if self.image else None

    @property
    def alias_counts(self) -> collections.Counter[str]:
        """Its flavor's PCI devices, each kind named ``pci:ALIAS``."""
        counts: collections.Counter[str] = collections.Counter()
        aliases = self.flavor.extra_specs.get("pci_passthrough:alias", "")
        for item in filter(None, aliases.split(",")):
            alias, _, count = item.partition(":")
            counts[f"pci:{alias.strip()}"] += int(count or 1)
        return counts

    @property
    def scarce(self) -> collections.Counter[str]:
        """All but its ordinary resources, whether Placement counts them or not."""
        classes = {name: n for name, n in self.size.items() if name not in ORDINARY}
        ports = self.networks.size + self.networks.function_counts
        return collections.Counter(classes) + self.alias_counts + ports

    @property
    def kind(self) -> tuple[Any, ...]:
        """All of its `identity` but its flavor and image."""
        return (
            frozenset(self.size.items()),
            self.zone,
            self.group,
            self.tags,
            self.affinity,
            self.drains,
            self.for_server,
            self.networks.ids,
            self.networks.segments,
            frozenset(self.networks.size.items()),
        )

    @property
    def identity(self) -> tuple[Any, ...]:
        """Equal for shapes whose holds can stand in for each other."""
        return self.flavor.id, self.image_id, self.kind


def walk_order(shapes: list[Shape]) -> list[int]:
    """The entries, largest first. Equals stay in request order."""
    return sorted(range(len(shapes)), key=lambda i: shapes[i].bulk, reverse=True)


def total_size(shapes: list[Shape], counts: list[int]) -> collections.Counter[str]:
    size: collections.Counter[str] = collections.Counter()
    for shape, count in zip(shapes, counts, strict=True):
        for name, amount in (*shape.size.items(), *shape.networks.size.items()):
            size[name] += amount * count
    return size


class Member(NamedTuple):
    entry: int
    #: In request order, with counts expanded.
    number: int
    shape: Shape


def members(shapes: list[Shape], wanted: Sequence[int] | None = None) -> list[Member]:
    """The members in walk order.

    :param wanted: for each entry, how many of its last members to list
    """
    ends = list(itertools.accumulate(shape.count for shape in shapes))
    return [
        Member(entry, number, shapes[entry])
        for entry in walk_order(shapes)
        for number in range(
            ends[entry] - (shapes[entry].count if wanted is None else wanted[entry]),
            ends[entry],
        )
    ]
