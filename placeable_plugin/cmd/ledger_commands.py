"""What ``placeable-manage`` does. Importing this needs Placement."""

import datetime
from collections.abc import Sequence
from typing import Any

from oslo_config import cfg
from oslo_db import exception as db_exc
from stevedore import driver

from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls
from placeable_plugin.ledger import audit as auditing
from placeable_plugin.ledger import offline
from placeable_plugin.ledger.db import connections, suspension
from placeable_plugin.ledger.handlers import claim as claim_calls

#: As in ``nova-manage placement audit``.
FOUND_FAULTS = 3


class Failed(Exception):
    pass


def run(config: cfg.ConfigOpts, argv: Sequence[str] | None) -> int:
    try:
        context = offline.connect(config, argv, prog="placeable-manage")
        connections.configure(offline.engine())
        command = _COMMANDS[config.command.run]
        if command not in (db_sync, db_version) and schema_is_behind():
            raise Failed("the ledger's schema is behind. Run 'db sync' first.")
        return command(context, config.command) or 0
    except (cfg.Error, db_exc.DBError, errors.Error) as exc:
        raise Failed(exc) from exc


def schema_is_behind() -> bool:
    return bool(_migrations().is_behind(offline.engine()))


def db_sync(context: Any, args: Any) -> None:
    _migrations().db_sync(offline.engine())


def db_version(context: Any, args: Any) -> None:
    print(_migrations().db_version(offline.engine()) or "none")


def claims_end(context: Any, args: Any) -> None:
    ended = 0
    everyones = ledger_calls.ListClaims(limit=500, with_holds=False)
    while batch := claim_calls.list_claims(context, everyones):
        for claim in batch:
            try:
                claim_calls.end_claim(context, ledger_calls.EndClaim(claim.id))
                ended += 1
            except errors.Error as error:
                if error.code != 404:  # Its holder was first.
                    raise Failed(error.message) from error
    print(f"Ended {ended} claims. No server was touched.")


def audit(context: Any, args: Any) -> int:
    found = auditing.audit(context)
    for text in found.faults:
        print(f"FAULT: {text}")
    for text in found.warnings:
        print(f"WARNING: {text}")
    print(
        f"Checked {found.claims} claims and {found.holds} holds: "
        f"{len(found.faults)} faults, {len(found.warnings)} warnings."
    )
    return FOUND_FAULTS if found.faults else 0


def guard_suspend(context: Any, args: Any) -> None:
    end = suspension.suspend(context, datetime.timedelta(seconds=args.duration))
    print(f"The guard refuses nothing for held room until {end:%Y-%m-%d %H:%M:%S} UTC.")


def guard_resume(context: Any, args: Any) -> None:
    suspension.resume(context)
    print("The guard is in force.")


def _migrations() -> Any:
    return driver.DriverManager(
        "placeable.database.migration_backend", "sqlalchemy"
    ).driver


_COMMANDS: dict[str, Any] = {
    "db sync": db_sync,
    "db version": db_version,
    "claims end": claims_end,
    "audit": audit,
    "guard suspend": guard_suspend,
    "guard resume": guard_resume,
}
