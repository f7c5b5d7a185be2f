"""Create the ledger."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0001"
down_revision = None

TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
UUID = sa.String(36)


def _bytes(length: int) -> Any:
    return sa.VARBINARY(length).with_variant(sa.BLOB(), "sqlite")


def _like(table: str, column: str, length: int) -> sa.String:
    """A string that joins to one of Placement's by index.

    That takes the same collation, and clouds differ in which they have.
    """
    bind = op.get_bind()
    if bind.dialect.name == "sqlite":
        return sa.String(length)
    collation = bind.scalar(
        sa.text(
            "SELECT collation_name FROM information_schema.columns WHERE "
            "table_schema = DATABASE() AND table_name = :t AND column_name = :c"
        ),
        {"t": table, "c": column},
    )
    return sa.String(length, collation=collation)


def _create(name: str, *items: Any, unique: str = "", **indexes: str) -> None:
    table = f"placeable_{name}"
    # MariaDB commits each statement, so an interrupted run must be able to resume.
    op.create_table(
        table,
        *items,
        *(sa.UniqueConstraint(c, name=f"uniq_{table}0{c}") for c in unique.split()),
        mysql_engine="InnoDB",
        if_not_exists=True,
    )
    present = {index["name"] for index in sa.inspect(op.get_bind()).get_indexes(table)}
    for index, columns in indexes.items():
        if f"{table}_{index}_idx" not in present:
            op.create_index(f"{table}_{index}_idx", table, columns.split())


def _required(name: str, type_: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False)


def upgrade() -> None:
    provider = _like("resource_providers", "uuid", 36)
    consumer = _like("allocations", "consumer_id", 36)
    resource_class = _like("resource_classes", "name", 255)

    def serial() -> sa.Column[Any]:
        return sa.Column("id", SERIAL, primary_key=True)

    _create(
        "claims",
        serial(),
        _required("uuid", UUID),
        _required("project_id", _bytes(255)),
        sa.Column("user_id", _bytes(255)),
        _required("name", _bytes(1020)),
        _required("fingerprint", sa.String(64)),
        _required("shapes", sa.JSON),
        _required("matches", sa.JSON),
        sa.Column("granted", sa.JSON),
        sa.Column("limits", sa.JSON),
        _required("limited", sa.Boolean),
        sa.Column("drain_host", _bytes(1020)),
        _required("expires_at", TIME),
        _required("expiry_noted", sa.Boolean),
        _required("created_at", TIME),
        _required("updated_at", TIME),
        sa.Column("ended_at", TIME),
        _required("deleted", sa.Boolean),
        unique="uuid",
        project="project_id ended_at",
        ended="ended_at expires_at",
        limited="limited ended_at",
    )
    _create(
        "holds",
        serial(),
        _required("uuid", UUID),
        _required("claim_id", SERIAL),
        _required("entry", sa.Integer),
        _required("node", provider),
        sa.Column("server_id", consumer),
        sa.Column("drains", consumer),
        _required("overbooked", sa.Boolean),
        sa.Column("displaced_reason", sa.String(64)),
        sa.Column("displaced_at", TIME),
        unique="uuid server_id",
        claim="claim_id",
        node="node",
        drains="drains",
        overbooked="overbooked",
    )
    _create(
        "amounts",
        sa.Column("hold_id", SERIAL, primary_key=True, autoincrement=False),
        sa.Column("provider", provider, primary_key=True),
        sa.Column("resource_class", resource_class, primary_key=True),
        _required("claim_id", SERIAL),
        _required("amount", sa.Integer),
        provider="provider resource_class claim_id amount",
    )
    _create(
        "handovers",
        serial(),
        _required("migration_id", consumer),
        _required("server_id", consumer),
        unique="migration_id",
        server="server_id",
    )
    _create(
        "events",
        serial(),
        _required("uuid", UUID),
        _required("at", TIME),
        _required("type", sa.String(32)),
        _required("project_id", _bytes(255)),
        sa.Column("claim_id", UUID),
        sa.Column("hold_id", UUID),
        sa.Column("server_id", UUID),
        _required("details", sa.JSON),
        sa.Column("notify_at", TIME),
        unique="uuid",
        project="project_id id",
        claim="claim_id",
        server="server_id",
        at="at",
        notify="notify_at",
    )
    _create(
        "locks",
        sa.Column("name", _bytes(300), primary_key=True),
        _required("turn", sa.BigInteger),
    )
    _create(
        "suspensions",
        serial(),
        _required("rule", sa.String(16)),
        _required("until", TIME),
    )
