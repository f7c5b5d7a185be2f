"""A node's PCI devices as supplies.

Devices that no request can tell apart are one supply. So is a card whose physical
function is for sale beside its virtual ones: to take it is to take them all.
"""

import collections
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
from nova import exception, objects
from nova.objects import fields
from nova.pci import stats

from placeable_plugin.core.model.hardware import Devices, DeviceSpec
from placeable_plugin.core.walk.hardware.machine import DEVICES, Taking, Want, taking
from placeable_plugin.nova_adapter import ports
from placeable_plugin.nova_adapter.hardware import numa
from placeable_plugin.nova_adapter.hardware.records import Device, Fields, NodeRecord

#: What a pool says that is not true of each of its devices, or no request asks for.
_NOT_PROPERTIES = ("count", "address", "rp_uuid", "parent_ifname")
_COLUMNS = ("vendor_id", "product_id", "dev_type", "numa_node")

Properties = frozenset[tuple[str, Any]]


class DeviceKind(NamedTuple):
    """Devices that are alike."""

    supply: str
    #: How much of the supply one of them is.
    unit: int
    properties: Properties


class Demand(NamedTuple):
    """Some devices that must each serve one of these requests."""

    requests: tuple[Devices, ...]
    number: int
    #: The supply that an allocation ties it to, if any.
    supply: str | None = None


class Cards:
    """One node's devices."""

    def __init__(self, record: NodeRecord, provider_names: Mapping[str, str]) -> None:
        #: By address.
        self.kinds: dict[str, DeviceKind] = {}
        #: By the uuid of the provider of a device, or of an interface's bandwidth.
        self._counted: dict[str, str] = {}
        self._wired: dict[str, str] = {}

        # Nova names the first NODE_ADDRESS, and Neutron the second HOST:AGENT:NAME.
        names = {name: uuid for uuid, name in provider_names.items()}
        by_address = {n.rpartition("_")[2].lower(): uuid for n, uuid in names.items()}
        by_interface = {n.rpartition(":")[2]: uuid for n, uuid in names.items()}
        functions = collections.Counter(d.parent_addr for d in record.devices)
        whole = {d.address for d in record.devices} & functions.keys()

        supplies: dict[object, str] = {}
        sizes: collections.Counter[str] = collections.Counter()
        for device in record.devices:
            card, found = (
                device.parent_addr or device.address,
                _describe(device, record),
            )
            properties = frozenset(
                item for item in found.items() if item[0] not in _NOT_PROPERTIES
            )
            counter = by_address.get(card.lower())
            wire = by_interface.get(found.get("parent_ifname", ""))
            alike = card if card in whole else (properties, counter, wire)
            supply = supplies.setdefault(alike, f"{DEVICES} {len(supplies)}")
            is_whole = device.address in whole
            unit = functions[device.address] if is_whole else 1
            self.kinds[device.address] = DeviceKind(supply, unit, properties)
            sizes[supply] += not is_whole
            for provider, known in ((counter, self._counted), (wire, self._wired)):
                if provider:
                    known[provider] = supply
        self.total = taking(sizes.items())

    def used_by(self, addresses: set[str]) -> Taking:
        kinds = (self.kinds[a] for a in addresses & self.kinds.keys())
        return taking((kind.supply, kind.unit) for kind in kinds)

    def demands(self, want: Want) -> tuple[Demand, ...]:
        return tuple(self._demands(want))

    def _demands(self, want: Want) -> Iterator[Demand]:
        aliases = tuple(one for one in want.needs.devices if one.alias)
        counted = sorted(
            want.amounts.keys() & self._counted.keys(), key=self._counted.__getitem__
        )
        if aliases and counted and not want.needs.any_device:
            for provider in counted:
                number = sum(want.amounts[provider].values())
                yield Demand(aliases, number, self._counted[provider])
        else:
            yield from (Demand((one,), one.count) for one in aliases)

        wired = {self._wired[p] for p in want.amounts.keys() & self._wired.keys()}
        functions = collections.Counter(d for d in want.needs.devices if not d.alias)
        for request, number in functions.items():
            # A port's function comes from the interface that has its bandwidth.
            tied = {
                kind.supply
                for kind in set(self.kinds.values())
                if kind.supply in wired and serves(kind.properties, request)
            }
            for supply in sorted(tied):
                yield Demand((request,), max(1, number - len(tied) + 1), supply)
            if not tied:
                yield Demand((request,), number)


@functools.lru_cache(maxsize=4096)
def serves(
    properties: Properties,
    request: Devices,
    host: numa.HostCells = (),
    chosen: numa.HostCells = (),
) -> bool:
    """Whether Nova could give such a device to a server in the chosen cells."""
    alone = stats.PciDeviceStats(numa.topology(host))
    alone.pools = [{**dict(properties), "count": 1}]
    one = ports.pci_request(request)
    one.count = 1
    try:
        cells = [objects.InstanceNUMACell(id=cell.id) for cell in chosen]
        alone.apply_requests([one], None, cells)
    except exception.PciDeviceRequestFailed:
        return False
    return True


def _describe(device: Device, record: NodeRecord) -> Fields:
    """A device's properties, with the tags that its compute's ``device_spec`` adds."""
    known = {name: getattr(device, name) for name in _COLUMNS}
    card = device.parent_addr or device.address
    for pool in record.pools:
        if pool.get("address", card) == card and known.items() <= pool.items():
            return pool
    # Nova keeps no pool for devices that are all in use. This one has at least the
    # tags that its server asked for.
    extra = msgspec.json.decode(device.extra_info or "{}")
    if device.dev_type != fields.PciDeviceType.STANDARD:
        known["parent_ifname"] = extra.get("parent_ifname", "")
    return {**_asked_for(device, record), **known}


def _asked_for(device: Device, record: NodeRecord) -> DeviceSpec:
    server = record.servers.get(str(device.instance_uuid))
    stored = msgspec.json.decode(server.requests) if server and server.requests else []
    for request in stored:
        if request.get("request_id") == device.request_id:
            first, *rest = map(ports.plain_spec, request["spec"])
            return {k: v for k, v in first.items() if all(s.get(k) == v for s in rest)}
    return {}
