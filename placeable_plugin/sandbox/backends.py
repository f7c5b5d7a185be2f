"""The backends, by name."""

from placeable_plugin.sandbox.backend import Backend
from placeable_plugin.sandbox.deployed.backend import Deployed
from placeable_plugin.sandbox.embedded import Embedded
from placeable_plugin.sandbox.galera import Galera
from placeable_plugin.sandbox.servers import Servers

BACKENDS: dict[str, type[Backend]] = {
    "embedded": Embedded,
    "servers": Servers,
    "galera": Galera,
    "deployed": Deployed,
}
