"""Flavors as they are now, for the shapes that claims stored earlier."""

import dataclasses
from typing import Any

import sqlalchemy as sa

from placeable_plugin.core.model.shape import Shape
from placeable_plugin.nova_adapter import private

_flavors, _specs = private.flavors, private.extra_specs

_ALL = (
    sa.select(_flavors.c.flavorid, _flavors.c.name, _specs.c.key, _specs.c.value)
    .join_from(_flavors, _specs, _specs.c.flavor_id == _flavors.c.id, isouter=True)
    .order_by(_flavors.c.id, _specs.c.key)
)

#: How the extra specs begin that decide what a server takes, and not only where.
_SIZING = (
    "accel:",
    "group_policy",
    "hw:cpu_",
    "hw:emulator_",
    "hw:mem_",
    "hw:numa_",
    "hw:pci_numa_",
    "hw:pmem",
    "pci_passthrough:",
    "resources",
)


class Flavors:
    """Every flavor's extra specs, from one query."""

    def __init__(self, context: Any) -> None:
        with private.api_session(context) as session:
            rows = tuple(map(tuple, session.execute(_ALL)))
        #: Differs whenever some flavor does.
        self.stamp = hash(rows)
        self._by_id: dict[str | None, dict[str, str]] = {}
        self._by_name: dict[str, dict[str, str]] = {}
        for id_, name, key, value in rows:
            specs = self._by_name[name] = self._by_id.setdefault(id_, {})
            if key is not None:
                specs[key] = value

    def refreshed(self, shape: Shape) -> Shape:
        """The shape with the size that it was booked with, and today's constraints."""
        flavor = shape.flavor
        now = self._by_id.get(flavor.id, self._by_name.get(flavor.name))
        # A server that only moves or is unshelved keeps its own copy of its flavor.
        is_a_copy = shape.drains or (
            shape.for_server and "flavor" not in shape.declared
        )
        if now is None or is_a_copy:
            return shape
        specs = {k: v for k, v in flavor.extra_specs.items() if k.startswith(_SIZING)}
        specs |= {k: v for k, v in now.items() if not k.startswith(_SIZING)}
        return dataclasses.replace(
            shape, flavor=dataclasses.replace(flavor, extra_specs=specs)
        )
