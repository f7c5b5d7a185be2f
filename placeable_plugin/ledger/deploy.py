"""Adds the guard and the ledger's routes to Placement."""

import functools
from typing import Any

from placeable_plugin.ledger import guard, migration, policy, private, routes


class SchemaBehind(Exception):
    pass


@functools.cache
def install() -> None:
    """Call before Placement builds its application, so that all run behind its auth."""
    for path, method, rule in private.ALLOCATION_WRITES:
        private.routes[path][method] = guard.wrap(private.routes[path][method], rule)
    private.routes.update(routes.declarations())
    private.leave_retries_to(guard.is_guarded)


def init_application() -> Any:
    install()
    application = private.init_application()
    private.register_rules(policy.list_rules())
    if migration.is_behind(private.database.writer.get_engine()):
        raise SchemaBehind(
            "Placeable's tables are missing or out of date. "
            "Run 'placeable-manage db sync', then start Placement again."
        )
    return application
