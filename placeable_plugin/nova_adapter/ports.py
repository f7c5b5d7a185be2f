"""What networks and ports ask of a node, to and from the parts of a request spec."""

import uuid
from collections.abc import Iterable
from typing import Any

import os_traits
from nova import objects
from nova.pci import request as pci_tags
from oslo_utils import strutils

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.hardware import Devices, DeviceSpec
from placeable_plugin.core.model.networks import Networks, PortGroup

#: What Nova adds to a request once it has a host.
_OF_ONE_HOST = ("rp_uuids", "parent_ifname")


def get(nova_object: Any, name: str) -> Any:
    """A field of a Nova object, or None if either is not set."""
    is_set = nova_object is not None and name in nova_object
    return getattr(nova_object, name) if is_set else None


def plain_spec(spec: DeviceSpec) -> DeviceSpec:
    return {key: value for key, value in spec.items() if key not in _OF_ONE_HOST}


def devices_of(requests: Iterable[Any]) -> tuple[Devices, ...]:
    return tuple(
        Devices(
            get(one, "alias_name"),
            one.count,
            list(map(plain_spec, one.spec)),
            get(one, "numa_policy"),
        )
        for one in requests
    )


def pci_request(devices: Devices) -> Any:
    return objects.InstancePCIRequest(
        alias_name=devices.alias,
        count=devices.count,
        spec=devices.specs,
        numa_policy=devices.numa_policy,
        request_id=str(uuid.uuid4()),
        requester_id=None if devices.alias else str(uuid.uuid4()),
        is_new=False,
    )


def follow_attachments(spec: Any, instance: Any) -> None:
    """Give a spec its server's SR-IOV ports. Nova stores only those of the create."""
    port = objects.InstancePCIRequest.NEUTRON_PORT
    stored = get(get(spec, "pci_requests"), "requests") or ()
    present = get(instance.pci_requests, "requests") or ()
    spec.pci_requests = objects.InstancePCIRequests(
        requests=[
            *(one for one in stored if one.source != port),
            *(one for one in present if one.source == port),
        ]
    )


def networks_of(spec: Any) -> Networks:
    """All that a spec says of its networks. Their segments are not in it."""
    groups = [
        group
        for group in get(spec, "requested_resources") or ()
        if group.resources and not resources.without_ports(group.resources)
    ]
    index = {group.requester_id: number for number, group in enumerate(groups)}
    subtrees = get(get(spec, "request_level_params"), "same_subtree") or ()
    devices = devices_of(get(get(spec, "pci_requests"), "requests") or ())
    asked, near = get(spec, "requested_networks") or (), get(spec, "network_metadata")
    return Networks(
        ids=frozenset(filter(None, (get(one, "network_id") for one in asked))),
        groups=tuple(
            PortGroup(dict(group.resources), frozenset(group.required_traits))
            for group in groups
        ),
        same_subtree=tuple(
            tuple(index[i] for i in ids if i in index) for ids in subtrees
        ),
        functions=tuple(one for one in devices if not one.alias),
        physnets=frozenset(get(near, "physnets") or ()),
        tunneled=bool(get(near, "tunneled")),
    )


def add_to(spec: Any, networks: Networks) -> None:
    """Give a spec what Nova's API and request filters would, without Neutron."""
    ids = [str(uuid.uuid4()) for _ in networks.groups]
    for requester, group in zip(ids, networks.groups, strict=True):
        request = {"resources": group.size, "required": group.traits}
        spec.requested_resources.append(
            objects.RequestGroup.from_port_request(None, requester, request)
        )
    spec.same_subtree.extend([ids[i] for i in some] for some in networks.same_subtree)
    spec.pci_requests.requests.extend(map(pci_request, networks.functions))
    if any(
        strutils.bool_from_string(one.specs[0].get(pci_tags.PCI_REMOTE_MANAGED_TAG))
        for one in networks.functions
    ):
        spec.root_required.add(os_traits.COMPUTE_REMOTE_MANAGED_PORTS)
    if networks.physnets or networks.tunneled:
        spec.network_metadata = objects.NetworkMetadata(
            physnets=set(networks.physnets), tunneled=networks.tunneled
        )
    if networks.segments:
        spec.requested_destination = objects.Destination()
    for aggregates in networks.segments:
        spec.requested_destination.require_aggregates(aggregates)
