"""A node's NUMA cells as supplies.

The sums copy ``_numa_fit_instance_cell`` and ``numa_usage_from_instance_numa``. All
that does not depend on what else is in a cell is asked of Nova itself.
"""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from nova import objects
from nova.objects import fields
from nova.virt import hardware

from placeable_plugin.core.model.hardware import GuestCell, Needs, PageSize
from placeable_plugin.core.walk.hardware.machine import Taking, taking
from placeable_plugin.nova_adapter import private
from placeable_plugin.nova_adapter.hardware.records import Fields, fields_of

PAGE_WORDS: dict[int, PageSize] = {
    hardware.MEMPAGES_SMALL: "small",
    hardware.MEMPAGES_LARGE: "large",
    hardware.MEMPAGES_ANY: "any",
}

_THREADS, _CPUS = fields.CPUThreadAllocationPolicy, fields.CPUAllocationPolicy


@dataclass(frozen=True)
class HostCell:
    """One of a node's cells, when it is empty."""

    id: int
    socket: int | None
    shared: frozenset[int]
    dedicated: frozenset[int]
    siblings: frozenset[frozenset[int]]
    memory: int
    #: The size in KB, number and reserved number of each kind of page, smallest first.
    pages: tuple[tuple[int, int, int], ...]
    physnets: frozenset[str]
    tunneled: bool
    cpu_ratio: float
    ram_ratio: float

    @classmethod
    def of(cls, cell: Fields, cpu_ratio: float, ram_ratio: float) -> "HostCell":
        near = fields_of(cell.get("network_metadata"))
        pages = (
            (kind["size_kb"], kind["total"], kind.get("reserved", 0))
            for kind in map(fields_of, cell["mempages"])
        )
        return cls(
            cell["id"],
            cell.get("socket"),
            frozenset(cell["cpuset"]),
            frozenset(cell["pcpuset"]),
            frozenset(map(frozenset, cell["siblings"])),
            cell["memory"],
            tuple(sorted(pages)),
            frozenset(near.get("physnets", ())),
            near.get("tunneled", False),
            cpu_ratio,
            ram_ratio,
        )

    @property
    def threads(self) -> int:
        return max(map(len, self.siblings), default=1)

    def supply(self, name: str) -> str:
        return f"cell {self.id} {name}"

    def total(self) -> Taking:
        whole = [s for s in self.siblings if len(s & self.dedicated) == self.threads]
        return self._named(
            pinned=len(self.dedicated),
            cores=len(whole),
            shared=int(len(self.shared) * self.cpu_ratio),
            memory=int(self.memory * self.ram_ratio),
            **{self._pool(kb): (n - kept) * kb for kb, n, kept in self._pages()},
        )

    def used_by(self, cell: Fields) -> Taking:
        """What a server's cell has here."""
        pinned = {
            *(cell.get("cpu_pinning_raw") or {}).values(),
            *(cell.get("cpuset_reserved") or ()),
        }
        cores = [core for core in self.siblings if not core.isdisjoint(pinned)]
        if cell.get("cpu_thread_policy") == _THREADS.ISOLATE:
            pinned = pinned.union(*cores)
        return self._named(
            pinned=len(pinned),
            cores=len(cores),
            shared=len(cell["cpuset"]),
            memory=cell["memory"],
            **{self._pool(cell.get("pagesize")): cell["memory"] * 1024},
        )

    def taken_by(self, guest: GuestCell, emulator: int, *, ragged: bool) -> Taking:
        """The most that a guest's cell takes here.

        :param emulator: how many CPUs it pins for its emulator threads
        :param ragged: whether some server leaves part of a core free. Others may
            then be pinned a thread to a core, and stay so after it has gone.
        """
        pinned, cores = self._pinning(guest, emulator)
        if ragged and guest.thread_policy != _THREADS.REQUIRE:
            cores = min(pinned, guest.pinned_cpus + emulator)
        return self._named(
            pinned=pinned,
            cores=cores,
            shared=guest.shared_cpus,
            memory=guest.memory,
            **{self._pool(guest.page_size): guest.memory * 1024},
        )

    def required_by(self, guest: GuestCell, emulator: int) -> Taking:
        """The least that must be free for a guest's cell to fit here."""
        return frozenset(
            item
            for item in self.enough_for(guest, emulator)
            if item[0] != self.supply("cores")
        )

    def enough_for(
        self, guest: GuestCell, emulator: int, *, pages: bool = True
    ) -> Taking:
        """What is sure to let a guest's cell fit here, if it is free.

        :param pages: false leaves out the pages
        """
        pinned, cores = self._pinning(guest, emulator)
        wanted = {"pinned": pinned}
        if guest.thread_policy in (_THREADS.REQUIRE, _THREADS.ISOLATE):
            wanted["cores"] = cores - emulator * (
                guest.thread_policy == _THREADS.REQUIRE
            )
        if guest.cpu_policy != _CPUS.DEDICATED:
            wanted |= {"shared": guest.shared_cpus, "memory": guest.memory}
        # Otherwise Nova overcommits the small pages.
        if pages and (
            guest.page_size or guest.cpu_policy in (_CPUS.DEDICATED, _CPUS.MIXED)
        ):
            wanted[self._pool(guest.page_size)] = guest.memory * 1024
        return self._named(**wanted)

    def pages_for(self, guest: GuestCell, sizes: Iterable[int]) -> Taking:
        """A guest cell's memory, in pages of each of these sizes."""
        return self._named(**{self._pool(kb): guest.memory * 1024 for kb in sizes})

    def to_nova(self) -> Any:
        return objects.NUMACell(
            id=self.id,
            socket=self.socket,
            cpuset=set(self.shared),
            pcpuset=set(self.dedicated),
            siblings=[set(core) for core in sorted(self.siblings, key=sorted)],
            pinned_cpus=set(),
            memory=self.memory,
            cpu_usage=0,
            memory_usage=0,
            mempages=[
                objects.NUMAPagesTopology(size_kb=kb, total=n, used=0, reserved=kept)
                for kb, n, kept in self.pages
            ],
            network_metadata=objects.NetworkMetadata(
                physnets=set(self.physnets), tunneled=self.tunneled
            ),
        )

    def _pinning(self, guest: GuestCell, emulator: int) -> tuple[int, int]:
        """The CPUs that it pins, and the whole cores that it breaks while any last."""
        cpus = guest.pinned_cpus + emulator
        if guest.thread_policy == _THREADS.ISOLATE:
            return cpus * self.threads, cpus
        return cpus, -(-guest.pinned_cpus // self.threads) + emulator

    def _pages(self) -> tuple[tuple[int, int, int], ...]:
        return self.pages or ((1024, self.memory, 0),)

    def _pool(self, page_size: PageSize | None) -> str:
        return f"pages of {page_size or self._pages()[0][0]} KB"

    def _named(self, **amounts: int) -> Taking:
        return taking((self.supply(name), n) for name, n in amounts.items())


HostCells = tuple[HostCell, ...]

#: A guest's cells, each with how many CPUs it pins for emulator threads.
GuestCells = tuple[tuple[GuestCell, int], ...]


def topology(host: HostCells) -> Any:
    return objects.NUMATopology(cells=[cell.to_nova() for cell in host])


def variants(host: HostCells, needs: Needs) -> Iterator[GuestCells]:
    """A guest's cells with each choice of page sizes that the compute might make.

    Nova keeps the first size that has room in any cell, even if the rest of the guest
    does not fit there.
    """
    if len(needs.cells) > len(host):
        return
    choices = (page_sizes(host, g) if g.page_size else [None] for g in needs.cells)
    for chosen in itertools.product(*choices):
        yield tuple(
            (
                dataclasses.replace(guest, page_size=size),
                int(needs.isolated_emulator and not index),
            )
            for index, (guest, size) in enumerate(zip(needs.cells, chosen, strict=True))
        )


def page_sizes(host: HostCells, guest: GuestCell) -> set[int]:
    """The sizes in KB that a guest's cell might be given, if it asks for pages."""
    if not isinstance(guest.page_size, str):
        return {guest.page_size} if guest.page_size else set()
    sizes = sorted({kb for cell in host for kb, _, _ in cell.pages})
    meanings = {"small": sizes[:1], "large": sizes[1:], "any": sizes}
    return {
        kb
        for cell in host
        for kb, count, kept in cell.pages
        if kb in meanings[guest.page_size]
        and not guest.memory * 1024 % kb
        and guest.memory * 1024 <= (count - kept) * kb
    }


@functools.lru_cache(maxsize=4096)
def fits_when_empty(host: HostCell, guest: GuestCell, emulator: int) -> bool:
    cpus = range(guest.pinned_cpus + guest.shared_cpus)
    cell = objects.InstanceNUMACell(
        id=0,
        pcpuset=set(cpus[: guest.pinned_cpus]),
        cpuset=set(cpus[guest.pinned_cpus :]),
        memory=guest.memory,
        pagesize=guest.page_size,
        cpu_policy=guest.cpu_policy,
        cpu_thread_policy=guest.thread_policy,
    )
    isolate = fields.CPUEmulatorThreadsPolicy.ISOLATE if emulator else None
    return bool(
        hardware.numa_fit_instance_to_host(
            topology((host,)),
            objects.InstanceNUMATopology(cells=[cell], emulator_threads_policy=isolate),
            provider_mapping=None,
            limits=objects.NUMATopologyLimits(
                cpu_allocation_ratio=host.cpu_ratio, ram_allocation_ratio=host.ram_ratio
            ),
        )
    )


def are_near_networks(host: HostCells, chosen: HostCells, needs: Needs) -> bool:
    if not any(cell.physnets or cell.tunneled for cell in host):
        return True
    wanted = objects.NetworkMetadata(
        physnets=set(needs.physnets), tunneled=needs.tunneled
    )
    return bool(
        private.cells_reach_networks(topology(host), topology(chosen).cells, wanted)
    )
