"""The nodes of the campaign, and the flavors that compete for them."""

import dataclasses
from typing import NamedTuple

from placeable_plugin.sandbox.nodes import Node

ZONES = ("east", "west")
TRAIT = "CUSTOM_FAST"
#: The metadata of the aggregate that is not a zone.
AGGREGATE = {"ssd": "true"}
#: Each of these nodes has two child providers, with this many VGPU each.
VGPUS = {"node-1": 1, "node-2": 2, "node-5": 1}

_NODE = Node(
    "node-1",
    cpus=28,
    memory=32768,
    disk=200,
    zone="east",
    numa_cells=2,
    dedicated_cpus=16,
    huge_pages=8192,
    pci_devices=2,
)
#: Memory and disk are plentiful, so that what runs out is what Placement cannot see.
NODES = [
    dataclasses.replace(_NODE, name=f"node-{number}", host="", **differences)
    for number, differences in enumerate(
        (
            {},
            {"zone": "west", "threads": 2, "pci_devices": 4},
            {"dedicated_cpus": 12, "huge_pages": 12288, "pci_devices": 1},
            {"zone": "west", "cpus": 32, "numa_cells": 4, "huge_pages": 16384},
            {"threads": 2, "pci_devices": 0},
            {"zone": "west", "pci_devices": 3},
        ),
        start=1,
    )
]

_PINNED = {"hw:cpu_policy": "dedicated"}
_TWO_CELLS = {"hw:numa_nodes": "2"}
_PAGES = {"hw:mem_page_size": "2MB"}
_VGPU = {"resources:VGPU": "1"}
_SSD = {f"aggregate_instance_extra_specs:{k}": v for k, v in AGGREGATE.items()}
FAST = {f"trait:{TRAIT}": "required"}


def _gpus(count):
    return {"pci_passthrough:alias": f"device:{count}"}


class Flavor(NamedTuple):
    name: str
    cpus: int
    gb: int
    specs: dict[str, str]

    @property
    def kinds(self):
        """The kinds of hardware and of constraint that it asks for."""
        keys = {
            "pinned CPUs": _PINNED,
            "two cells": _TWO_CELLS,
            "huge pages": _PAGES,
            "passthrough GPU": _gpus(1),
            "VGPU": _VGPU,
            "trait": FAST,
            "aggregate": _SSD,
        }
        return [kind for kind, spec in keys.items() if spec.keys() & self.specs.keys()]

    @property
    def needs_trait(self):
        return "trait" in self.kinds

    @property
    def needs_aggregate(self):
        return "aggregate" in self.kinds

    def is_smaller_than(self, other):
        """Whether it is of the same kinds as another flavor, and fits within it."""
        within = self.cpus <= other.cpus and self.gb <= other.gb
        return self != other and within and set(self.kinds) <= set(other.kinds)


#: The admin gives this one the required trait, and takes it away again.
CHANGING = Flavor("pinned-2-changing", 2, 2, _PINNED)
FLAVORS = {
    flavor.name: flavor
    for flavor in (
        Flavor("plain", 1, 2, {}),
        Flavor("plain-fast", 1, 1, FAST),
        Flavor("one-cell", 1, 4, {"hw:numa_nodes": "1"}),
        Flavor("pinned-1", 1, 1, _PINNED),
        Flavor("pinned-2", 2, 1, _PINNED),
        Flavor("pinned-3", 3, 1, _PINNED),
        Flavor("pinned-4", 4, 2, _PINNED),
        Flavor("pinned-6", 6, 2, _PINNED),
        Flavor("pinned-8", 8, 4, _PINNED),
        Flavor("pinned-2-wide", 2, 2, _PINNED | _TWO_CELLS),
        Flavor("pinned-6-wide", 6, 2, _PINNED | _TWO_CELLS),
        Flavor("pinned-2-fast", 2, 1, _PINNED | FAST),
        Flavor("pinned-4-ssd", 4, 2, _PINNED | _SSD),
        CHANGING,
        Flavor("pages-1", 1, 1, _PAGES),
        Flavor("pages-3", 1, 3, _PAGES),
        Flavor("pages-2-wide", 2, 2, _PAGES | _TWO_CELLS),
        Flavor("pages-2-pinned", 2, 2, _PAGES | _PINNED),
        Flavor("gpu-1", 1, 1, _gpus(1)),
        Flavor("gpu-2", 1, 2, _gpus(2)),
        Flavor("gpu-1-pinned", 2, 2, _gpus(1) | _PINNED),
        Flavor("vgpu", 1, 1, _VGPU),
        Flavor("vgpu-pinned", 2, 2, _VGPU | _PINNED),
    )
}


def random_flavor(rng):
    """Few flavors have passthrough GPUs, so each of those is drawn twice as often."""
    flavors = list(FLAVORS.values())
    weights = [1 + ("passthrough GPU" in flavor.kinds) for flavor in flavors]
    return rng.choices(flavors, weights)[0]
