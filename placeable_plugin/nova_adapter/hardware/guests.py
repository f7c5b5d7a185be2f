"""Every way in which a server's needs could be met on an empty node."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from placeable_plugin.core.model.hardware import Needs
from placeable_plugin.core.walk.hardware.machine import (
    NOTHING,
    Condition,
    Guest,
    Landing,
    Taking,
    Way,
    taking,
)
from placeable_plugin.nova_adapter.hardware import numa, pci

T = TypeVar("T")

#: A guest with more ways than this to land is taken to need the whole node.
MOST_WAYS = 2000


class Build(NamedTuple):
    """An empty node. It is equal for nodes that are built alike."""

    cells: numa.HostCells
    kinds: frozenset[pci.DeviceKind]
    total: Taking


class _TooMany(Exception):
    pass


@functools.lru_cache(maxsize=2048)
def guest(
    build: Build, needs: Needs, demands: tuple[pci.Demand, ...], ragged: bool
) -> Guest:
    """:param ragged: as for `numa.HostCell.taken_by`"""
    try:
        return _Landings(build, needs, demands, ragged).guest()
    except _TooMany:
        return Guest(frozenset({Landing(build.total)}), frozenset({frozenset()}))


class _Landings:
    def __init__(
        self,
        build: Build,
        needs: Needs,
        demands: tuple[pci.Demand, ...],
        ragged: bool,
    ) -> None:
        self._build, self._needs = build, needs
        self._demands, self._ragged = demands, ragged
        self._steps = itertools.count()

    def guest(self) -> Guest:
        host = self._build.cells
        landings: set[Landing] = set()
        variants: dict[numa.GuestCells, frozenset[Way]] = {}
        # On a node with no cells, the compute fits none.
        for cells in self._counted(numa.variants(host, self._needs)) if host else [()]:
            ways: set[Way] = set()
            for chosen in self._counted(itertools.combinations(host, len(cells))):
                if numa.are_near_networks(host, chosen, self._needs):
                    kinds = self._kinds(chosen)
                    landings.update(self._landings(chosen, cells, kinds))
                    ways.update(self._ways(chosen, cells, kinds))
            variants[cells] = frozenset(ways)
        musts = set(variants.values())
        if len(variants) > 1:
            sure = frozenset(filter(None, [self._sure_way()]))
            musts = {
                ways.union(sure, self._passed_over(cells))
                for cells, ways in variants.items()
            }
            if sure and len(self._needs.cells) == 1:
                # Then Nova takes the first cell that has pages of any size.
                musts.add(frozenset().union(*variants.values()))
        return Guest(
            frozenset(landings or {Landing()}), frozenset(musts or {frozenset()})
        )

    def _passed_over(self, cells: numa.GuestCells) -> Iterator[Way]:
        """What keeps Nova from picking these page sizes: larger pages in every cell."""
        host = self._build.cells
        for wanted, (given, _) in zip(self._needs.cells, cells, strict=True):
            for size in numa.page_sizes(host, wanted):
                if size > int(given.page_size or 0):
                    pages = (cell.pages_for(wanted, [size]) for cell in host)
                    yield frozenset(_conditions(taking(*pages)))

    def _sure_way(self) -> Way | None:
        """What lets a guest fit in whichever cells Nova tries first.

        It leaves out the pages of a guest of one cell, which may try the next.
        """
        host, guests = self._build.cells, self._needs.cells
        conditions: set[Condition] = set()
        for chosen in itertools.combinations(host, len(guests)):
            if not numa.are_near_networks(host, chosen, self._needs):
                return None
            conditions.update(self._device_conditions(self._kinds(chosen)))
        for cell, (index, guest) in itertools.product(host, enumerate(guests)):
            emulator = int(self._needs.isolated_emulator and not index)
            any_pages = dataclasses.replace(guest, page_size=None, memory=1)
            if not numa.fits_when_empty(cell, any_pages, emulator):
                return None
            conditions.update(
                _conditions(cell.enough_for(guest, emulator, pages=False))
            )
            if len(guests) > 1:
                pages = cell.pages_for(guest, numa.page_sizes(host, guest))
                conditions.add(Condition(pages, 1))
        return frozenset(conditions)

    def _kinds(self, chosen: numa.HostCells) -> list[list[pci.DeviceKind]]:
        """For each demand, the devices that would serve it beside these cells."""
        host = self._build.cells
        return [
            [
                kind
                for kind in self._build.kinds
                if demand.supply in (None, kind.supply)
                and any(
                    pci.serves(kind.properties, request, host, chosen)
                    for request in demand.requests
                )
            ]
            for demand in self._demands
        ]

    def _landings(
        self,
        chosen: numa.HostCells,
        cells: numa.GuestCells,
        kinds: list[list[pci.DeviceKind]],
    ) -> Iterator[Landing]:
        total = dict(self._build.total)
        devices = [
            list(self._counted(_shares(those, demand.number, total)))
            for demand, those in zip(self._demands, kinds, strict=True)
        ]
        for order in self._fitting_orders(chosen, cells):
            pairs = list(zip(chosen, order, strict=True))
            takes = [host.taken_by(*cell, ragged=self._ragged) for host, cell in pairs]
            requires = [host.required_by(*cell) for host, cell in pairs]
            for shares in self._counted(itertools.product(*devices)):
                yield Landing(taking(*takes, *shares), taking(*requires, *shares))

    def _ways(
        self,
        chosen: numa.HostCells,
        cells: numa.GuestCells,
        kinds: list[list[pci.DeviceKind]],
    ) -> Iterator[Way]:
        devices = list(self._device_conditions(kinds))
        if len(self._build.cells) <= 2:
            for order in self._fitting_orders(chosen, cells):
                pairs = zip(chosen, order, strict=True)
                on_cells = (
                    c
                    for host, cell in pairs
                    for c in _conditions(host.enough_for(*cell))
                )
                yield frozenset((*on_cells, *devices))
            return
        # With more cells Nova may mistake one of a guest's for another, and pass over
        # a host cell that lacks room for any one of them.
        pairs_ = list(itertools.product(chosen, set(cells)))
        if all(numa.fits_when_empty(host, *cell) for host, cell in pairs_):
            on_cells = (
                c for host, cell in pairs_ for c in _conditions(host.enough_for(*cell))
            )
            yield frozenset((*on_cells, *devices))

    def _device_conditions(
        self, kinds: list[list[pci.DeviceKind]]
    ) -> Iterator[Condition]:
        """Nova serves requests in turn, so one may take what a later one needs."""
        served: list[tuple[int, list[pci.DeviceKind]]] = []
        for demand, those in zip(self._demands, kinds, strict=True):
            units = dict(sorted(((k.supply, k.unit) for k in those), reverse=True))
            lost = sum(
                number
                * max(
                    (
                        -(-k.unit // units[k.supply])
                        for k in theirs
                        if k.supply in units
                    ),
                    default=0,
                )
                for number, theirs in served
            )
            yield Condition(frozenset(units.items()), demand.number + lost)
            served.append((demand.number, those))

    def _fitting_orders(
        self, chosen: numa.HostCells, cells: numa.GuestCells
    ) -> Iterator[numa.GuestCells]:
        for order in self._counted(_orders(cells)):
            pairs = zip(chosen, order, strict=True)
            if all(numa.fits_when_empty(host, *cell) for host, cell in pairs):
                yield order

    def _counted(self, items: Iterator[T]) -> Iterator[T]:
        for item in items:
            if next(self._steps) > 4 * MOST_WAYS:  # A way takes about four steps.
                raise _TooMany()
            yield item


def _conditions(enough: Taking) -> Iterator[Condition]:
    return (Condition(frozenset({(supply, 1)}), amount) for supply, amount in enough)


def _orders(items: Sequence[T]) -> Iterator[tuple[T, ...]]:
    """Each distinct order. A guest's cells are mostly alike, so there are few."""
    if not items:
        yield ()
    for first in dict.fromkeys(items):
        rest = list(items)
        rest.remove(first)
        for tail in _orders(rest):
            yield first, *tail


def _shares(
    kinds: Sequence[pci.DeviceKind], number: int, total: dict[str, int]
) -> Iterator[Taking]:
    """Each way to take so many devices from these kinds."""
    has = [total.get(kind.supply, 0) // kind.unit for kind in kinds]
    if not number:
        yield NOTHING
    elif number <= sum(has):
        for part in range(min(number, has[0]) + 1):
            for rest in _shares(kinds[1:], number - part, total):
                yield taking([(kinds[0].supply, part * kinds[0].unit)], rest)
