"""Replay a sample of Azure's batches on a sandbox, with and without booking ahead.

Exits with 1 unless every booked batch is built whole, on its holds. It does so too
if the load is so low that no batch is half built without booking.
"""

import argparse
import importlib.util
import random
import sys
import unittest
from pathlib import Path

from tests.campaigns.replay import azure, report, tenants
from tests.functional.base import Node

CPUS, MEMORY = 32, 128 * 1024
LARGEST_BATCH = 16
ARMS = {"Without booking": False, "Booking ahead": True}


class Replay(tenants.ReplayTestCase):
    options = ()

    def __init__(self, trace, nodes):
        super().__init__("replay_both")
        self._trace, self._nodes = trace, nodes
        self.arms = {}

    def replay_both(self):
        for title, booking in ARMS.items():
            steps = []
            for step in self.replay(self._trace, self._nodes, booking=booking):
                steps.append(step)
                print(f"{title}: step {len(steps)}, {step.used:.0%}", file=sys.stderr)
            self.arms[title] = steps


def sample(steps, share, rng):
    return [
        [
            batch
            for batch in step
            if len(batch) <= LARGEST_BATCH and rng.random() < share
        ]
        for step in steps
    ]


def offered_cpus(trace):
    """The mean vCPUs that would be in use if nothing were refused."""
    return sum(
        server.cpus * min(server.lifetime, len(trace) - now)
        for now, batches in enumerate(trace)
        for batch in batches
        for server in batch
    ) / len(trace)


def main(argv=None):
    parser = argparse.ArgumentParser(prog="tools/campaign replay", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of v1.dev.txt")
    for option, default, meaning in (
        ("--steps", 24, "how many five-minute steps, from the first"),
        ("--percent", 5, f"the share to take of batches of up to {LARGEST_BATCH}"),
        ("--nodes", 4, f"how many nodes of {CPUS} vCPUs and {MEMORY // 1024} GB"),
        ("--seed", 0, "for the sample"),
    ):
        parser.add_argument(
            option, type=int, default=default, help=f"{meaning} (default: {default})"
        )
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="draw the result")
    args = parser.parse_args(argv)
    if min(args.steps, args.percent, args.nodes) < 1 or args.percent > 100:
        parser.error("--steps and --nodes must be at least 1, and --percent 1 to 100")
    if args.plot and not importlib.util.find_spec("matplotlib"):
        parser.error("--plot needs matplotlib: .venv/bin/pip install matplotlib")
    if args.plot and not args.plot.parent.is_dir():
        parser.error(f"--plot: there is no directory {args.plot.parent}")
    try:
        steps = azure.read(args.data)[: args.steps]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    trace = sample(steps, args.percent / 100, random.Random(args.seed))
    sizes = [len(batch) for batches in trace for batch in batches]
    if not sizes:
        parser.error("the sample is empty: raise --steps or --percent")
    print(
        f"{len(sizes)} batches, {sum(size > 1 for size in sizes)} of more than one "
        f"server, {sum(sizes)} servers. They ask for "
        f"{offered_cpus(trace) / (args.nodes * CPUS):.0%} of the vCPUs on average.",
        flush=True,
    )
    # No two nodes weigh the same, so the scheduler has no tie to break.
    nodes = [Node(f"node-{n}", CPUS, MEMORY, 1000 + n) for n in range(args.nodes)]
    replay = Replay(trace, nodes)
    arms = replay.arms
    if not unittest.TextTestRunner().run(replay).wasSuccessful():
        return 1
    print(report.table(arms))
    if args.plot:
        report.plot(arms, args.plot)
    if not report.figures(arms["Without booking"])["Batches half built"]:
        print("The load is too low to show anything: use fewer nodes.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
