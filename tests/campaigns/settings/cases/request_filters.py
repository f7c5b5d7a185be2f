"""A case for each request filter. Each keeps the servers off the large host."""

import functools
import uuid

from tests.campaigns.settings.case import RIVALS, Request, case
from tests.campaigns.settings.layout import HOSTS, LARGE, MEDIUM, SMALL

OTHERS = MEDIUM, SMALL
bars_large = functools.partial(case, takes=(0, 2, 1))


@bars_large(
    "require_tenant_aggregate",
    options=["scheduler.limit_tenants_to_placement_aggregate=true"],
)
def tenant_aggregate(operator):
    operator.aggregate(
        *OTHERS,
        filter_tenant_id=operator.project("tenant-a"),
        filter_tenant_id_2=operator.project("tenant-b"),
    )
    return Request()


@bars_large("map_az_to_placement_aggregate")
def zone(operator):
    operator.aggregate(*OTHERS, availability_zone="east")
    return Request(zone="east")


@bars_large(
    "require_image_type_support",
    options=["scheduler.query_placement_for_image_type_support=true"],
)
def image_type(operator):
    operator.remove_trait(LARGE, "COMPUTE_IMAGE_TYPE_QCOW2")
    return Request(image=operator.image("qcow2"))


@bars_large("compute_status_filter")
def compute_status(operator):
    # Disabling the service would have ComputeFilter drop the host too.
    operator.add_traits((LARGE,), "COMPUTE_STATUS_DISABLED")
    return Request()


@bars_large(
    "isolate_aggregates", options=["scheduler.enable_isolated_aggregate_filtering=true"]
)
def isolated_aggregate(operator):
    operator.add_traits((LARGE,), "CUSTOM_LICENSED")
    operator.aggregate(LARGE, **{"trait:CUSTOM_LICENSED": "required"})
    return Request()


@bars_large(
    "transform_image_metadata", options=["scheduler.image_metadata_prefilter=true"]
)
def image_metadata(operator):
    operator.add_traits(OTHERS, "COMPUTE_STORAGE_BUS_SCSI")
    return Request(image=operator.image(hw_disk_bus="scsi"))


@bars_large("accelerators_filter", builds=False)
def accelerators(operator):
    operator.remove_trait(LARGE, "COMPUTE_ACCELERATORS")
    return Request(device_profile="any")


@bars_large("packed_virtqueue_filter")
def packed_virtqueue(operator):
    operator.add_traits(OTHERS, "COMPUTE_NET_VIRTIO_PACKED")
    return Request(image=operator.image(hw_virtio_packed_ring="true"))


@bars_large(
    "routed_networks_filter",
    options=["scheduler.query_placement_for_routed_network_aggregates=true"],
)
def routed_network(operator):
    """As Neutron does, make a segment a provider in its hosts' aggregate."""
    segment, aggregate = str(uuid.uuid4()), operator.aggregate(*OTHERS)
    provider = {"name": "segment", "uuid": segment}
    operator.admin.placement.post("/resource_providers", provider).ok()
    operator.change_provider("segment", "aggregates", lambda old: [aggregate])
    operator.add_network_extension("segment")
    network = _network(operator, segment)
    return Request(networks=lambda caller: [{"uuid": network}])


# PciPassthroughFilter would drop every host, since none has such a device.
@bars_large("remote_managed_ports_filter", start=RIVALS, builds=False)
def remote_managed_port(operator):
    operator.remove_trait(LARGE, "COMPUTE_REMOTE_MANAGED_PORTS")
    fields = {"network_id": _network(operator), "binding:vnic_type": "remote-managed"}

    def new_port(caller):
        port = {**fields, "project_id": caller.project_id}
        made = caller.network.post("/v2.0/ports", {"port": port}).ok()
        return [{"port": made["port"]["id"]}]

    return Request(networks=new_port)


@bars_large("ephemeral_encryption_filter")
def ephemeral_encryption(operator):
    operator.add_traits(OTHERS, "COMPUTE_EPHEMERAL_ENCRYPTION")
    return Request({"hw:ephemeral_encryption": "true"})


@bars_large("virtio_sound_filter")
def virtio_sound(operator):
    operator.add_traits(OTHERS, "COMPUTE_SOUND_MODEL_VIRTIO")
    return Request({"hw:sound_model": "virtio"})


@bars_large("tpm_secret_security_filter")
def tpm_secret_security(operator):
    # The flavor itself asks for the version and model, with no request filter.
    operator.add_traits(HOSTS, "COMPUTE_SECURITY_TPM_2_0", "COMPUTE_SECURITY_TPM_TIS")
    operator.add_traits(OTHERS, "COMPUTE_SECURITY_TPM_SECRET_SECURITY_USER")
    return Request({"hw:tpm_version": "2.0"})


@bars_large("owner_nova_filter")
def owner_nova(operator):
    operator.remove_trait(LARGE, "OWNER_NOVA")
    return Request()


def _network(operator, segment=None):
    """Make a shared network with one subnet, and return its id."""
    neutron, network = operator.admin.network, str(uuid.uuid4())
    fields = {"network_id": network, "segment_id": segment}
    subnet = neutron.post("/v2.0/subnets", {"subnet": fields}).ok()["subnet"]
    like = neutron.get("/v2.0/networks").ok()["networks"][0]
    fields = {**like, "id": network, "name": network, "subnets": [subnet["id"]]}
    neutron.post("/v2.0/networks", {"network": fields}).ok()
    return network
