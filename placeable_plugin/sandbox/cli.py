"""The ``placeable-sandbox`` command."""

import argparse
import pathlib
import signal
import sys
import time
from collections.abc import Sequence

try:
    from placeable_plugin.sandbox import nodes_file
    from placeable_plugin.sandbox.backends import BACKENDS
    from placeable_plugin.sandbox.cloud import Sandbox
except ModuleNotFoundError as missing:
    sys.exit(
        f"placeable-sandbox: {missing.name} is not installed: install this package "
        "with its 'sandbox' extra"
    )

from placeable_plugin.sandbox import nodes
from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.site import Settings

DEFAULT_NODES = "3x16:65536:500"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="placeable-sandbox",
        description="Run a real OpenStack cloud with simulated hypervisors on "
        "loopback.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    up = commands.add_parser("up", help="start a cloud, and return when it is ready")
    down = commands.add_parser("down", help="end a cloud, keeping its logs")
    for command, run in ((up, _up), (down, _down)):
        command.set_defaults(run=run)
        command.add_argument(
            "--dir", required=True, type=pathlib.Path, help="the cloud's directory"
        )
    up.add_argument(
        "--nodes",
        action="extend",
        nargs="+",
        default=[],
        metavar="COUNTxCPUS:MB:GB",
        help=f"nodes of one size; may repeat (default: {DEFAULT_NODES})",
    )
    up.add_argument(
        "--nodes-file",
        type=pathlib.Path,
        metavar="FILE.csv",
        help="nodes in the columns name, cpus, memory, disk and optionally zone, "
        "used_cpus, used_memory, used_disk",
    )
    up.add_argument(
        "--backend",
        choices=BACKENDS,
        default="embedded",
        help="embedded (the default) needs only Python packages; servers runs its "
        "own MariaDB and RabbitMQ; galera runs three MariaDB servers as a cluster; "
        "deployed adds uWSGI, Neutron, Cinder and a file for each service",
    )
    up.add_argument("--stock", action="store_true", help="leave the plugin out")
    up.add_argument(
        "--set",
        action="extend",
        nargs="+",
        default=[],
        metavar="[SERVICE/]SECTION.OPTION=VALUE",
        help="override an option of nova.conf, for one service or for all; may repeat",
    )
    return parser


def _up(args: argparse.Namespace) -> None:
    began = time.monotonic()

    def progress(message: str) -> None:
        print(f"[{time.monotonic() - began:5.1f} s] {message}", file=sys.stderr)

    wanted = nodes.expand(args.nodes or ([] if args.nodes_file else [DEFAULT_NODES]))
    if args.nodes_file:
        wanted += nodes_file.read(args.nodes_file)
    settings = Settings(args.backend, args.stock, args.set)
    progress(f"starting the {args.backend} backend in {args.dir}")
    sandbox = Sandbox.up(args.dir, wanted, settings, progress)
    sandbox.detach()
    progress("the cloud takes creates")
    print(
        f"export OS_CLIENT_CONFIG_FILE={sandbox.site.clouds_yaml}\n"
        "# openstack --os-cloud tenant-a server create --image sandbox "
        "--flavor m1.small --wait first\n"
        f"# placeable-sandbox down --dir {sandbox.site.root}"
    )


def _down(args: argparse.Namespace) -> None:
    Sandbox.attach(args.dir).down()


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        args.run(args)
    except (SandboxError, OSError) as error:
        print(f"placeable-sandbox: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("placeable-sandbox: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0
