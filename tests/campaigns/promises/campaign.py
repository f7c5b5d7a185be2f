"""Creates the shape of every available hold, on a busy cloud with scarce hardware."""

import argparse
import concurrent.futures
import contextlib
import functools
import math
import multiprocessing
import os
import threading

from placeable_plugin.sandbox.cloud import Sandbox
from placeable_plugin.sandbox.site import Settings
from tests.campaigns.load import cloud
from tests.campaigns.load.findings import Findings
from tests.campaigns.promises import hardware, rules
from tests.campaigns.promises.rounds import Rounds
from tests.campaigns.upgrade import releases
from tests.functional import base

OPTIONS = (
    f"{base.NUMA_AND_PCI},AggregateInstanceExtraSpecsFilter",
    "placeable.upkeep_interval=1",
    # Long enough that a check sees flagged holds, and the next one displaced holds.
    "placeable.silence_grace_period=10",
)
STRATEGIES = {
    "pack": "compute.packing_host_numa_cells_allocation_strategy=true",
    "spread": "compute.packing_host_numa_cells_allocation_strategy=false",
}
#: Where PCI devices are counted: the options, and the part of the creates it gets.
PCI = {
    "nova": ((), 3),
    "placement": (
        ("pci.report_in_placement=true", "filter_scheduler.pci_in_placement=true"),
        1,
    ),
}


def main(argv):
    args = _parse(argv)
    findings = Findings(functools.partial(print, flush=True))
    with cloud.directory() as scratch, cloud.directory(args.dir) as root:
        release = args.release and releases.from_git(args.release, scratch)
        findings.say(f"Promises of {args.release or 'the checkout'}, seed {args.seed}")
        work = functools.partial(_run_strategy, args, release, root)
        with concurrent.futures.ProcessPoolExecutor(
            len(args.strategy), initializer=_end_with_parent
        ) as pool:
            for checked, outcomes, broken in pool.map(work, args.strategy):
                findings.checked += checked
                findings.broken += broken
                for kind, counts in outcomes.items():
                    findings.outcomes[kind] += counts
    return findings.report(rules.Promise)


def _parse(argv):
    parser = argparse.ArgumentParser(
        prog="tools/campaign promises", description=__doc__
    )
    parser.add_argument(
        "--creates",
        type=int,
        default=2000,
        help="the fewest checking creates in all (default: 2000)",
    )
    parser.add_argument(
        "--strategy",
        choices=STRATEGIES,
        nargs="+",
        default=list(STRATEGIES),
        help="how the computes choose NUMA cells (default: both, side by side)",
    )
    parser.add_argument(
        "--pci",
        choices=PCI,
        nargs="+",
        default=list(PCI),
        help="where PCI devices are counted (default: each in turn)",
    )
    parser.add_argument(
        "--release", metavar="COMMIT", help="test this commit (default: the checkout)"
    )
    parser.add_argument(
        "--audit-period",
        type=int,
        choices=range(1, 61),
        metavar="SECONDS",
        help="how often each compute counts its resources (default: after each move)",
    )
    cloud.add_arguments(parser)
    args = parser.parse_args(argv)
    if args.creates < 1:
        parser.error("--creates must be at least 1")
    # Two clouds of one name would share a directory.
    args.strategy, args.pci = (
        list(dict.fromkeys(x)) for x in (args.strategy, args.pci)
    )
    return args


def _end_with_parent():
    """Have this process, and so its cloud, end if the campaign is killed."""

    def watch():
        multiprocessing.parent_process().join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run_strategy(args, release, root, strategy):
    """Run one strategy's clouds in turn, and return what they found."""
    findings = Findings(lambda text: print(f"{strategy:6} {text}", flush=True))
    parts = len(args.strategy) * sum(PCI[pci][1] for pci in args.pci)
    for pci in args.pci:
        options, part = PCI[pci]
        settings = Settings(options=(*OPTIONS, STRATEGIES[strategy], *options))
        name = f"{strategy}-{pci}"
        findings.say(f"Starting the cloud {name}")
        with (
            release.in_use() if release else contextlib.nullcontext(),
            Sandbox.up(root / name, hardware.NODES, settings) as sandbox,
        ):
            seed = f"{args.seed} {name}"
            rounds = Rounds(sandbox, findings, hardware.NODES, seed, args.audit_period)
            rounds.run(math.ceil(args.creates * part / parts))
    return findings.checked, findings.outcomes, findings.broken
