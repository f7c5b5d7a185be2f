"""One node's record, as the numbers that a proof works on."""

import collections
from collections.abc import Mapping, Sequence

from placeable_plugin.core.model.resources import Size
from placeable_plugin.core.walk.hardware.machine import (
    NOTHING,
    Guest,
    Taking,
    Use,
    Want,
    taking,
)
from placeable_plugin.nova_adapter.hardware import guests, numa, pci
from placeable_plugin.nova_adapter.hardware.records import Fields, NodeRecord, Server


def device_name(vendor_id: str, product_id: str) -> str:
    """How the reports name a kind of device."""
    return f"pci:{vendor_id}:{product_id}".lower()


class NovaMachine:
    """A `Machine`, from what Nova's cell records of a node."""

    def __init__(self, record: NodeRecord, provider_names: Mapping[str, str]) -> None:
        cells = tuple(
            numa.HostCell.of(cell, record.cpu_ratio, record.ram_ratio)
            for cell in record.cells
        )
        self._cells = {cell.id: cell for cell in cells}
        self._cards = pci.Cards(record, provider_names)
        self.total = taking(self._cards.total, *(cell.total() for cell in cells))
        self._build = guests.Build(
            cells, frozenset(self._cards.kinds.values()), self.total
        )
        self._threads = max((cell.threads for cell in cells), default=1)
        #: Whether a server that is here already has left part of a core free.
        self._is_ragged = False

        self._addresses = collections.defaultdict(set)
        for device in record.devices:
            if device.instance_uuid:
                self._addresses[device.instance_uuid].add(device.address)
        self.uses: Mapping[str, Use] = {
            id_: self._use(server, self._addresses[id_])
            for id_, server in record.servers.items()
        }
        self._record = record

    @property
    def lags(self) -> bool:
        """Whether the compute still counts some server that has gone.

        If the server had lately moved there, it does so until its next periodic task.
        """
        has = dict(
            taking(
                *(p for u in self.uses.values() for p in (u.settled, u.incoming or ()))
            )
        )
        return not self._addresses.keys() <= self.uses.keys() or any(
            cell["memory_usage"] > has.get(self._cells[cell["id"]].supply("memory"), 0)
            for cell in self._record.cells
        )

    def guests(self, wants: Sequence[Want]) -> list[Guest]:
        ragged = self._threads > 1 and (
            self._is_ragged
            or any(
                needs.isolated_emulator
                or any(cell.pinned_cpus % self._threads for cell in needs.cells)
                for needs, _ in wants
            )
        )
        return [
            guests.guest(self._build, want.needs, self._cards.demands(want), ragged)
            for want in wants
        ]

    def unused_devices(self, want: Want, server: str | None) -> Size:
        """By `device_name`: the devices of a hold that its server does not have."""
        kinds = self._cards.kinds
        held: collections.Counter[str] = collections.Counter()
        for demand in self._cards.demands(want):
            serving = (
                kind
                for kind in kinds.values()
                if demand.supply in (None, kind.supply)
                and any(pci.serves(kind.properties, one) for one in demand.requests)
            )
            if kind := next(serving, None):
                held[_name(kind)] += demand.number
        used = (kinds[address] for address in self._addresses.get(str(server), ()))
        return held - collections.Counter(map(_name, used))

    def _use(self, server: Server, addresses: set[str]) -> Use:
        if not (move := server.move):
            return Use(
                self._taking(server.cells, addresses),
                preparing=server.is_preparing_a_move,
                devices_so_far=len(addresses) if server.is_building else None,
            )
        if not move.to_here:
            return Use(
                self._taking(move.old_cells if move.from_here else [], addresses)
            )
        new = (
            set(move.new_devices) if move.from_here else {*move.new_devices, *addresses}
        )
        return Use(
            self._taking(move.old_cells, addresses - new)
            if move.from_here
            else NOTHING,
            self._taking(move.new_cells, new),
            devices_so_far=len(new),
        )

    def _taking(self, cells: list[Fields], addresses: set[str]) -> Taking:
        known = [cell for cell in cells if cell["id"] in self._cells]
        self._is_ragged |= any(
            cell.get("cpuset_reserved") or len(cell.get("pcpuset", ())) % self._threads
            for cell in known
        )
        parts = (self._cells[cell["id"]].used_by(cell) for cell in known)
        return taking(self._cards.used_by(addresses), *parts)


def _name(kind: pci.DeviceKind) -> str:
    properties = dict(kind.properties)
    return device_name(properties["vendor_id"], properties["product_id"])
