"""Adds the guard and the ledger's routes to Placement."""

import functools
from typing import Any

from placeable_plugin.ledger import policy, private
from placeable_plugin.ledger.db import connections, schema
from placeable_plugin.ledger.guard import allocations, other_writes
from placeable_plugin.ledger.handlers import routes


class SchemaBehind(Exception):
    pass


@functools.cache
def install() -> None:
    """Call before Placement builds its application, so that all run behind its auth."""
    for path, method, rule in private.ALLOCATION_WRITES:
        private.routes[path][method] = allocations.wrap(
            private.routes[path][method], rule
        )
    for path, method in (private.ALLOCATION_DELETE, *private.PROVIDER_WRITES):
        private.routes[path][method] = other_writes.wrap(
            private.routes[path][method],
            atomic=(path, method) == private.ALLOCATION_DELETE,
        )
    private.routes.update(routes.declarations())
    private.leave_retries_to(allocations.is_guarded)


def init_application() -> Any:
    install()
    application = private.init_application()
    private.register_rules(policy.list_rules())
    engine = private.database.writer.get_engine()
    connections.configure(engine)
    if schema.is_behind(engine):
        raise SchemaBehind(
            "Placeable's tables are missing or out of date. "
            "Run 'placeable-manage db sync', then start Placement again."
        )
    return application
