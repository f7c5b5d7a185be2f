"""Add cancelled attempts, leases, overages, fault counts and the order of events.

MariaDB commits each statement, so every step can be run again after an interruption.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002"
down_revision = "0001"

TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
EVENTS = "placeable_events"


def _bytes(length: int) -> Any:
    return sa.VARBINARY(length).with_variant(sa.BLOB(), "sqlite")


def _create(name: str, key: str, /, **columns: Any) -> None:
    op.create_table(
        f"placeable_{name}",
        *(
            sa.Column(column, type_, nullable=False, primary_key=column == key)
            for column, type_ in columns.items()
        ),
        mysql_engine="InnoDB",
        if_not_exists=True,
    )


def _add(table: str, column: sa.Column[Any]) -> None:
    present = {one["name"] for one in sa.inspect(op.get_bind()).get_columns(table)}
    if column.name not in present:
        op.add_column(table, column)


def upgrade() -> None:
    _create("cancellations", "attempt", attempt=sa.String(36), deadline=TIME)
    _create("overages", "project_id", project_id=_bytes(255), since=TIME)
    _create("faults", "part", part=sa.String(32), total=sa.BigInteger)
    leases = {"name": sa.String(32), "holder": _bytes(1020), "until": TIME}
    _create("leases", "name", **leases)
    _add("placeable_claims", sa.Column("quota_settings", sa.String(64)))
    _add(EVENTS, sa.Column("batch", sa.BigInteger))

    present = {one["name"] for one in sa.inspect(op.get_bind()).get_indexes(EVENTS)}
    for name, columns in {
        f"{EVENTS}_batch_idx": ["batch", "id"],
        f"{EVENTS}_project_batch_idx": ["project_id", "batch", "id"],
    }.items():
        if name not in present:
            op.create_index(name, EVENTS, columns)
    if f"{EVENTS}_project_idx" in present:
        op.drop_index(f"{EVENTS}_project_idx", EVENTS)
