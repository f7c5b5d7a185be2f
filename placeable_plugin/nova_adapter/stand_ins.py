"""Nova objects for images and servers that do not exist.

An operator's filter may read any field, and one that is not set raises. So each
stand-in has every field that its class has.
"""

import copy
import datetime
from typing import Any

from nova import objects, utils
from nova.compute import power_state, vm_states
from nova.objects import fields

#: The image of a shape that names none is said to have this format.
DISK_FORMAT = "raw"
NEVER_STORED = {
    "created_at": None,
    "updated_at": None,
    "deleted_at": None,
    "deleted": False,
}

_BLANKS: tuple[tuple[Any, Any], ...] = (
    (fields.BooleanField | fields.FlexibleBooleanField, False),
    (fields.IntegerField, 0),
    (fields.StringField, ""),
    (fields.UUIDField, "00000000-0000-0000-0000-000000000000"),
    (fields.DateTimeField, datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)),
    (fields.ListOfStringsField, []),
    (fields.DictOfStringsField | fields.DictOfNullableStringsField, {}),
)


def image() -> Any:
    """An image that asks nothing of a host."""
    return _filled(
        objects.ImageMeta(
            status="active",
            visibility="public",
            container_format="bare",
            disk_format=DISK_FORMAT,
            properties=objects.ImageMetaProps(),
        )
    )


def server(uuid: str, spec: Any, tags: frozenset[str], host: Any) -> Any:
    """The running server that a request spec would become on a host."""
    flavor, meta = spec.flavor, spec.image
    inherited = {
        key: getattr(meta, key) for key in utils.SM_INHERITABLE_KEYS if key in meta
    }
    inherited["properties"] = meta.properties.to_dict()
    return _filled(
        objects.Instance(
            uuid=uuid,
            project_id=spec.project_id,
            user_id=spec.user_id,
            host=host.host,
            node=host.nodename,
            availability_zone=spec.availability_zone,
            flavor=flavor,
            instance_type_id=flavor.id,
            vcpus=flavor.vcpus,
            memory_mb=flavor.memory_mb,
            root_gb=flavor.root_gb,
            ephemeral_gb=flavor.ephemeral_gb,
            numa_topology=spec.numa_topology,
            pci_requests=spec.pci_requests,
            image_ref=meta.id if "id" in meta and not spec.is_bfv else "",
            system_metadata=utils.get_system_metadata_from_image(inherited, flavor),
            tags=objects.TagList(
                objects=[objects.Tag(resource_id=uuid, tag=tag) for tag in sorted(tags)]
            ),
            vm_state=vm_states.ACTIVE,
            power_state=power_state.RUNNING,
            display_name="",
            hostname="",
        )
    )


def _filled(nova_object: Any) -> Any:
    """Give each field that is not set an empty value."""
    for name, field in nova_object.fields.items():
        if name not in nova_object:
            setattr(nova_object, name, _blank(field))
    nova_object.obj_reset_changes()
    return nova_object


def _blank(field: Any) -> Any:
    if field.nullable:
        return None
    for kind, value in _BLANKS:
        if isinstance(field, kind):
            return copy.copy(value)
    kind = getattr(objects, field.objname)
    return kind(objects=[]) if "objects" in kind.fields else _filled(kind())
