"""A small node, on which Nova's own functions place servers as a compute would."""

import functools
import itertools
import json
import uuid
from typing import NamedTuple

import nova.conf
from nova import exception, objects
from nova.virt import hardware

from placeable_plugin.nova_adapter.hardware import records
from placeable_plugin.nova_adapter.hosts.device_pools import DevicePools

CONF = nova.conf.CONF

GPU = {"vendor_id": "10de", "product_id": "20b5", "dev_type": "type-PCI"}
FUNCTION = {"vendor_id": "8086", "product_id": "154c", "dev_type": "type-VF"}
NODE = "node"
GPU_REQUEST, PORT_REQUEST = (str(uuid.UUID(int=n)) for n in (1, 2))


class Size(NamedTuple):
    """A node. Each figure but the first is for one cell."""

    cells: int
    threads: int
    dedicated: int
    shared: int
    small_gb: int
    huge_gb: int
    #: The cell of each, or None if it has none.
    gpus: tuple[int | None, ...]
    functions: int


class Kind(NamedTuple):
    """A flavor, and the SR-IOV ports that go with it."""

    cpus: int
    gb: int
    extra_specs: tuple[tuple[str, str], ...] = ()
    gpus: int = 0
    gpu_policy: str = "legacy"
    functions: int = 0

    def spec(self):
        flavor = objects.Flavor(
            vcpus=self.cpus,
            memory_mb=self.gb * 1024,
            extra_specs=dict(self.extra_specs),
        )
        image = objects.ImageMeta(properties=objects.ImageMetaProps())
        gpus = objects.InstancePCIRequest(
            alias_name="gpu",
            count=self.gpus,
            spec=[GPU],
            numa_policy=self.gpu_policy,
            request_id=GPU_REQUEST,
        )
        port = objects.InstancePCIRequest(
            alias_name=None,
            count=1,
            spec=[{"physical_network": "physnet1"}],
            request_id=PORT_REQUEST,
        )
        return objects.RequestSpec(
            numa_topology=hardware.numa_get_constraints(flavor, image),
            pci_requests=objects.InstancePCIRequests(
                requests=[gpus] * bool(self.gpus) + [port] * self.functions
            ),
        )


class Landing(NamedTuple):
    """What one server was given."""

    #: Its NUMA topology, as Nova stores it.
    cells: str
    #: The address of each device's pool.
    devices: tuple[str, ...]


