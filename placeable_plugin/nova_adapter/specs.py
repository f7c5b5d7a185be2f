"""Shapes to Nova's request specs, and back."""

import dataclasses
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from nova import objects
from nova.pci import request as pci_request
from nova.scheduler import utils as scheduler_utils
from nova.virt import hardware

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.hints import Hints
from placeable_plugin.core.model.resources import Size
from placeable_plugin.core.model.shape import Devices, Flavor, Image, Shape
from placeable_plugin.nova_adapter import stand_ins


def flavor_of(flavor: Any) -> Flavor:
    return Flavor(
        flavor.flavorid,
        flavor.name,
        flavor.vcpus,
        flavor.memory_mb,
        flavor.root_gb,
        flavor.ephemeral_gb or 0,
        flavor.swap or 0,
        dict(flavor.extra_specs),
    )


def nova_flavor(flavor: Flavor) -> Any:
    return objects.Flavor(
        id=0,
        flavorid=flavor.id or "",
        name=flavor.name,
        vcpus=flavor.cpus,
        memory_mb=flavor.memory,
        root_gb=flavor.root,
        ephemeral_gb=flavor.ephemeral,
        swap=flavor.swap,
        extra_specs=flavor.extra_specs,
        rxtx_factor=1.0,
        vcpu_weight=0,
        disabled=False,
        is_public=True,
        projects=[],
        description=None,
        **stand_ins.NEVER_STORED,
    )


def image_of(meta: Any) -> Image:
    primitive = meta.obj_clone()
    primitive.obj_reset_changes(recursive=True)
    return Image(meta.id if "id" in meta else None, primitive.obj_to_primitive())


def nova_image(shape: Shape) -> Any:
    if shape.image:
        return objects.ImageMeta.obj_from_primitive(shape.image.meta)
    return stand_ins.image()


def with_devices(shape: Shape) -> Shape:
    """Look up its flavor's PCI aliases, which only the API is sure to know."""
    requests = []
    if "pci_passthrough:alias" in shape.flavor.extra_specs:
        flavor, image = nova_flavor(shape.flavor), nova_image(shape)
        requests = pci_request.get_pci_requests_from_flavor(
            flavor, hardware.get_pci_numa_policy_constraint(flavor, image)
        ).requests
    return dataclasses.replace(shape, devices=_devices_of(requests))


def build(context: Any, shape: Shape, group: Any = None) -> Any:
    """The spec that Nova's ``_provision_instances`` would make for one member."""
    flavor, image = nova_flavor(shape.flavor), nova_image(shape)
    if shape.devices is None:
        # A scheduler that booked a shape of format 1 had its aliases.
        shape = with_devices(shape)
    spec = objects.RequestSpec.from_components(
        context,
        str(uuid.uuid4()),
        image,
        flavor,
        hardware.numa_get_constraints(flavor, image),
        objects.InstancePCIRequests(
            requests=list(map(_pci_request, shape.devices or ()))
        ),
        {
            "scheduler_hints": shape.hints
            | ({"group": [shape.group]} if group else {}),
            "ignore_hosts": list(shape.exclude_hosts) or None,
        },
        group,
        shape.zone,
        security_groups=objects.SecurityGroupList(objects=[]),
        project_id=shape.project_id,
        user_id=shape.user_id,
    )
    spec.is_bfv = shape.boot_from_volume
    return spec


def size_of(spec: Any) -> Size:
    request = scheduler_utils.ResourceRequest.from_request_spec(spec)
    return resources.without_ports(request.merged_resources())


def hints_of(stored: Mapping[str, list[Any]]) -> dict[str, list[str]]:
    """Hints as text that can be sent. Nova takes any, even a lone surrogate."""

    def text(value: Any) -> str:
        return str(value).encode(errors="replace").decode()

    return {text(key): list(map(text, values)) for key, values in stored.items()}


def shape_of(spec: Any, **fields: Any) -> Shape:
    """The shape of a real server."""
    hints = hints_of(_get(spec, "scheduler_hints") or {})
    group, image = _get(spec, "instance_group"), _get(spec, "image")
    pci = _get(spec, "pci_requests")
    return Shape(
        flavor_of(spec.flavor),
        size_of(spec),
        spec.project_id,
        _get(spec, "user_id"),
        zone=_get(spec, "availability_zone"),
        image=image_of(image) if image else None,
        devices=_devices_of(pci.requests if pci else ()),
        group=_get(group, "uuid") if group else None,
        boot_from_volume=bool(_get(spec, "is_bfv")),
        affinity=Hints.read(hints).affinity,
        hints=hints,
        **fields,
    )


def _devices_of(requests: Iterable[Any]) -> tuple[Devices, ...]:
    """Those that come from a flavor. A port's have no alias."""
    return tuple(
        Devices(one.alias_name, one.count, one.spec, _get(one, "numa_policy"))
        for one in requests
        if _get(one, "alias_name")
    )


def _pci_request(devices: Devices) -> Any:
    return objects.InstancePCIRequest(
        alias_name=devices.alias,
        count=devices.count,
        spec=devices.specs,
        numa_policy=devices.numa_policy,
        request_id=str(uuid.uuid4()),
        requester_id=None,
        is_new=False,
    )


def _get(nova_object: Any, name: str) -> Any:
    return getattr(nova_object, name) if name in nova_object else None
