"""Run Tempest's compute API tests on the deployed backend, with and without the plugin.

Exits with 1 if a test ends differently for no recorded reason, or if a side is
incomplete.
"""

import argparse
import importlib.util
import pathlib
import subprocess
import sys
import tempfile

from placeable_plugin.sandbox.errors import SandboxError
from tests.campaigns.tempest import comparison, selection, side

SETUP = pathlib.Path(__file__).parents[3] / "tools" / "setup-venv"


def _parser():
    parser = argparse.ArgumentParser(prog="tools/campaign tempest", description=__doc__)
    parser.add_argument(
        "words",
        nargs="*",
        metavar="WORD",
        help="run only the modules with one of these in their names, such as quotas",
    )
    parser.add_argument(
        "--dir",
        type=pathlib.Path,
        help="where outcomes and logs are kept (default: a new temporary directory)",
    )
    parser.add_argument(
        "--side",
        choices=(*comparison.SIDES, "neither"),
        help="run only this side, and compare it with what --dir has of the other",
    )
    parser.add_argument(
        "--workers", type=int, default=3, help="modules at a time (default: 3)"
    )
    parser.add_argument(
        "--minutes", type=float, default=30, help="limit for each side (default: 30)"
    )
    return parser


def _install_tempest():
    if not importlib.util.find_spec("tempest"):
        script = 'source "$1" && install_packages tempest'
        subprocess.run(["bash", "-c", script, "bash", SETUP], check=True)


def main(argv=None):
    parser = _parser()
    args = parser.parse_args(argv)
    for word in args.words:
        if not any(word in module for module in selection.MODULES):
            parser.error(f"no module has {word!r} in its name")
    if args.workers < 1 or args.minutes <= 0:
        parser.error("--workers and --minutes must be more than 0")
    words = args.words or [""]
    modules = [m for m in selection.MODULES if any(word in m for word in words)]
    directory = args.dir or pathlib.Path(tempfile.mkdtemp(prefix="placeable-tempest-"))
    print(f"Outcomes and logs are in {directory}", file=sys.stderr)

    for name in comparison.SIDES:
        if args.side in (None, name):
            _install_tempest()
            stock, seconds = name == "stock", args.minutes * 60
            try:
                side.run(directory / name, modules, stock, args.workers, seconds)
            except (SandboxError, side.HoldsLost) as error:
                print(f"{name}: {error}", file=sys.stderr)
                return 1
    if args.side in comparison.SIDES and not all(
        (directory / name).exists() for name in comparison.SIDES
    ):
        print("The other side has not run yet, so nothing is compared.")
        return int(not comparison.has_finished(directory / args.side, modules))
    return int(not comparison.report(directory, modules))


if __name__ == "__main__":
    sys.exit(main())
