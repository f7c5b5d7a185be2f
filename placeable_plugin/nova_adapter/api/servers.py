"""The shapes of real servers' next steps: a move, a resize or an unshelve."""

import dataclasses
from typing import Any

from nova import context as nova_context
from nova import exception, objects
from nova.compute import vm_states
from nova.limit import utils as limit_utils
from nova.pci import request as pci_request
from nova.virt import hardware

from placeable_plugin.conf import CONF
from placeable_plugin.core.admission import quota
from placeable_plugin.core.model.shape import Flavor, Shape
from placeable_plugin.nova_adapter import ports, specs
from placeable_plugin.nova_adapter.api.catalogue import Unusable
from placeable_plugin.nova_adapter.api.networks import NetworkLookup

#: What `of_move` reads of a server.
FIELDS = "flavor", "info_cache", "metadata", "pci_requests", "tags"


def of_move(spec: Any, instance: Any, networks: NetworkLookup, **fields: Any) -> Shape:
    """:param spec: the server's stored one, with the flavor that it is to have"""
    spec.ensure_project_and_user_id(instance)
    networks.add_ports(spec, instance)
    ports.follow_attachments(spec, instance)
    spec.generate_request_groups_from_pci_requests()
    resizes = spec.flavor.flavorid != instance.flavor.flavorid
    move: specs.Move = "resize" if resizes else "migration"
    shape = specs.shape_of(
        spec,
        move if instance.host else None,
        tags=frozenset(tag.tag for tag in instance.tags),
        metadata=dict(instance.metadata),
        **fields,
    )
    segments = networks.segments_of_server(ports.get(spec, "requested_networks") or ())
    return dataclasses.replace(
        shape, networks=dataclasses.replace(shape.networks, segments=segments)
    )


def of_step(
    context: Any,
    project_id: str,
    server_id: str,
    flavor: Flavor | None,
    networks: NetworkLookup,
) -> Shape:
    """A server's resize to a flavor, or with no flavor its unshelve."""
    context = context.elevated()
    instance, cell = _find(context, project_id, server_id)
    spec = objects.RequestSpec.get_by_instance_uuid(context, server_id)
    spec.flavor = instance.flavor
    is_offloaded = instance.vm_state == vm_states.SHELVED_OFFLOADED
    if flavor:
        if is_offloaded or not instance.host:
            raise Unusable(f"server {server_id} is on no host, so it cannot be resized")
        if flavor.id == instance.flavor.flavorid:
            raise Unusable(f"server {server_id} has flavor {flavor.name!r} already")
        _resize(spec, flavor)
    elif not is_offloaded:
        raise Unusable(
            f"server {server_id} is not shelved and offloaded; "
            "give a flavor to ask about its resize"
        )
    if "accel:device_profile" in spec.flavor.extra_specs:
        raise Unusable("flavors with a Cyborg device profile are not supported")
    stays_away = flavor and not CONF.allow_resize_to_same_host
    shape = of_move(
        spec,
        instance,
        networks,
        for_server=server_id,
        cell=cell,
        exclude_hosts=(instance.host,) if stays_away else (),
    )
    cost = _resize_cost(shape, instance) if flavor else _unshelve_cost(shape)
    return dataclasses.replace(shape, step_cost=dict(+cost))


def _find(context: Any, project_id: str, server_id: str) -> tuple[Any, str]:
    """A project's server, and the uuid of its cell."""
    missing = Unusable(f"server {server_id} could not be found")
    try:
        mapping = objects.InstanceMapping.get_by_instance_uuid(context, server_id)
        if mapping.project_id != project_id:
            raise missing
        if not mapping.cell_mapping:
            raise Unusable(f"server {server_id} has not been built yet")
        with nova_context.target_cell(context, mapping.cell_mapping) as cell:
            instance = objects.Instance.get_by_uuid(cell, server_id, list(FIELDS))
    except (exception.InstanceMappingNotFound, exception.InstanceNotFound):
        raise missing from None
    return instance, mapping.cell_mapping.uuid


def _resize(spec: Any, flavor: Flavor) -> None:
    """Change a spec as ``compute.api.API.resize`` does."""
    spec.flavor = specs.nova_flavor(flavor)
    spec.numa_topology = hardware.numa_get_constraints(spec.flavor, spec.image)
    spec.pci_requests = pci_request.get_pci_requests_from_flavor(spec.flavor)


def _resize_cost(shape: Shape, instance: Any) -> quota.Cost:
    """What ``_check_quota_for_upsize`` asks for."""
    if limit_utils.use_unified_limits():
        return quota.of_size(shape.size, servers=1)
    return quota.Cost(
        cores=shape.flavor.cpus - instance.flavor.vcpus,
        ram=shape.flavor.memory - instance.flavor.memory_mb,
    )


def _unshelve_cost(shape: Shape) -> quota.Cost:
    """What ``_check_quota_unshelve_offloaded`` asks for."""
    if limit_utils.use_unified_limits() or CONF.quota.count_usage_from_placement:
        return quota.of_size(shape.size, servers=0)
    return quota.Cost()
