"""Shapes to Nova's request specs, and back."""

import dataclasses
import uuid
from collections.abc import Mapping
from typing import Any, Literal

from nova import objects
from nova.pci import request as pci_request
from nova.scheduler import utils as scheduler_utils
from nova.virt import hardware

from placeable_plugin.conf import CONF
from placeable_plugin.core.model import resources
from placeable_plugin.core.model.hardware import GuestCell, Needs
from placeable_plugin.core.model.hints import Hints
from placeable_plugin.core.model.resources import Size
from placeable_plugin.core.model.shape import Flavor, Image, Shape
from placeable_plugin.nova_adapter import ports, stand_ins
from placeable_plugin.nova_adapter.hardware.numa import PAGE_WORDS
from placeable_plugin.nova_adapter.ports import get

Move = Literal["resize", "migration"]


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
    return dataclasses.replace(shape, devices=ports.devices_of(requests))


def with_needs(context: Any, shape: Shape) -> Shape:
    """Complete a shape that an earlier release stored."""
    if shape.needs is not None:
        return shape
    if shape.devices is None:  # A scheduler that booked it had its aliases.
        shape = with_devices(shape)
    needs = needs_of(build(context, shape), "migration" if shape.drains else None)
    return dataclasses.replace(shape, needs=needs)


def build(context: Any, shape: Shape, group: Any = None) -> Any:
    """The spec that Nova's ``_provision_instances`` would make for one member."""
    flavor, image = nova_flavor(shape.flavor), nova_image(shape)
    if shape.devices is None:
        # A scheduler that booked a shape of format 1 had its aliases.
        shape = with_devices(shape)
    spec = objects.RequestSpec.from_components(
        context,
        shape.for_server or str(uuid.uuid4()),
        image,
        flavor,
        hardware.numa_get_constraints(flavor, image),
        objects.InstancePCIRequests(
            requests=list(map(ports.pci_request, shape.devices or ()))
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
    ports.add_to(spec, shape.networks)
    return spec


def size_of(spec: Any) -> Size:
    request = scheduler_utils.ResourceRequest.from_request_spec(spec)
    return resources.without_ports(request.merged_resources())


def needs_of(spec: Any, move: Move | None = None) -> Needs:
    """:param move: what the server is doing, if it is on a host already"""
    requests = get(get(spec, "pci_requests"), "requests") or ()
    devices, topology = ports.devices_of(requests), get(spec, "numa_topology")
    moving, policy = move is not None, hardware.get_pci_numa_policy_constraint
    if move == "migration" and devices and policy(spec.flavor, spec.image):
        # The compute asks again without the flavor's policy. This one covers all.
        devices = tuple(
            dataclasses.replace(one, numa_policy="preferred") if one.alias else one
            for one in devices
        )
    is_counted = CONF.filter_scheduler.pci_in_placement and any(
        d.alias for d in devices
    )
    if not topology:
        return Needs(devices=devices, any_device=moving and is_counted)
    cells = tuple(
        GuestCell(
            len(cell.cpuset),
            len(get(cell, "pcpuset") or ()),
            cell.memory,
            PAGE_WORDS.get(get(cell, "pagesize"), get(cell, "pagesize")),
            get(cell, "cpu_policy"),
            get(cell, "cpu_thread_policy"),
        )
        for cell in topology.cells
    )
    near = get(spec, "network_metadata")
    return Needs(
        cells,
        bool(topology.emulator_threads_isolated),
        devices,
        frozenset(get(near, "physnets") or ()),
        bool(get(near, "tunneled")),
        moving and is_counted,
    )


def hints_of(stored: Mapping[str, list[Any]]) -> dict[str, list[str]]:
    """Hints as text that can be sent. Nova takes any, even a lone surrogate."""

    def text(value: Any) -> str:
        return str(value).encode(errors="replace").decode()

    return {text(key): list(map(text, values)) for key, values in stored.items()}


def shape_of(spec: Any, move: Move | None, **fields: Any) -> Shape:
    """The shape of a real server."""
    hints = hints_of(get(spec, "scheduler_hints") or {})
    group, image = get(spec, "instance_group"), get(spec, "image")
    requests = get(get(spec, "pci_requests"), "requests") or ()
    return Shape(
        flavor_of(spec.flavor),
        size_of(spec),
        spec.project_id,
        get(spec, "user_id"),
        zone=get(spec, "availability_zone"),
        image=image_of(image) if image else None,
        devices=tuple(one for one in ports.devices_of(requests) if one.alias),
        networks=ports.networks_of(spec),
        needs=needs_of(spec, move),
        group=get(group, "uuid") if group else None,
        boot_from_volume=bool(get(spec, "is_bfv")),
        affinity=Hints.read(hints).affinity,
        hints=hints,
        **fields,
    )
