"""Makes SQLite behave enough like MariaDB for concurrent services.

Reads run outside any transaction. A transaction takes the database's one write
lock just before its first write or ``FOR UPDATE``. A plain ``BEGIN`` cannot turn
into a writer once another has committed, and a lock at every ``BEGIN`` would make
Placement wait for its own second connection.
"""

import os
import re
import sqlite3
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler

from placeable_plugin.sandbox.site import UNREACHABLE_SUFFIX

_FOR_UPDATE = " /* FOR UPDATE */"
_READ = re.compile(r"[\s(]*(SELECT|PRAGMA|EXPLAIN)\b", re.IGNORECASE)
_create_engine = sa.create_engine


def install() -> None:
    """Apply to every SQLite engine that oslo.db makes in this process."""
    sa.create_engine = _create_tuned_engine
    # SQLite has no such clause, so SQLAlchemy would leave no trace of it.
    SQLiteCompiler.for_update_clause = lambda *a, **k: _FOR_UPDATE  # type: ignore[method-assign]
    # Like MariaDB, never give a deleted row's id to a new row.
    sa.Table.argument_for("sqlite", "autoincrement", True)


def _create_tuned_engine(url: Any, **options: Any) -> sa.Engine:
    url = sa.make_url(url)
    if url.get_backend_name() != "sqlite" or not url.database:
        return _create_engine(url, **options)
    # oslo.db would open the file, and parse its schema, for every transaction.
    options.update(
        poolclass=sa.QueuePool,
        pool_size=32,
        max_overflow=-1,
        pool_use_lifo=True,
        pool_pre_ping=False,
    )
    engine = _create_engine(url, **options)
    marker = os.path.splitext(url.database)[0] + UNREACHABLE_SUFFIX

    @sa.event.listens_for(engine, "checkout")
    def refuse_while_unreachable(*_: Any) -> None:
        if os.path.exists(marker):
            raise sqlite3.OperationalError("the database is unreachable")

    sa.event.listen(engine, "connect", _configure)
    sa.event.listen(engine, "begin", _suppress_begin)
    sa.event.listen(engine, "before_cursor_execute", _lock_before_write)
    return engine


def _configure(connection: sqlite3.Connection, record: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = OFF")


def _suppress_begin(connection: sa.Connection) -> None:
    # oslo.db's listener runs next, and sends BEGIN unless it finds this key.
    connection.info["in_transaction"] = True


def _lock_before_write(
    connection: sa.Connection, cursor: sqlite3.Cursor, statement: str, *_: Any
) -> None:
    if cursor.connection.in_transaction:
        return
    if _FOR_UPDATE in statement or not _READ.match(statement):
        cursor.execute("BEGIN IMMEDIATE")
