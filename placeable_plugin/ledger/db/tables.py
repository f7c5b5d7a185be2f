"""The ledger's tables.

None has a foreign key into Placement's, whose deletes and migrations must not
notice them.
"""

import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.ext import compiler

METADATA = sa.MetaData()


class Now(sa.sql.expression.FunctionElement[datetime.datetime]):
    """The database's clock, so that workers whose clocks differ agree on expiry."""

    type = sa.DateTime()
    inherit_cache = True


@compiler.compiles(Now)
def _mysql_now(*args: Any, **kwargs: Any) -> str:
    return "UTC_TIMESTAMP(6)"


@compiler.compiles(Now, "sqlite")
def _sqlite_now(*args: Any, **kwargs: Any) -> str:
    return "strftime('%Y-%m-%d %H:%M:%f000', 'now')"


class Least(sa.sql.expression.FunctionElement[int]):
    type = sa.Integer()
    inherit_cache = True


@compiler.compiles(Least)
def _least(element: Least, sql: Any, **kwargs: Any) -> str:
    name = "min" if sql.dialect.name == "sqlite" else "LEAST"
    return f"{name}({sql.process(element.clauses, **kwargs)})"


class Exact(sa.TypeDecorator[str]):
    """Text kept as UTF-8 bytes, so that no collation or connection charset bends it."""

    impl = sa.VARBINARY
    cache_ok = True

    def load_dialect_impl(self, dialect: Any) -> Any:
        return sa.BLOB() if dialect.name == "sqlite" else self.impl_instance

    def process_bind_param(self, value: str | None, dialect: Any) -> bytes | None:
        return None if value is None else value.encode()

    def process_result_value(self, value: Any, dialect: Any) -> str | None:
        return None if value is None else value.decode()


TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
UUID = sa.String(36)


def _table(name: str, *items: Any) -> sa.Table:
    return sa.Table(f"placeable_{name}", METADATA, *items)


claims = _table(
    "claims",
    sa.Column("id", SERIAL, primary_key=True),
    sa.Column("uuid", UUID, nullable=False),
    sa.Column("project_id", Exact(255), nullable=False),
    sa.Column("user_id", Exact(255)),
    sa.Column("name", Exact(1020), nullable=False),
    sa.Column("fingerprint", sa.String(64), nullable=False),
    sa.Column("shapes", sa.JSON, nullable=False),
    sa.Column("matches", sa.JSON, nullable=False),
    # What an admin set, and the same raised to cover the claim's shapes.
    sa.Column("granted", sa.JSON(none_as_null=True)),
    sa.Column("limits", sa.JSON(none_as_null=True)),
    # Lets every allocation write learn from an index that there are no floors.
    sa.Column("limited", sa.Boolean, nullable=False),
    sa.Column("drain_host", Exact(1020)),
    sa.Column("expires_at", TIME, nullable=False),
    sa.Column("expiry_noted", sa.Boolean, nullable=False),
    sa.Column("created_at", TIME, nullable=False),
    sa.Column("updated_at", TIME, nullable=False),
    sa.Column("ended_at", TIME),
    sa.Column("deleted", sa.Boolean, nullable=False),
    sa.Column("quota_settings", sa.String(64)),
    # True once its shapes and holds all record their hardware.
    sa.Column("has_needs", sa.Boolean),
    sa.UniqueConstraint("uuid", name="uniq_placeable_claims0uuid"),
    sa.Index("placeable_claims_project_idx", "project_id", "ended_at"),
    sa.Index("placeable_claims_ended_idx", "ended_at", "expires_at"),
    sa.Index("placeable_claims_limited_idx", "limited", "ended_at"),
)

holds = _table(
    "holds",
    sa.Column("id", SERIAL, primary_key=True),
    sa.Column("uuid", UUID, nullable=False),
    sa.Column("claim_id", SERIAL, nullable=False),
    sa.Column("entry", sa.Integer, nullable=False),
    sa.Column("node", UUID, nullable=False),
    # The last server bound, or a migration that has kept the hold for itself. It
    # counts only while it has an allocation here.
    sa.Column("server_id", UUID),
    sa.Column("drains", UUID),
    sa.Column("overbooked", sa.Boolean, nullable=False),
    sa.Column("displaced_reason", sa.String(64)),
    sa.Column("displaced_at", TIME),
    # Null for a hold that needs no hardware.
    sa.Column("needs", sa.JSON(none_as_null=True)),
    # Its node's, once a hold with needs was put there.
    sa.Column("generation", sa.BigInteger),
    sa.Column("for_server", UUID),
    sa.Column("ineligible_at", TIME),
    sa.UniqueConstraint("uuid", name="uniq_placeable_holds0uuid"),
    sa.UniqueConstraint("server_id", name="uniq_placeable_holds0server_id"),
    sa.Index("placeable_holds_claim_idx", "claim_id"),
    sa.Index("placeable_holds_node_idx", "node"),
    sa.Index("placeable_holds_drains_idx", "drains"),
    sa.Index("placeable_holds_overbooked_idx", "overbooked"),
    sa.Index("placeable_holds_for_server_idx", "for_server"),
)

