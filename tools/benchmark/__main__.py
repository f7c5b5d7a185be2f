"""Builds a stock cloud and one with the plugin, and times the same work on each."""

from nova import monkey_patch

monkey_patch.patch(backend="threading")

import argparse
import contextlib
import logging
import os
import sys
import tempfile
from pathlib import Path

import nova.conf
from nova import config, objects

from benchmark.cloud import Cloud, timed
from benchmark.hardware_rounds import GPU, HardwareRounds
from benchmark.plugin_cloud import PluginCloud
from benchmark.rounds import SIZE, Rounds
from benchmark.table import Table
from benchmark.workload import Size, Workload
from placeable_plugin.sandbox.cloud import Sandbox
from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.site import Settings

#: Flavors in all, for the headroom report.
FLAVORS = 50
#: The plugin's own default, whose check the sandbox would switch off.
OPTIONS = ("placeable.max_held_percent=25",)
#: Nova's default filters, and the two that judge hardware.
HARDWARE_FILTERS = (
    "filter_scheduler.enabled_filters=ComputeFilter,ComputeCapabilitiesFilter,"
    "ImagePropertiesFilter,ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter,"
    "NUMATopologyFilter,PciPassthroughFilter"
)


def say(message):
    print(message, file=sys.stderr, flush=True)


def arguments():
    def path(text):
        return Path(os.environ.get("BENCH_CALLER_DIR", ""), text)

    parser = argparse.ArgumentParser("tools/bench", description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument(
        "--holds", type=int, help="of other projects; default: 5 a node"
    )
    parser.add_argument(
        "--data",
        type=path,
        help="a directory with huawei/PM_res.csv and huawei/VM_data_C1.csv",
    )
    parser.add_argument("--runs", type=int, default=9, help="samples of each call")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--hardware",
        action="store_true",
        help="give each node two NUMA cells and four GPUs, and time a GPU flavor",
    )
    args = parser.parse_args()
    least = 20 if args.hardware else 100
    if args.nodes < least or args.runs < 1:
        parser.error(f"--nodes must be at least {least}, and --runs at least 1")
    if args.holds is None:
        args.holds = 5 * args.nodes
    return args


def read_options(ours):
    """This process plays the conductor, and one scheduler worker for upkeep."""
    config.parse_args(
        ["bench"], default_config_files=[str(ours.sandbox.site.etc / "nova.conf")]
    )
    nova.conf.CONF.set_override("track_instance_changes", False, "filter_scheduler")


def warm_up(*clouds):
    for cloud in clouds:
        # As on a cloud that has been up for some minutes. It makes stock Nova faster.
        cloud.sandbox.computes.report_servers()
        cloud.schedule(SIZE, 1)


def measure(stock, ours, args):
    workload = ours.workload
    extra = [Size(cpus, gb) for cpus in (3, 5, 6, 10, 14, 20) for gb in range(6, 40, 4)]
    for cloud in (stock, ours):
        present = len(cloud.admin.compute.get("/flavors").ok()["flavors"])
        sizes = list(dict.fromkeys([SIZE, *workload.sizes, *extra]))
        cloud.add_flavors(sizes[: FLAVORS - present])
    say("booking other projects' holds")
    ours.fill_with_holds(args.holds, large=1000)
    read_options(ours)
    table = Table()
    rounds = Rounds(stock, ours, table)
    rounds.first_calls()
    upkeep = ours.upkeep()
    warm_up(stock, ours)
    for run in range(args.runs):
        say(f"round {run + 1} of {args.runs}")
        rounds.creates()
        rounds.sets()
        rounds.the_rest(upkeep)
        rounds.reports()
    rounds.flooded(args.runs)

    print(table)


def measure_hardware(stock, ours, args):
    for cloud in (stock, ours):
        cloud.add_flavors([SIZE, GPU])
    say("booking other projects' holds")
    ours.fill_with_holds(args.holds)
    read_options(ours)
    upkeep = ours.upkeep()
    warm_up(stock, ours)

    def run_rounds(title):
        rounds = HardwareRounds(stock, ours, Table())
        for run in range(args.runs):
            say(f"round {run + 1} of {args.runs}")
            rounds.everything(upkeep)
        print(title, rounds.table, sep="\n", flush=True)

    run_rounds("With no hardware holds of other projects:")
    held = args.nodes // 4
    seconds, _ = timed(ours.spread_holds, GPU, held)
    run_rounds(f"With a GPU held on {held:,} nodes, booked in {seconds:.1f} s:")


def print_memory(stock, ours):
    theirs, mine = stock.scheduler_megabytes(), ours.scheduler_megabytes()
    print(
        f"Scheduler memory: stock {theirs:.0f} MB, plugin {mine:.0f} MB, "
        f"{mine / theirs:.2f}x"
    )


def main():
    args = arguments()
    # Nova's libraries would log their retries here as the clouds stop.
    logging.disable()
    objects.register_all()
    workload = Workload(args.nodes, args.data, args.seed, args.hardware)
    options = (*OPTIONS, HARDWARE_FILTERS) if args.hardware else OPTIONS
    with contextlib.ExitStack() as stack:
        root = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="placeable-bench-"))
        )
        clouds = []
        for kind, name in ((Cloud, "stock"), (PluginCloud, "plugin")):
            say(f"starting the {name} cloud")
            settings = Settings("servers", kind is Cloud, options)
            sandbox = stack.enter_context(
                Sandbox.up(root / name, workload.nodes, settings)
            )
            clouds.append(kind(sandbox, workload))
        servers = sum(len(node.residents) for node in workload.nodes)
        print(f"{args.nodes:,} nodes, {servers:,} servers, {os.cpu_count()} cores")
        (measure_hardware if args.hardware else measure)(*clouds, args)
        print_memory(*clouds)


if __name__ == "__main__":
    try:
        main()
    except (SandboxError, OSError) as error:
        sys.exit(f"tools/bench: {error}")
