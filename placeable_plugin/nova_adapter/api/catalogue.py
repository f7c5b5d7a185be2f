"""The flavors, images, zones and server groups that a project may use."""

import contextlib
import copy
import dataclasses
import functools
from typing import Any

from glanceclient import exc as glance_exc
from keystoneauth1 import exceptions as auth_exc
from nova import exception, objects
from nova.image import glance
from nova.virt import hardware

from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.model.shape import Flavor, Image, Shape
from placeable_plugin.core.uuids import is_uuid
from placeable_plugin.nova_adapter import cells, private, specs

#: The most vCPUs of a raw shape for which Nova may be asked to lay out NUMA cells.
_MOST_LAID_OUT = 256


class Unusable(Exception):
    """A create would refuse this too. The text completes "Invalid shapes[0]: "."""


class Catalogue:
    """Looks each thing up once for a request."""

    def __init__(self, context: Any, project_id: str) -> None:
        self.context = context
        self.project_id = project_id
        self._as_project = copy.copy(context)
        self._as_project.project_id, self._as_project.is_admin = project_id, False
        # An admin's own creates may use any flavor or group.
        self._as_creator = (
            context if project_id == context.project_id else self._as_project
        )
        self.flavor = functools.cache(self._flavor)
        self.flavors = functools.cache(self._flavors)
        self._image = functools.cache(self._find_image)
        self.group = functools.cache(self._group)
        self.zones = functools.cache(self._zones)

    def _flavor(self, name: str) -> Flavor:
        finders = objects.Flavor.get_by_flavor_id, objects.Flavor.get_by_name
        for find in finders if _storable(name) else ():
            with contextlib.suppress(exception.FlavorNotFound):
                if not (found := find(self._as_creator, name)).disabled:
                    return specs.flavor_of(found)
        raise Unusable(f"flavor {name!r} could not be found")

    def _flavors(self) -> list[Flavor]:
        return _flavors_of(self._as_project)

    def image(self, name: str) -> Image:
        return specs.image_of(objects.ImageMeta.from_dict(self._image(name)))

    def check_image(self, shape: Shape, name: str) -> None:
        """Raise what Nova would for a create of this shape from this image."""
        image = self._image(name)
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
            self.context,
            image,
            specs.nova_flavor(shape.flavor),
            volume if no_root else None,
        )

    def _find_image(self, name: str) -> dict[str, Any]:
        api = glance.API()
        try:
            if is_uuid(name):
                found = [api.get(self.context, name, show_deleted=False)]
            elif _storable(name):
                # Without an operator, Glance takes what precedes a colon for one.
                found = api.get_all(self.context, filters={"name": f"eq:{name}"})
            else:
                found = []
            if self._as_creator is not self.context:
                found = [image for image in found if self._may_boot(image["id"])]
        except (
            exception.ImageNotFound,
            exception.ImageNotAuthorized,
            exception.Invalid,
        ):
            found = []
        except (
            exception.GlanceConnectionFailed,
            auth_exc.ConnectionError,
            auth_exc.DiscoveryFailure,
            auth_exc.HttpServerError,
            glance_exc.HTTPException,
        ) as exc:
            raise errors.unavailable("The image service") from exc
        image = _only(found, "image", name)
        if image["status"] != "active":
            raise Unusable(f"image {name!r} is not active")
        return image

    def _may_boot(self, image_id: str) -> bool:
        """Whether the project sees an image that was found with an admin's token."""
        call = functools.partial(glance.GlanceClientWrapper().call, self.context, 2)
        image = call("get", args=[image_id])
        if image["visibility"] in ("public", "community"):
            return True
        allowed = [image["owner"]]
        if image["visibility"] == "shared":
            members = call("list", controller="image_members", args=[image_id])
            allowed += [member["member_id"] for member in members]
        return self.project_id in allowed

    def _group(self, name: str) -> str:
        """The id of a server group."""
        return str(self._find_group(name).uuid)

    def _find_group(self, name: str) -> Any:
        if not is_uuid(name):
            groups = objects.InstanceGroupList.get_by_project_id(
                self._as_project, self.project_id
            )
            return _only(
                [group for group in groups if group.name == name], "server_group", name
            )
        try:
            return objects.InstanceGroup.get_by_uuid(self._as_creator, name)
        except exception.InstanceGroupNotFound:
            return _only([], "server_group", name)

    def _zones(self) -> set[str]:
        """Those with an enabled host, as ``get_availability_zones`` lists them.

        That builds an object for every service, which is slow on a large cloud.
        """
        context = self.context.elevated()
        found = cells.enabled_hosts(context)
        enabled = {host for (host,) in found.rows()}
        zones, zoned = set(), set()
        for aggregate in objects.AggregateList.get_by_metadata_key(
            context, "availability_zone"
        ):
            zoned.update(aggregate.hosts)
            # A cell that cannot be read is the scheduler's to report.
            if not (found.complete and enabled.isdisjoint(aggregate.hosts)):
                zones.add(aggregate.availability_zone)
        if enabled - zoned or not found.complete:
            zones.add(CONF.default_availability_zone)
        return zones


def every_flavor(context: Any) -> list[Flavor]:
    return _flavors_of(context.elevated())


def _flavors_of(context: Any) -> list[Flavor]:
    found = objects.FlavorList.get_all(context, filters={"disabled": False})
    return list(map(specs.flavor_of, found))


def require_host(context: Any, name: str, field: str) -> None:
    host_mapping(context, name, field)


def host_mapping(context: Any, name: str, field: str) -> Any:
    """:param field: where the request names the host"""
    with contextlib.suppress(exception.HostMappingNotFound):
        if _storable(name):
            return objects.HostMapping.get_by_host(context, name)
    raise errors.invalid(f"Invalid {field}: there is no host {name!r}.")


def _storable(name: str) -> bool:
    """The columns hold no character past U+FFFF, and fail to compare with one."""
    return max(name) <= "\uffff"


def _only(found: list[Any], noun: str, name: str) -> Any:
    if len(found) > 1:
        raise Unusable(f"more than one {noun} is named {name!r}; give its id")
    if not found:
        raise Unusable(f"{noun} {name!r} could not be found")
    return found[0]