amounts = _table(
    "amounts",
    sa.Column("hold_id", SERIAL, primary_key=True, autoincrement=False),
    sa.Column("provider", UUID, primary_key=True),
    sa.Column("resource_class", sa.String(255), primary_key=True),
    sa.Column("claim_id", SERIAL, nullable=False),
    sa.Column("amount", sa.Integer, nullable=False),
    sa.Index(
        "placeable_amounts_provider_idx",
        "provider",
        "resource_class",
        "claim_id",
        "amount",
    ),
)

#: A server has passed its allocation to a migration, which so shares its hold.
handovers = _table(
    "handovers",
    sa.Column("id", SERIAL, primary_key=True),
    sa.Column("migration_id", UUID, nullable=False),
    sa.Column("server_id", UUID, nullable=False),
    # True once the server has taken another hold, which the migration does not share.
    sa.Column("apart", sa.Boolean),
    sa.UniqueConstraint("migration_id", name="uniq_placeable_handovers0migration_id"),
    sa.Index("placeable_handovers_server_idx", "server_id"),
)

#: What a server asked of a node's hardware. It counts while it has an allocation there.
arrivals = _table(
    "arrivals",
    sa.Column("node", UUID, primary_key=True),
    sa.Column("server_id", UUID, primary_key=True),
    sa.Column("needs", sa.JSON, nullable=False),
    sa.Column("amounts", sa.JSON, nullable=False),
    # The node's after the write or, if it is of its hold's own shape, that hold's.
    sa.Column("generation", sa.BigInteger, nullable=False),
    # The server's hardware hold, if that may follow it to this node.
    sa.Column("brings", UUID),
)

events = _table(
    "events",
    sa.Column("id", SERIAL, primary_key=True),
    sa.Column("uuid", UUID, nullable=False),
    sa.Column("at", TIME, nullable=False),
    sa.Column("type", sa.String(32), nullable=False),
    sa.Column("project_id", Exact(255), nullable=False),
    sa.Column("claim_id", UUID),
    sa.Column("hold_id", UUID),
    sa.Column("server_id", UUID),
    sa.Column("details", sa.JSON, nullable=False),
    # When a scheduler may next try to send it. Null once one has.
    sa.Column("notify_at", TIME),
    # Its place in lists, before its id. It is given after the event is committed.
    sa.Column("batch", sa.BigInteger),
    sa.UniqueConstraint("uuid", name="uniq_placeable_events0uuid"),
    sa.Index("placeable_events_batch_idx", "batch", "id"),
    sa.Index("placeable_events_project_batch_idx", "project_id", "batch", "id"),
    sa.Index("placeable_events_claim_idx", "claim_id"),
    sa.Index("placeable_events_server_idx", "server_id"),
    sa.Index("placeable_events_at_idx", "at"),
    sa.Index("placeable_events_notify_idx", "notify_at"),
)

#: The locks of the whole cloud and of the order of events. The others are named by
#: project id.
CLOUD, EVENT_ORDER = "", ":events"
locks = _table(
    "locks",
    sa.Column("name", Exact(300), primary_key=True),
    sa.Column("turn", sa.BigInteger, nullable=False),
)

suspensions = _table(
    "suspensions",
    sa.Column("id", SERIAL, primary_key=True),
    sa.Column("rule", sa.String(16), nullable=False),
    sa.Column("until", TIME, nullable=False),
)

#: Attempts that must not be written. A row matters only until its deadline.
cancellations = _table(
    "cancellations",
    sa.Column("attempt", UUID, primary_key=True),
    sa.Column("deadline", TIME, nullable=False),
)

leases = _table(
    "leases",
    sa.Column("name", sa.String(32), primary_key=True),
    sa.Column("holder", Exact(1020), nullable=False),
    sa.Column("until", TIME, nullable=False),
)

#: Projects whose available holds are over their quota.
overages = _table(
    "overages",
    sa.Column("project_id", Exact(255), primary_key=True),
    sa.Column("since", TIME, nullable=False),
)

faults = _table(
    "faults",
    sa.Column("part", sa.String(32), primary_key=True),
    sa.Column("total", sa.BigInteger, nullable=False),
)

#: Expiry is checked on every use, so it takes effect without a timer.
ACTIVE = sa.and_(claims.c.ended_at.is_(None), claims.c.expires_at > Now())
