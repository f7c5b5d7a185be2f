"""Alembic's entry point. The caller supplies the connection."""

from alembic import context

from placeable_plugin.ledger import migration, tables

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=tables.METADATA,
    version_table=migration.VERSION_TABLE,
)
with context.begin_transaction():
    context.run_migrations()
