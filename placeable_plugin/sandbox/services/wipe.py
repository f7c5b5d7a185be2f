"""Takes out of the databases all that was put in since the cloud started."""

from placeable_plugin.sandbox.services.tables import Database, Databases

VERSIONS = {"alembic_version", "placeable_version"}
CUSTOMISABLE = {"traits", "resource_classes"}


def wipe(databases: Databases) -> None:
    placement = databases.placement
    _empty_all_but(placement, {*CUSTOMISABLE, "consumer_types"})
    for table in map(placement.table, CUSTOMISABLE):
        placement.execute(table.delete().where(table.c.name.startswith("CUSTOM_")))
    _empty_all_but(databases.api, {"cell_mappings"})
    for cell in databases.cells:
        _empty_all_but(cell, {"services"})
        services = cell.table("services")
        cell.execute(services.delete().where(services.c.binary == "nova-compute"))
    databases.keystone.empty(["limit", "registered_limit"])


def _empty_all_but(database: Database, kept: set[str]) -> None:
    names = set(database.table_names()) - kept - VERSIONS
    # Upkeep may be running, and it too locks providers first.
    database.empty(sorted(names, key=lambda name: name != "resource_providers"))
