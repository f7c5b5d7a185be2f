"""Turns shapes as a tenant writes them into shapes that can be placed."""

import dataclasses
import functools
from typing import Any

import msgspec

from placeable_plugin.api import validation
from placeable_plugin.conf import CONF
from placeable_plugin.core.model.affinity import Affinity
from placeable_plugin.core.model.networks import Networks
from placeable_plugin.core.model.resources import ORDINARY
from placeable_plugin.core.model.shape import Flavor, Shape
from placeable_plugin.nova_adapter.api import creates, servers
from placeable_plugin.nova_adapter.api.catalogue import Catalogue, Unusable
from placeable_plugin.nova_adapter.api.networks import NetworkLookup
from placeable_plugin.nova_adapter.context import Context

_SPECIAL_SPECS = ("resources", "pci_passthrough:", "accel:")


class Resolver:
    def __init__(self, context: Context, project_id: str) -> None:
        self._context = context
        self.catalogue = Catalogue(context, project_id)
        self._networks = NetworkLookup(context)
        self._lenders = functools.cache(self._ordinary_flavors)

    def resolve(
        self, declared: dict[str, Any], field: str, networks: Networks | None = None
    ) -> Shape:
        """
        :param field: how errors name the shape
        :param networks: as they were booked before. The ports may be gone by now.
        """
        with creates.refusals(field):
            if "for_server" in declared:
                return self._step(declared)
            return self._resolve(declared, networks)

    def is_usable(self, shape: Shape) -> bool:
        """Whether any flavor of the project could take a hold of this shape."""
        memory, cpus, disk = shape.bulk
        return shape.flavor.id is not None or any(
            flavor.memory <= memory
            and flavor.cpus <= cpus
            and _disk(flavor, shape.boot_from_volume) <= disk
            for flavor in self.catalogue.flavors()
        )

    def _step(self, declared: dict[str, Any]) -> Shape:
        catalogue = self.catalogue
        flavor = catalogue.flavor(declared["flavor"]) if "flavor" in declared else None
        shape = servers.of_step(
            self._context,
            catalogue.project_id,
            declared["for_server"],
            flavor,
            self._networks,
        )
        return dataclasses.replace(shape, declared=declared)

    def _resolve(self, declared: dict[str, Any], networks: Networks | None) -> Shape:
        catalogue = self.catalogue
        zone = declared.get("availability_zone", CONF.default_schedule_zone)
        if zone and zone not in catalogue.zones():
            raise Unusable(f"availability_zone {zone!r} is not available")
        image = catalogue.image(declared["image"]) if "image" in declared else None
        group = (
            catalogue.group(declared["server_group"])
            if "server_group" in declared
            else None
        )
        if "flavor" in declared:
            flavor = catalogue.flavor(declared["flavor"])
        else:
            flavor = Flavor(
                None,
                "",
                declared["cpus"],
                declared["memory"],
                validation.disk_of(declared),
            )
        if "accel:device_profile" in flavor.extra_specs:
            raise Unusable("flavors with a Cyborg device profile are not supported")

        shape = Shape(
            flavor,
            {},
            catalogue.project_id,
            self._context.user_id,
            count=declared.get("count", 1),
            zone=zone,
            image=image,
            group=group,
            boot_from_volume=declared.get("boot_from_volume", False),
            tags=frozenset(declared.get("tags", ())),
            affinity=msgspec.convert(declared.get("affinity", {}), Affinity),
            spread=declared.get("spread", False),
            declared=declared,
        )
        if image:
            catalogue.check_image(shape, declared["image"])
        if asked := declared.get("networks"):
            networks = networks or self._networks.of_shape(shape, asked)
            shape = dataclasses.replace(shape, networks=networks)
        return creates.sized(self._context, shape) if flavor.id else self._fenced(shape)

    def _fenced(self, raw: Shape) -> Shape:
        """Give a raw shape the extra specs of the smallest flavor that covers it.

        Operators fence hosts by extra specs, and a hold must not be booked where the
        project could never create.
        """
        own = raw.flavor
        for lender in self._lenders():
            volume = raw.boot_from_volume
            if (
                lender.cpus < own.cpus
                or lender.memory < own.memory
                or _disk(lender, volume) < _disk(own, volume)
            ):
                continue
            flavor = dataclasses.replace(
                own, name=lender.name, extra_specs=lender.extra_specs
            )
            # Some extra specs, such as a NUMA layout, suit only one size.
            with creates.unless_refused():
                fenced = creates.sized(
                    self._context, dataclasses.replace(raw, flavor=flavor)
                )
                if fenced.size.keys() <= ORDINARY:
                    return fenced
        return creates.sized(self._context, raw)

    def _ordinary_flavors(self) -> list[Flavor]:
        flavors = [
            flavor
            for flavor in self.catalogue.flavors()
            if not any(key.startswith(_SPECIAL_SPECS) for key in flavor.extra_specs)
        ]
        return sorted(flavors, key=lambda f: (f.memory, f.cpus, _disk(f, False)))


def _disk(flavor: Flavor, boot_from_volume: bool) -> int:
    """The local disk that it asks for, as ``ResourceRequest`` adds it up."""
    return (
        (0 if boot_from_volume else flavor.root)
        + flavor.ephemeral
        - (-flavor.swap // 1024)
    )
