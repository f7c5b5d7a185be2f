"""The nodes and the sets of servers that both clouds are given."""

import csv
import dataclasses
import random
from pathlib import Path
from typing import NamedTuple

from placeable_plugin.sandbox.nodes import Node, Resident

GB = 1024
DISK = 20
HOSTS = [(32, 128), (48, 192), (64, 256), (64, 512), (96, 384), (128, 512)]
SIZES = [(1, 2), (2, 4), (2, 8), (4, 8), (4, 16), (8, 16), (8, 32), (16, 32)]
GPUS = 4


class Size(NamedTuple):
    cpus: int
    gb: int
    #: Whether it has pinned CPUs and one passthrough GPU.
    gpu: bool = False

    @property
    def flavor_id(self) -> str:
        return f"c{self.cpus}-m{self.gb}{'-gpu' if self.gpu else ''}"

    @property
    def extra_specs(self) -> dict[str, str]:
        if not self.gpu:
            return {}
        return {"hw:cpu_policy": "dedicated", "pci_passthrough:alias": "device:1"}


class Workload:
    """With a data directory, the sizes of nodes and servers are Huawei Cloud's."""

    def __init__(
        self, count: int, data: Path | None, seed: int, hardware: bool = False
    ) -> None:
        self.random = random.Random(seed)
        self._hardware = hardware
        hosts = HOSTS
        self._requests = [Size(*size) for size in self.random.choices(SIZES, k=5000)]
        if data:
            hosts = [
                (int(r["CPU1"]) + int(r["CPU2"]), int(r["RAM1"]) + int(r["RAM2"]))
                for r in _rows(data / "huawei" / "PM_res.csv")
            ]
            self._requests = [
                Size(int(r["flavor_vcpus"]), int(r["flavor_ram"]))
                for r in _rows(data / "huawei" / "VM_data_C1.csv")
            ]
        self.sizes = sorted(set(self._requests))
        self.nodes = [
            self._half_full(f"node-{number}", *self.random.choice(hosts))
            for number in range(1, count + 1)
        ]

    def batch(self, count: int) -> list[Size]:
        """Consecutive requests, from a new place each time."""
        start = self.random.randrange(len(self._requests) - count)
        return self._requests[start : start + count]

    def _half_full(self, name: str, cpus: int, gb: int) -> Node:
        # From 40% to 60%, so that nodes of one size do not tie.
        share = self.random.uniform(0.4, 0.6)
        # About half of the CPUs, as whole cores that two NUMA cells can share evenly.
        dedicated = cpus // 8 * 4 if self._hardware else 0
        residents, used_cpus, used_gb = [], 0, 0
        for size in self.batch(40):
            if (
                used_cpus + size.cpus <= (cpus - dedicated) * share
                and used_gb + size.gb <= gb * share
            ):
                residents.append(Resident(size.cpus, size.gb * GB, DISK))
                used_cpus, used_gb = used_cpus + size.cpus, used_gb + size.gb
        node = Node(name, cpus, gb * GB, 4000, residents=residents)
        if not self._hardware:
            return node
        return dataclasses.replace(
            node, numa_cells=2, threads=2, dedicated_cpus=dedicated, pci_devices=GPUS
        )


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
