"""Dry runs and claims from openstacksdk: ``Capacity(openstack.connect())``."""

from openstack.connection import Connection

from placeable_plugin.client.capacity import Capacity
from placeable_plugin.client.exceptions import (
    CapabilityMissing,
    CapacityError,
    InternalError,
    InvalidOption,
    InvalidShape,
    Refused,
)
from placeable_plugin.client.resources import Claim, DryRun, Event, Hold
from placeable_plugin.client.shapes import Shape

__all__ = [
    "CapabilityMissing",
    "Capacity",
    "CapacityError",
    "Claim",
    "DryRun",
    "Event",
    "Hold",
    "InternalError",
    "InvalidOption",
    "InvalidShape",
    "Refused",
    "Shape",
    "register",
]


def register(connection: Connection) -> None:
    """Add ``connection.capacity``. Name this as a cloud's ``vendor_hook``.

    ``add_service`` does not serve: it expects a catalog entry of its own, and these
    routes are under the compute endpoint.
    """
    vars(connection)["capacity"] = Capacity(connection)
