"""Turns shapes as a tenant writes them into shapes that can be placed."""

import contextlib
import dataclasses
import functools
from typing import Any

import msgspec
from nova import exception, objects
from nova.api.openstack.compute import servers
from nova.virt import hardware

from placeable_plugin.api import validation
from placeable_plugin.nova_adapter.api.catalogue import Catalogue, Unusable
from placeable_plugin.nova_adapter import private, specs
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.model.affinity import Affinity
from placeable_plugin.core.model.resources import ORDINARY
from placeable_plugin.core.model.shape import Flavor, Shape

_SPECIAL_SPECS = ("resources", "pci_passthrough:", "accel:")
#: What a create answers 400 to, whatever the exception's own code.
_INVALID = (exception.Invalid, *servers.INVALID_FLAVOR_IMAGE_EXCEPTIONS)
#: The most vCPUs of a raw shape for which Nova may be asked to lay out NUMA cells.
_MOST_LAID_OUT = 256


class Resolver:
    def __init__(self, context: Any, project_id: str) -> None:
        self._context = context
        self.catalogue = Catalogue(context, project_id)
        self._lenders = functools.cache(self._ordinary_flavors)

    def resolve(self, declared: dict[str, Any], field: str) -> Shape:
        """:param field: how errors name the shape"""
        try:
            return self._resolve(declared)
        except Unusable as exc:
            raise errors.invalid(f"Invalid {field}: {exc}.") from exc
        except _INVALID as exc:
            raise errors.invalid(f"Invalid {field}: {exc.format_message()}") from exc
        except exception.Forbidden as exc:
            message = f"Invalid {field}: {exc.format_message()}"
            raise errors.Error(403, "forbidden", message) from exc
        except exception.NovaException as exc:
            if exc.code not in (400, 404, 409):
                raise
            raise errors.invalid(f"Invalid {field}: {exc.format_message()}") from exc

    def is_usable(self, shape: Shape) -> bool:
        """Whether any flavor of the project could take a hold of this shape."""
        memory, cpus, disk = shape.bulk
        return shape.flavor.id is not None or any(
            flavor.memory_mb <= memory
            and flavor.vcpus <= cpus
            and _disk(specs.flavor_of(flavor), shape.boot_from_volume) <= disk
            for flavor in self.catalogue.flavors()
        )

    def _resolve(self, declared: dict[str, Any]) -> Shape:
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
            flavor = specs.flavor_of(catalogue.flavor(declared["flavor"]))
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
            image=specs.image_of(objects.ImageMeta.from_dict(image)) if image else None,
            group=group.uuid if group else None,
            boot_from_volume=declared.get("boot_from_volume", False),
            tags=frozenset(declared.get("tags", ())),
            affinity=msgspec.convert(declared.get("affinity", {}), Affinity),
            spread=declared.get("spread", False),
            declared=declared,
        )
        if image:
            self._check_image(shape, image)
        return self._sized(shape) if flavor.id else self._fenced(shape)

    def _check_image(self, shape: Shape, image: dict[str, Any]) -> None:
        if not shape.flavor.id and shape.flavor.cpus > _MOST_LAID_OUT:
            # Nova would make a set of every vCPU. Only an admin sizes a flavor, so it
            # has no bound of its own.
            fewer = dataclasses.replace(shape.flavor, cpus=_MOST_LAID_OUT)
            meta = objects.ImageMeta.from_dict(image)
            if hardware.numa_get_constraints(specs.nova_flavor(fewer), meta):
                raise Unusable(
                    f"cpus may be at most {_MOST_LAID_OUT} with an image that pins "
                    "CPUs or asks for NUMA cells; name a flavor instead"
                )
        # A raw shape with no disk says nothing of where its root will be.
        no_root = shape.boot_from_volume or not (shape.flavor.id or shape.flavor.root)
        volume = objects.BlockDeviceMapping(destination_type="volume", volume_size=None)
        private.validate_flavor_image(
            self._context,
            image,
            specs.nova_flavor(shape.flavor),
            volume if no_root else None,
        )

    def _sized(self, shape: Shape) -> Shape:
        shape = specs.with_devices(shape)
        return dataclasses.replace(
            shape, size=specs.size_of(specs.build(self._context, shape))
        )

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
            with contextlib.suppress(*_INVALID, exception.Forbidden):
                fenced = self._sized(dataclasses.replace(raw, flavor=flavor))
                if fenced.size.keys() <= ORDINARY:
                    return fenced
        return self._sized(raw)

    def _ordinary_flavors(self) -> list[Flavor]:
        flavors = [
            specs.flavor_of(flavor)
            for flavor in self.catalogue.flavors()
            if not any(key.startswith(_SPECIAL_SPECS) for key in flavor.extra_specs)
        ]
        return sorted(flavors, key=lambda f: (f.memory, f.cpus, _disk(f, False)))


def _disk(flavor: Flavor, boot_from_volume: bool) -> int:
    return (
        (0 if boot_from_volume else flavor.root)
        + flavor.ephemeral
        - (-flavor.swap // 1024)
    )
