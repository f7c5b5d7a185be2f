"""``placeable-manage``: the ledger's schema, and the operator's switches."""

import argparse
import importlib.util
import sys
from collections.abc import Sequence
from typing import Any

from oslo_config import cfg

from placeable_plugin.core import durations, requirements


def _duration(text: str) -> int:
    try:
        return durations.parse(text)
    except ValueError as exc:
        raise argparse.ArgumentTypeError(str(exc)) from exc


def _add_commands(commands: Any) -> None:
    def group(name: str, about: str) -> Any:
        return commands.add_parser(name, help=about).add_subparsers(required=True)

    def command(parent: Any, name: str, about: str) -> Any:
        parser = parent.add_parser(name.split()[-1], help=about, description=about)
        parser.set_defaults(run=name)
        return parser

    database = group("db", "The ledger's tables in Placement's database.")
    command(database, "db sync", "Create the tables, or bring them up to date.")
    command(database, "db version", "Print the tables' revision, or 'none'.")

    claims = group("claims", "Every project's claims.")
    end = command(claims, "claims end", "End claims. Their servers keep running.")
    end.add_argument("--all", action="store_true", required=True, help="every claim")

    command(commands, "audit", "Check the ledger. Exits with 3 if it finds a fault.")

    guard = group("guard", "The check on allocation writes.")
    suspend = command(guard, "guard suspend", "Let allocations take held room.")
    suspend.add_argument(
        "--for",
        dest="duration",
        type=_duration,
        required=True,
        help="such as 90s or 30m",
    )
    command(guard, "guard resume", "End a suspension early.")


def main(argv: Sequence[str] | None = None) -> int:
    config = cfg.ConfigOpts()
    config.register_cli_opt(cfg.SubCommandOpt("command", handler=_add_commands))
    if not importlib.util.find_spec("placement"):
        config(argv, prog="placeable-manage")  # Help needs no Placement.
        return _fail(
            "Placement is not installed here. The ledger is in its database, so "
            "run this where placement-manage runs."
        )
    try:
        from placeable_plugin.cmd import ledger_commands
    except requirements.UnsupportedHost as exc:
        return _fail(exc)
    try:
        return ledger_commands.run(config, argv)
    except ledger_commands.Failed as exc:
        return _fail(exc)


def _fail(why: object) -> int:
    print(f"placeable-manage: {why}", file=sys.stderr)
    return 1
