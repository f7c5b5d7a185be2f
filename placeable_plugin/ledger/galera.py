"""Makes each worker see what any other has committed, on whichever Galera node."""

from typing import Any

import sqlalchemy as sa

#: Wait for the other nodes' writes before a SELECT (1), or an UPDATE (2), which is
#: how a booking begins. Placement has no option for this, and Galera's default is 0.
_WAIT = "SET SESSION wsrep_sync_wait = @@wsrep_sync_wait | 3"


def read_latest(engine: sa.Engine) -> None:
    if engine.dialect.name != "sqlite":
        sa.event.listen(engine, "connect", _on_connect)
        engine.dispose()


def _on_connect(connection: Any, record: Any) -> None:
    with connection.cursor() as cursor:
        # MySQL has no such variable unless it was built for Galera.
        if cursor.execute("SHOW VARIABLES LIKE 'wsrep_sync_wait'"):
            cursor.execute(_WAIT)
