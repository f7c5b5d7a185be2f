"""Compares a database's schema with the ledger's table definitions."""

from alembic import autogenerate
from alembic.runtime import migration as alembic_migration

from placeable_plugin.ledger.db import schema, tables


def differences(engine):
    options = {
        "version_table": schema.VERSION_TABLE,
        "compare_type": True,
        "compare_server_default": True,
        "include_name": lambda name, kind, parents: (
            kind != "table" or name.startswith("placeable_")
        ),
    }
    with engine.connect() as connection:
        context = alembic_migration.MigrationContext.configure(connection, opts=options)
        return autogenerate.compare_metadata(context, tables.METADATA)
