"""Replay Azure's batches on nearly full sandboxes, and compare dry runs with creates.

Exits with 1 if any set disagrees, or if less than a third of them are refused.
"""

import argparse
import collections
import csv
import random
import sys
import unittest
from pathlib import Path

from tests.campaigns.replay import azure
from tests.functional.agreement import AgreementTestCase, Member
from tests.functional.base import Node, Resident

HOSTS = 4
LARGEST_SET = 5
#: The most that is left free on a host.
FREE_CPUS, FREE_MB = 16, 32 * 1024
#: A cloud fills as sets are created on it, and is replaced after this many refusals.
REFUSALS = 4


def read_sets(directory: Path) -> list[list[Member]]:
    return [
        [Member(server.memory, server.cpus) for server in batch]
        for step in azure.read(directory)
        for batch in step
        if len(batch) <= LARGEST_SET
    ]


def read_hosts(path: Path) -> list[tuple[int, int]]:
    with path.open(newline="") as file:
        rows = [{k: int(v) for k, v in row.items()} for row in csv.DictReader(file)]
    return [(r["CPU1"] + r["CPU2"], (r["RAM1"] + r["RAM2"]) * 1024) for r in rows]


def nearly_full(rng: random.Random, hosts: list[tuple[int, int]]) -> list[Node]:
    """Free memory is drawn to the MB, which leaves the scheduler no tie to break."""
    nodes = []
    for number, (cpus, mb) in enumerate(rng.sample(hosts, HOSTS), 1):
        free_cpus = rng.randint(1, min(cpus - 1, FREE_CPUS))
        free_mb = rng.randint(1, min(mb - 1, FREE_MB))
        used = Resident(cpus - free_cpus, mb - free_mb, 1)
        nodes.append(Node(f"node-{number}", cpus, mb, 1000, residents=[used]))
    return nodes


class Replay(AgreementTestCase):
    options = ()

    def __init__(self, sets: list[list[Member]], hosts: list, rng: random.Random):
        super().__init__("replay")
        self._sets, self._hosts, self._rng = sets, hosts, rng

    def replay(self) -> None:
        counts, refusals = collections.Counter(), REFUSALS
        for number, members in enumerate(self._sets, 1):
            if refusals == REFUSALS:
                self.start_cloud(*nearly_full(self._rng, self._hosts))
                counts["clouds"] += 1
                refusals = 0
            predicted, actual = self.predict(members), self.really_create(members)
            refusals += not actual.fits
            counts["members"] += len(members)
            counts["servers built"] += sum(map(bool, actual.hosts))
            counts[f"refused at {actual.stage}" if actual.stage else "fit"] += 1
            counts["refused part-way"] += not actual.fits and any(actual.hosts)
            for field in "fits", "stage", "shape", "hosts":
                same = getattr(predicted, field) == getattr(actual, field)
                counts[f"agree on {field}"] += same
            if predicted != actual:
                counts["disagree"] += 1
                print(f"set {number}: {members}\n  {predicted}\n  {actual}", flush=True)
            elif not number % 25:
                print(f"{number} sets", file=sys.stderr)
        for name, count in [("sets", len(self._sets)), *sorted(counts.items())]:
            print(f"{name:40}{count:6}")
        self.assertEqual(0, counts["disagree"])
        self.assertLessEqual(3 * counts["fit"], 2 * len(self._sets), "too few refusals")


def main() -> int:
    parser = argparse.ArgumentParser("tools/campaign agreement", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of azure/ and huawei/")
    parser.add_argument("--sets", type=int, default=300, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    args = parser.parse_args()
    if args.sets < 1:
        parser.error("--sets must be at least 1")
    try:
        batches = read_sets(args.data / "azure")
        hosts = read_hosts(args.data / "huawei" / "PM_res.csv")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    # Most batches are one small server, so half are drawn from those that mix sizes.
    pools = batches, [batch for batch in batches if len(set(batch)) > 1]
    rng = random.Random(args.seed)
    sets = [rng.choice(pools[number % 2]) for number in range(args.sets)]
    return int(
        not unittest.TextTestRunner().run(Replay(sets, hosts, rng)).wasSuccessful()
    )


if __name__ == "__main__":
    sys.exit(main())
