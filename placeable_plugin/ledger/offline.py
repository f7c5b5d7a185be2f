"""Reaches the ledger from a command, by way of Placement's configuration."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from oslo_config import cfg

from placeable_plugin.ledger import private


def connect(config: cfg.ConfigOpts, argv: Sequence[str] | None, **kwargs: Any) -> Any:
    """Parse the command line and placement.conf, and return a database context."""
    private.register_options(config)
    config(argv, project="placement", **kwargs)
    private.connect(config)
    return private.offline_context()


def engine() -> sa.Engine:
    return private.database.writer.get_engine()