class Compute:
    """Each state of it is a sorted tuple of landings."""

    def __init__(self, size):
        self._size = size
        self._pools = [
            {**GPU, "numa_node": cell, "address": f"0000:8{n}:00.0", "count": 1}
            for n, cell in enumerate(size.gpus)
        ] + [
            {
                **FUNCTION,
                "numa_node": cell,
                "address": f"0000:4{cell}:00.0",
                "physical_network": "physnet1",
                "count": size.functions,
            }
            for cell in range(size.cells * bool(size.functions))
        ]
        self._topology = functools.cache(self._topology)
        self.builds = functools.cache(self.builds)
        self.landings = functools.cache(self.landings)

    def builds(self, state, kind):
        """Whether a build succeeds under both of Nova's packing strategies."""
        host, pools = self._topology(state), self._free(state)
        for packs in (False, True):
            CONF.set_override(
                "packing_host_numa_cells_allocation_strategy", packs, "compute"
            )
            if not self._land(host, host, pools, kind):
                return False
        return True

    def landings(self, state, kind):
        """Where a server would land, for each order of the cells and of the devices."""
        host, pools = self._topology(state), self._free(state)
        cells = kind.spec().numa_topology
        turns = range(len(pools) if kind.gpus or kind.functions else 0) or [0]
        found = {
            self._land(host, objects.NUMATopology(cells=list(order)), turned, kind)
            for order in itertools.permutations(host.cells, len(cells) if cells else 0)
            for turned in (pools[turn:] + pools[:turn] for turn in turns)
        }
        return sorted(filter(None, found))

    def record(self, servers):
        """The node as Nova's cell would store it, with these (kind, landing) by id."""
        state = tuple(sorted(landing for _, landing in servers.values()))
        pools = self._stats(
            self._topology(state), self._free(state)
        ).to_device_pools_obj()
        owners = [
            (address, id_) for id_, (_, at) in servers.items() for address in at.devices
        ]
        devices = []
        for pool in self._pools:
            card, is_gpu = pool["address"], pool["dev_type"] == GPU["dev_type"]
            users = [id_ for address, id_ in owners if address == card]
            for n, user in itertools.zip_longest(range(pool["count"]), users):
                devices.append(
                    (
                        NODE,
                        *((card, None) if is_gpu else (f"{card[:-1]}{n + 1}", card)),
                        *(pool[key] for key in (*GPU, "numa_node")),
                        *(
                            "{}",
                            user,
                            user and (GPU_REQUEST if is_gpu else PORT_REQUEST),
                        ),
                    )
                )
        node = (
            NODE,
            self._topology(state)._to_json(),
            json.dumps(pools.obj_to_primitive()),
        )
        rows = [
            (
                NODE,
                id_,
                "active",
                None,
                landing.cells,
                kind.spec().pci_requests.to_json(),
            )
            for id_, (kind, landing) in servers.items()
        ]
        return records.assemble([(*node, 1.0, 1.0)], devices, rows, [])[NODE]

    def _land(self, host, offered, pools, kind):
        spec, devices = kind.spec(), self._stats(host, pools)
        requests, fitted = spec.pci_requests.requests, None
        if spec.numa_topology:
            limits = objects.NUMATopologyLimits(
                cpu_allocation_ratio=1.0, ram_allocation_ratio=1.0
            )
            fitted = hardware.numa_fit_instance_to_host(
                offered, spec.numa_topology, None, limits, requests, devices
            )
            if not fitted:
                return None
            fitted.obj_reset_changes(recursive=True)
        try:
            devices.apply_requests(requests, None, fitted and fitted.cells)
        except exception.PciDeviceRequestFailed:
            return None
        left = {pool["address"]: pool["count"] for pool in devices.pools}
        taken = [
            pool["address"]
            for pool in pools
            for _ in range(pool["count"] - left.get(pool["address"], 0))
        ]
        return Landing(fitted._to_json() if fitted else "", tuple(sorted(taken)))

    def _stats(self, host, pools):
        devices = DevicePools(host)
        devices.pools = [dict(pool) for pool in pools]
        return devices

    def _free(self, state):
        taken = [address for landing in state for address in landing.devices]
        pools = (
            pool | {"count": pool["count"] - taken.count(pool["address"])}
            for pool in self._pools
        )
        return [pool for pool in pools if pool["count"]]

    def _topology(self, state):
        if not state:
            return objects.NUMATopology(
                cells=list(map(self._cell, range(self._size.cells)))
            )
        *rest, last = state
        host = self._topology(tuple(rest)).obj_clone()
        if not last.cells:
            return host
        guest = objects.InstanceNUMATopology.obj_from_primitive(json.loads(last.cells))
        return hardware.numa_usage_from_instance_numa(host, guest)

    def _cell(self, number):
        size = self._size
        cpus = range(100 * number, 100 * number + size.dedicated + size.shared)
        pages = {4: size.small_gb, 2048: size.huge_gb}
        return objects.NUMACell(
            id=number,
            socket=number // 2,
            pcpuset=set(cpus[: size.dedicated]),
            cpuset=set(cpus[size.dedicated :]),
            siblings=[
                set(cpus[i : i + size.threads])
                for i in range(0, len(cpus), size.threads)
            ],
            pinned_cpus=set(),
            cpu_usage=0,
            memory=1024 * sum(pages.values()),
            memory_usage=0,
            mempages=[
                objects.NUMAPagesTopology(
                    size_kb=kb, total=gb * 2**20 // kb, used=0, reserved=0
                )
                for kb, gb in pages.items()
            ],
        )
