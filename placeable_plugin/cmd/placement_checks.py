"""The checks that need Placement and its database."""

from collections.abc import Callable

from oslo_config import cfg
from oslo_db import exception as db_exc
from oslo_upgradecheck.upgradecheck import Code, Result

from placeable_plugin.cmd import ledger_commands
from placeable_plugin.ledger import offline


def load(files: list[str]) -> list[tuple[str, Callable[[], Result]]]:
    """:param files: the arguments that name the configuration files"""
    offline.connect(cfg.ConfigOpts(), files)
    return [("Ledger schema", _schema)]


def _schema() -> Result:
    try:
        behind = ledger_commands.schema_is_behind()
    except db_exc.DBError as exc:
        return Result(Code.FAILURE, f"Placement's database cannot be read: {exc}")
    if behind:
        return Result(
            Code.FAILURE,
            "The ledger's tables are missing or out of date. "
            "Run 'placeable-manage db sync'.",
        )
    return Result(Code.SUCCESS)
