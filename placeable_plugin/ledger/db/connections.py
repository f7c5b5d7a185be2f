"""Settings that each connection to Placement's database gets."""

from typing import Any

import sqlalchemy as sa

#: The seconds that one statement waits for a row's lock, or a table's. MariaDB's own
#: defaults are 50 seconds and a day.
_LOCK_WAIT = 5
#: On Galera, wait for the other nodes' writes before a SELECT (1), or an UPDATE (2),
#: which is how a booking begins. Placement has no option for this, and the default
#: is 0.
_READ_LATEST = "SET SESSION wsrep_sync_wait = @@wsrep_sync_wait | 3"


def configure(engine: sa.Engine) -> None:
    if engine.dialect.name != "sqlite":
        sa.event.listen(engine, "connect", _on_connect)
        engine.dispose()


def _on_connect(connection: Any, record: Any) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SET SESSION innodb_lock_wait_timeout = {_LOCK_WAIT}")
        cursor.execute(f"SET SESSION lock_wait_timeout = {_LOCK_WAIT}")
        # MySQL has no such variable unless it was built for Galera.
        if cursor.execute("SHOW VARIABLES LIKE 'wsrep_sync_wait'"):
            cursor.execute(_READ_LATEST)
