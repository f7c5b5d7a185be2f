"""Fills random small nodes, and judges each newcomer both ways."""

import collections
import itertools
import random

from nova import objects

from placeable_plugin.core.model.hardware import HardwareHold, NodeHardware
from placeable_plugin.core.walk.hardware.machine import Want
from placeable_plugin.core.walk.hardware.occupancy import Occupancy, Promise
from placeable_plugin.nova_adapter import specs
from placeable_plugin.nova_adapter.hardware.machine import NovaMachine
from tests.campaigns.caution import search
from tests.campaigns.caution.compute import Compute, Kind, Size

#: More would make the search too long.
_MOST_HOLDS = 4
_STEPS = 9


def run(seed):
    """Count one node's verdicts, by (admitted, safe, safe whoever leaves)."""
    objects.register_all()
    rng = random.Random(seed)
    size = _size(rng)
    node, tally = _Node(Compute(size)), collections.Counter()
    kinds = [_kind(rng, size) for _ in range(3)]
    for _ in range(_STEPS):
        kind, step = (
            rng.choice(kinds),
            rng.choice(["book"] * 3 + ["create"] * 2 + ["consume"]),
        )
        free = [id_ for id_, (_, server) in node.holds.items() if not server]
        hold = rng.choice(free) if step == "consume" and free else None
        landings = node.compute.landings(node.scene().state, kind)
        if not landings or (step == "book" and len(node.holds) == _MOST_HOLDS):
            continue  # Nova's own filters would refuse it.
        if hold and rng.random() < 0.5:  # A create of its own shape needs no proof.
            kind = node.holds[hold][0]
            node.create(
                kind, rng.choice(node.compute.landings(node.scene().state, kind)), hold
            )
            continue
        admitted, scene = node.judge(kind, hold, booking=step == "book")
        if node.holds or step == "book":
            safe = search.is_safe(node.compute, scene, departures=False)
            lasting = (
                safe
                and admitted
                and search.is_safe(node.compute, scene, departures=True)
            )
            tally[admitted, safe, lasting if admitted else None] += 1
        if admitted and step == "book":
            node.holds[node.new_id()] = kind, None
        elif admitted:
            node.create(kind, rng.choice(landings), hold)
    return tally


class _Node:
    def __init__(self, compute):
        self.compute = compute
        #: By id: each hold's kind and server, and each server's kind and landing.
        self.holds, self.servers = {}, {}
        self.new_id = map(str, itertools.count()).__next__

    def create(self, kind, landing, hold):
        server = self.new_id()
        self.servers[server] = kind, landing
        if hold:
            self.holds[hold] = self.holds[hold][0], server

    def scene(self):
        at = {id_: landing for id_, (_, landing) in self.servers.items()}
        holds = self.holds.values()
        return search.Scene(
            tuple(sorted(kind for kind, server in holds if not server)),
            tuple(sorted((kind, at.pop(server)) for kind, server in holds if server)),
            tuple(sorted(at.values())),
        )

    def judge(self, kind, hold, *, booking):
        """The plugin's verdict on a newcomer, and the scene if it were let in."""
        holds = [
            HardwareHold(id_, "", int(id_), _needs(its_kind), {}, server)
            for id_, (its_kind, server) in self.holds.items()
        ]
        machine = NovaMachine(self.compute.record(self.servers), {})
        occupancy, want = (
            Occupancy.of(machine, NodeHardware(0, holds)),
            Want(_needs(kind), {}),
        )
        if booking:
            harm = occupancy.harm_of_hold(Promise("new", want))
            return harm is None, self.scene().change(available=(kind, None))
        inside = self.holds[hold][0] if hold else ()
        scene = self.scene().change(
            coming=((kind, inside), None), available=(None, inside)
        )
        return occupancy.harm_of_server(want, hold) is None, scene


def _needs(kind):
    return specs.needs_of(kind.spec())


def _size(rng):
    cells = rng.choice([2, 2, 2, 3])
    near = (
        [*range(cells), *range(cells), None]
        if rng.random() < 0.2
        else [*range(cells)] * 2
    )
    return Size(
        cells,
        threads=rng.choice([1, 1, 2]),
        dedicated=rng.choice([4, 6, 8]),
        shared=rng.choice([2, 4]),
        small_gb=rng.choice([4, 8]),
        huge_gb=rng.choice([0, 4, 6]),
        gpus=tuple(rng.sample(near, rng.choice([0, 1, 2, 3, 4]))),
        functions=rng.choice([0, 0, 2]),
    )


def _kind(rng, size):
    """A flavor that needs some hardware."""
    while True:
        extra, cells = {}, rng.choice([1, 1, 1, 2])
        policy = rng.choice(["dedicated"] * 4 + ["shared", None])
        cpus = cells * rng.choice(
            [1, 2, 2, 3, 4, 6] if policy == "dedicated" else [1, 2]
        )
        if policy:
            extra = {"hw:cpu_policy": policy, "hw:numa_nodes": str(cells)}
            if size.huge_gb and rng.random() < 0.5:
                extra["hw:mem_page_size"] = rng.choice(["2MB", "2MB", "large", "any"])
        if policy == "dedicated":
            if size.threads > 1 and not cpus // cells % 2 and rng.random() < 0.3:
                extra["hw:cpu_thread_policy"] = "require"
            if rng.random() < 0.1:
                extra["hw:emulator_threads_policy"] = "isolate"
        kind = Kind(
            cpus,
            cells * rng.choice([1, 2, 3, 4]),
            tuple(sorted(extra.items())),
            rng.choice([0, 1, 1, 2]) if size.gpus else 0,
            rng.choice(["legacy", "legacy", "required", "preferred", "socket"]),
            rng.choice([0, 1]) if size.functions else 0,
        )
        if _needs(kind):
            return kind
