"""The nodes and the sets of servers that both clouds are given."""

import csv
import random
from pathlib import Path

from placeable_plugin.sandbox.nodes import Node, Resident

GB = 1024
DISK = 20
HOSTS = [(32, 128), (48, 192), (64, 256), (64, 512), (96, 384), (128, 512)]
SIZES = [(1, 2), (2, 4), (2, 8), (4, 8), (4, 16), (8, 16), (8, 32), (16, 32)]


class Workload:
    """Sizes are (vCPUs, GB). With a data directory they are Huawei Cloud's."""

    def __init__(self, count: int, data: Path | None, seed: int) -> None:
        self.random = random.Random(seed)
        hosts, self._requests = HOSTS, self.random.choices(SIZES, k=5000)
        if data:
            hosts = [
                (int(r["CPU1"]) + int(r["CPU2"]), int(r["RAM1"]) + int(r["RAM2"]))
                for r in _rows(data / "huawei" / "PM_res.csv")
            ]
            self._requests = [
                (int(r["flavor_vcpus"]), int(r["flavor_ram"]))
                for r in _rows(data / "huawei" / "VM_data_C1.csv")
            ]
        self.sizes = sorted(set(self._requests))
        self.nodes = [
            self._half_full(f"node-{number}", *self.random.choice(hosts))
            for number in range(1, count + 1)
        ]

    def batch(self, count: int) -> list[tuple[int, int]]:
        """Consecutive requests, from a new place each time."""
        start = self.random.randrange(len(self._requests) - count)
        return self._requests[start : start + count]

    def _half_full(self, name: str, cpus: int, gb: int) -> Node:
        # From 40% to 60%, so that nodes of one size do not tie.
        share = self.random.uniform(0.4, 0.6)
        residents, used_cpus, used_gb = [], 0, 0
        for size in self.batch(40):
            if used_cpus + size[0] <= cpus * share and used_gb + size[1] <= gb * share:
                residents.append(Resident(size[0], size[1] * GB, DISK))
                used_cpus, used_gb = used_cpus + size[0], used_gb + size[1]
        return Node(name, cpus, gb * GB, 4000, residents=residents)


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
