"""The nodes of a sandbox, and the servers that are on them from the start."""

import dataclasses
import json
import pathlib
import re
from collections.abc import Iterable, Sequence

from placeable_plugin.sandbox.errors import SandboxError

# The largest amount that Placement stores.
MAX_AMOUNT = 2**31 - 1
MAX_DEVICES = 1024
AMOUNTS = ("cpus", "memory", "disk")

_SPEC = re.compile(r"(?:(\d{1,6})[xX])?(\d{1,10}):(\d{1,10}):(\d{1,10})", re.ASCII)
# A host's name is also a routing key, where some punctuation has a meaning.
_NAME = re.compile(r"\w[\w .-]{0,199}", re.ASCII)


@dataclasses.dataclass(frozen=True)
class Resident:
    """A server that is running when the cloud starts. Memory is in MB, disk in GB.

    ``project`` is the name of a built-in project, or any project's id.
    """

    cpus: int
    memory: int
    disk: int
    project: str = "residents"
    tags: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class Node:
    """A compute node. Memory is in MB, disk in GB."""

    name: str
    cpus: int
    memory: int
    disk: int
    zone: str | None = None
    residents: Sequence[Resident] = ()
    # The compute service, named after the node unless several nodes share it.
    host: str = ""
    cell: int = 1
    # CPUs, memory and devices are divided evenly among the NUMA cells.
    numa_cells: int = 0
    # How many of ``cpus`` are PCPU, for pinned servers, and not VCPU.
    dedicated_cpus: int = 0
    # Devices that a flavor asks for with ``pci_passthrough:alias=device:1``.
    pci_devices: int = 0
    hypervisor_version: int = 1000
    # In MHz, for ``[DEFAULT] compute_monitors``. With 0 the host has no metrics.
    cpu_frequency: int = 0
    # How many of ``cpus`` make one core. A core is all dedicated or all shared.
    threads: int = 1
    # How many MB of ``memory`` are in pages of 2 MB, and not of 4 KB.
    huge_pages: int = 0
    # Virtual functions on ``physnet1``, of one physical function for each NUMA cell.
    sriov_functions: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "host", self.host or self.name)
        for field, name in (("name", self.name), ("host", self.host)):
            if not _NAME.fullmatch(name):
                raise SandboxError(
                    f"{field} {name!r} must be 1 to 200 letters, digits, spaces, "
                    "dots, hyphens or underscores, and begin with a letter or digit"
                )
        zone = self.zone or ""
        if ":" in zone or len(zone) > 255 or not zone.isprintable():
            raise SandboxError(
                f"zone {zone!r} must be at most 255 printable characters, with no colon"
            )
        for field in AMOUNTS:
            total = getattr(self, field)
            if not 1 <= total <= MAX_AMOUNT:
                raise SandboxError(f"{field} is {total}, not from 1 to {MAX_AMOUNT}")
            if (used := self.used(field)) > total:
                raise SandboxError(f"used_{field} is {used}, but {field} is {total}")
        self._check_hardware()

    def _check_hardware(self) -> None:
        if not 0 <= self.dedicated_cpus <= (self.cpus if self.numa_cells else 0):
            raise SandboxError("dedicated_cpus needs numa_cells, and as many cpus")
        if not 0 <= self.huge_pages <= (self.memory if self.numa_cells else 0):
            raise SandboxError("huge_pages needs numa_cells, and as much memory")
        threads = self.threads
        if threads < 1 or self.cpus % threads or self.dedicated_cpus % threads:
            raise SandboxError(
                f"threads is {threads}, which does not divide cpus and dedicated_cpus "
                "into whole cores"
            )
        for field in ("pci_devices", "sriov_functions"):
            if not 0 <= (count := getattr(self, field)) <= MAX_DEVICES:
                raise SandboxError(f"{field} is {count}, not from 0 to {MAX_DEVICES}")

    @property
    def has_devices(self) -> bool:
        return bool(self.pci_devices or self.sriov_functions)

    def used(self, field: str) -> int:
        return sum(getattr(resident, field) for resident in self.residents)


def expand(items: Iterable[str | Node]) -> list[Node]:
    """Turn each ``COUNTxCPUS:MB:GB`` into nodes named by their position."""
    nodes: list[Node] = []
    for item in items:
        if isinstance(item, Node):
            nodes.append(item)
            continue
        match = _SPEC.fullmatch(item.strip())
        if not match or not int(match[1] or 1):
            raise SandboxError(
                f"nodes {item!r}: expected COUNTxCPUS:MB:GB, such as 3x16:65536:500"
            )
        count, cpus, memory, disk = map(int, match.groups("1"))
        try:
            for _ in range(count):
                nodes.append(Node(f"node-{len(nodes) + 1}", cpus, memory, disk))
        except SandboxError as error:
            raise SandboxError(f"nodes {item!r}: {error}") from None
    return nodes


class Roster:
    """Refuses a node that cannot be in one cloud with those before it."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._hosts: dict[str, Node] = {}
        self._zones: dict[str, str] = {}

    def add(self, node: Node) -> None:
        # MariaDB compares names without regard to case.
        if node.name.lower() in self._names:
            raise SandboxError(f"name {node.name} is taken by an earlier node")
        self._names.add(node.name.lower())
        zone = node.zone or ""
        if (earlier := self._zones.setdefault(zone.lower(), zone)) != zone:
            raise SandboxError(f"zone {zone} is spelt {earlier} for an earlier node")
        first = self._hosts.setdefault(node.host, node)
        if (first.cell, first.zone) != (node.cell, node.zone):
            raise SandboxError(f"the nodes of {node.host} differ in cell or zone")
        # Nova keeps one PCI tracker for a host, and gives its pools to every node.
        if first is not node and (first.has_devices or node.has_devices):
            raise SandboxError(f"{node.host} has devices, so it can have only one node")


def check(nodes: Sequence[Node], cells: int) -> None:
    roster = Roster()
    for node in nodes:
        roster.add(node)
        if not 1 <= node.cell <= cells:
            raise SandboxError(f"{node.name} is in cell {node.cell} of {cells}")


def save(nodes: Iterable[Node], path: pathlib.Path) -> None:
    path.write_text(json.dumps(list(nodes), default=vars))


def load(path: pathlib.Path) -> list[Node]:
    return [
        Node(**{**node, "residents": [Resident(**r) for r in node["residents"]]})
        for node in json.loads(path.read_text())
    ]
