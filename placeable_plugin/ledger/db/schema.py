"""The ledger's schema version, kept apart from Placement's."""

import sqlalchemy as sa
from alembic import command, config, script
from alembic.runtime import migration

VERSION_TABLE = "placeable_version"


def db_sync(engine: sa.Engine) -> None:
    with engine.begin() as connection:
        alembic = _config()
        alembic.attributes["connection"] = connection
        command.upgrade(alembic, "head")


def db_version(engine: sa.Engine) -> str | None:
    with engine.connect() as connection:
        return migration.MigrationContext.configure(
            connection, opts={"version_table": VERSION_TABLE}
        ).get_current_revision()


def is_behind(engine: sa.Engine) -> bool:
    """Whether ``db sync`` has work to do. A later release's schema is not behind."""
    revisions = script.ScriptDirectory.from_config(_config()).walk_revisions()
    _latest, *earlier = (revision.revision for revision in revisions)
    return db_version(engine) in (None, *earlier)


def _config() -> config.Config:
    alembic = config.Config()
    alembic.set_main_option("script_location", "placeable_plugin.ledger:migrations")
    return alembic
