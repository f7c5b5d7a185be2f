"""Copies rows out of and into the tables of migration 0001, in any dialect."""

import json

import sqlalchemy as sa
from alembic import command, config

PREFIX = "placeable_"
TABLES = ("claims", "holds", "amounts", "handovers", "events", "locks", "suspensions")
_JSON = {"shapes", "matches", "granted", "limits", "details"}
_BYTES = {"project_id", "user_id", "name", "drain_host"}


def dump(engine):
    """Each table's rows, as values that JSON can hold."""
    with engine.connect() as connection:
        return {
            table: [
                {column: _plain(column, value) for column, value in row.items()}
                for row in connection.execute(
                    sa.text(f"SELECT * FROM {PREFIX}{table} ORDER BY 1, 2")
                ).mappings()
            ]
            for table in TABLES
        }


def restore(engine, tables):
    """Replace the ledger, of whatever version, with these rows at version 0001."""
    present = sa.MetaData()
    present.reflect(engine, only=lambda name, _: name.startswith(PREFIX))
    present.drop_all(engine, [t for n, t in present.tables.items() if PREFIX in n])
    alembic = config.Config()
    alembic.set_main_option("script_location", "placeable_plugin.ledger:migrations")
    with engine.begin() as connection:
        alembic.attributes["connection"] = connection
        command.upgrade(alembic, "0001")
        for name, rows in tables.items():
            table = sa.table(PREFIX + name, *map(sa.column, rows[0]))
            connection.execute(
                table.insert(),
                [{c: _stored(c, value) for c, value in row.items()} for row in rows],
            )


def _plain(column, value):
    if value is not None and column in _JSON:
        return json.loads(value)
    return value.decode() if isinstance(value, bytes) else value


def _stored(column, value):
    if value is not None and column in _JSON:
        return json.dumps(value)
    return value.encode() if value is not None and column in _BYTES else value
