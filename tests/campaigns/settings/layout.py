"""The four hosts of every case, with sizes drawn from a seed."""

import random

from placeable_plugin.sandbox.nodes import Node, Resident
from tests.campaigns.settings.case import Case

LARGE, MEDIUM, SMALL = HOSTS = "large", "medium", "small"
#: Too small for any case's server, so that a hold on it changes no weight.
ASIDE = "aside"
ASIDE_MEMORY = 256
RESIDENT = Resident(1, 16, 1, "tenant-a")
CELLS = 2


class Layout:
    """Nova's default weighers prefer large to medium, and medium to small.

    Memory runs out first: they have room for two servers, two and one. Sizes are
    drawn to the MB and GB, which leaves the scheduler no tie to break.
    """

    def __init__(self, seed: int, case: Case) -> None:
        rng = random.Random(f"{seed}/{case.name}")
        #: Of one server.
        self.memory = rng.randrange(1024, 2049, 256)
        reserved = case.start.reserved_memory
        usual = {
            LARGE: {"room": 2, "cpus": 32, "disk": rng.randint(390, 410), "cell": 2},
            MEDIUM: {"room": 2, "cpus": 16, "disk": rng.randint(190, 210)},
            SMALL: {"room": 1, "cpus": 8, "disk": rng.randint(90, 110)},
        }
        self.nodes = [
            Node(ASIDE, 1, reserved + ASIDE_MEMORY, 10, **case.nodes.get(ASIDE, {}))
        ]
        for host, spare in zip(HOSTS, (300, 200, 100), strict=True):
            fields = {**usual[host], **case.nodes.get(host, {})}
            memory = fields.pop("room") * self.memory + spare + rng.randrange(100)
            self.nodes.append(Node(host, memory=reserved + memory, **fields))
