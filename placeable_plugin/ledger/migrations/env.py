"""Alembic's entry point. The caller supplies the connection."""

from alembic import context

from placeable_plugin.ledger.db import schema, tables

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=tables.METADATA,
    version_table=schema.VERSION_TABLE,
)
with context.begin_transaction():
    context.run_migrations()
