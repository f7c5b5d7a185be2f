"""``placeable-manage``: the ledger's schema, and the operator's switches."""

import argparse
import datetime
import sys
from collections.abc import Sequence
from typing import Any

from oslo_config import cfg
from oslo_db import exception as db_exc
from stevedore import driver

from placeable_plugin.core import durations
from placeable_plugin.ledger import offline, suspension


def _migrations() -> Any:
    return driver.DriverManager(
        "placeable.database.migration_backend", "sqlalchemy"
    ).driver


def db_sync(context: Any, args: Any) -> None:
    _migrations().db_sync(offline.engine())


def guard_suspend(context: Any, args: Any) -> None:
    end = suspension.suspend(context, datetime.timedelta(seconds=args.duration))
    print(f"The guard refuses nothing for held room until {end:%Y-%m-%d %H:%M:%S} UTC.")


def guard_resume(context: Any, args: Any) -> None:
    suspension.resume(context)
    print("The guard is in force.")


def _duration(text: str) -> int:
    try:
        return durations.parse(text)
    except ValueError as exc:
        raise argparse.ArgumentTypeError(str(exc)) from exc


def _add_commands(commands: Any) -> None:
    def group(name: str, about: str) -> Any:
        return commands.add_parser(name, help=about).add_subparsers(required=True)

    def command(parent: Any, name: str, run: Any, about: str) -> Any:
        parser = parent.add_parser(name, help=about, description=about)
        parser.set_defaults(run=run)
        return parser

    database = group("db", "The ledger's tables in Placement's database.")
    command(database, "sync", db_sync, "Create the tables, or bring them up to date.")

    guard = group("guard", "The check on allocation writes.")
    command(
        guard, "suspend", guard_suspend, "Let allocations take held room for a time."
    ).add_argument(
        "--for",
        dest="duration",
        type=_duration,
        required=True,
        help="such as 90s or 30m",
    )
    command(guard, "resume", guard_resume, "End a suspension early.")


def main(argv: Sequence[str] | None = None) -> int:
    config = cfg.ConfigOpts()
    config.register_cli_opt(cfg.SubCommandOpt("command", handler=_add_commands))
    try:
        context = offline.connect(config, argv, prog="placeable-manage")
        return config.command.run(context, config.command) or 0
    except (cfg.Error, db_exc.DBError) as exc:
        print(f"placeable-manage: {exc}", file=sys.stderr)
        return 1
