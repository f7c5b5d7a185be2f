"""Direct access to the cloud's tables, for the writes that no API makes in bulk."""

import datetime
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa
from oslo_utils import timeutils

from placeable_plugin.sandbox.backend import Backend

Row = dict[str, Any]
BATCH = 5000


def now() -> datetime.datetime:
    return timeutils.utcnow().replace(microsecond=0)


class Database:
    def __init__(self, backend: Backend, name: str) -> None:
        self.engine = backend.engine(name)
        self._metadata = sa.MetaData()

    def table(self, name: str) -> sa.Table:
        return sa.Table(
            name, self._metadata, autoload_with=self.engine, resolve_fks=False
        )

    def execute(self, statement: sa.Executable) -> Sequence[Any]:
        with self.engine.begin() as connection:
            result = connection.execute(statement)
            return result.all() if result.returns_rows else []

    def insert(self, name: str, rows: Iterable[Row]) -> None:
        rows = list(rows)
        if not rows:
            return
        table = self.table(name)
        defaults = {"created_at": now(), "deleted": 0}
        statement = table.insert().values(
            {column: value for column, value in defaults.items() if column in table.c}
        )
        with self.engine.begin() as connection:
            for start in range(0, len(rows), BATCH):
                connection.execute(statement, rows[start : start + BATCH])

    def ids(self, name: str, key: str) -> dict[str, int]:
        """Each row's id, by the value of one of its columns."""
        table = self.table(name)
        return dict(self.execute(sa.select(table.c[key], table.c.id)))

    def table_names(self) -> list[str]:
        return sa.inspect(self.engine).get_table_names()

    def empty(self, names: Iterable[str]) -> None:
        """Delete the rows of these tables. TRUNCATE would start their ids again."""
        quote = self.engine.dialect.identifier_preparer.quote
        checks = self.engine.dialect.name != "sqlite"
        with self.engine.begin() as connection:
            if checks:
                connection.exec_driver_sql("SET foreign_key_checks = 0")
            for name in names:
                connection.exec_driver_sql(f"DELETE FROM {quote(name)}")
            if checks:
                connection.exec_driver_sql("SET foreign_key_checks = 1")


class Databases:
    def __init__(self, backend: Backend) -> None:
        self.keystone = Database(backend, "keystone")
        self.placement = Database(backend, "placement")
        self.api = Database(backend, "nova_api")
        # By number, from cell0.
        self.cells = [
            Database(backend, name) for name in backend.site.settings.cell_databases
        ]
