"""Add the hardware of holds and servers, holds for one server, and resizes into holds.

Every new column may be null, since workers of the last release still write rows.
MariaDB commits each statement, so every step can be run again after an interruption.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0003"
down_revision = "0002"

TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
HOLDS, ARRIVALS = "placeable_holds", "placeable_arrivals"


def upgrade() -> None:
    def columns(table: str) -> dict[str, sa.types.TypeEngine[object]]:
        found = sa.inspect(op.get_bind()).get_columns(table)
        return {column["name"]: column["type"] for column in found}

    for table, name, type_ in (
        (HOLDS, "needs", sa.JSON()),
        (HOLDS, "generation", sa.BigInteger()),
        (HOLDS, "for_server", sa.String(36)),
        (HOLDS, "ineligible_at", TIME),
        ("placeable_claims", "has_needs", sa.Boolean()),
        ("placeable_handovers", "apart", sa.Boolean()),
    ):
        if name not in columns(table):
            op.add_column(table, sa.Column(name, type_))

    # These types have the collations that join to Placement's columns by index.
    like = columns(HOLDS)
    op.create_table(
        ARRIVALS,
        sa.Column("node", like["node"], primary_key=True),
        sa.Column("server_id", like["server_id"], primary_key=True),
        sa.Column("needs", sa.JSON, nullable=False),
        sa.Column("amounts", sa.JSON, nullable=False),
        sa.Column("generation", sa.BigInteger, nullable=False),
        sa.Column("brings", like["uuid"]),
        mysql_engine="InnoDB",
        if_not_exists=True,
    )

    index = f"{HOLDS}_for_server_idx"
    present = {one["name"] for one in sa.inspect(op.get_bind()).get_indexes(HOLDS)}
    if index not in present:
        op.create_index(index, HOLDS, ["for_server"])
