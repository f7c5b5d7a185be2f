"""A case for each filter. Unless it says otherwise, it drops the large host."""

import json

from tests.campaigns.settings.case import RIVALS, Request, Start, case
from tests.campaigns.settings.layout import ASIDE, HOSTS, LARGE, MEDIUM, RESIDENT, SMALL
from tests.campaigns.settings.operator import image_id

OTHERS = MEDIUM, SMALL
OCCUPIED = {"residents": [RESIDENT]}
METRICS = (
    "DEFAULT.compute_monitors=cpu.virt_driver",
    "metrics.weight_setting=cpu.frequency=1.0",
    "metrics.required=false",
)


def enables(name, takes=(0, 2, 1), **fields):
    return case(name, filters=[name], takes=takes, **fields)


@enables("AllHostsFilter", takes=None)
def all_hosts(operator):
    """It passes every host, so this case can show only that nothing changes."""
    return Request()


@enables("ComputeFilter")
def compute(operator):
    operator.update_service(LARGE, forced_down=True)
    return Request()


@enables("ComputeCapabilitiesFilter")
def capabilities(operator):
    return Request({"capabilities:vcpus_total": "<= 16"})


@enables("ImagePropertiesFilter")
def image_properties(operator):
    operator.report(LARGE, "supported_instances", '[["x86_64", "qemu", "hvm"]]')
    return Request(image=operator.image(img_hv_type="fake"))


@enables("AggregateImagePropertiesIsolation")
def image_isolation(operator):
    operator.aggregate(LARGE, os_distro="windows")
    return Request(image=operator.image(os_distro="debian"))


@enables("AggregateInstanceExtraSpecsFilter")
def extra_specs(operator):
    operator.aggregate(*OTHERS, ssd="true")
    return Request({"aggregate_instance_extra_specs:ssd": "true"})


@enables("AggregateMultiTenancyIsolation", start=RIVALS)
def tenant_isolation(operator):
    operator.aggregate(LARGE, filter_tenant_id=operator.project("admin"))
    return Request()


@enables("AggregateTypeAffinityFilter")
def type_affinity(operator):
    operator.aggregate(LARGE, instance_type="m1.large")
    return Request()


@enables(
    "IsolatedHostsFilter",
    options=[
        f"filter_scheduler.isolated_hosts={MEDIUM},{SMALL}",
        f"filter_scheduler.isolated_images={image_id(name='isolated')}",
        "filter_scheduler.restrict_isolated_hosts_to_isolated_images=false",
    ],
)
def isolated_hosts(operator):
    return Request(image=operator.image(name="isolated"))


@enables("SameHostFilter", nodes=dict.fromkeys(OTHERS, OCCUPIED))
def same_host(operator):
    return Request(hints={"same_host": operator.residents()})


@enables("DifferentHostFilter", nodes={LARGE: OCCUPIED})
def different_host(operator):
    return Request(hints={"different_host": operator.residents()})


@enables("SimpleCIDRAffinityFilter")
def cidr(operator):
    operator.report(LARGE, "host_ip", "127.0.1.1")
    return Request(hints={"build_near_host_ip": "127.0.0.1", "cidr": "/24"})


@enables("JsonFilter")
def json_query(operator):
    return Request(hints={"query": json.dumps(["<", "$vcpus_total", 32])})


@enables("ServerGroupAffinityFilter", takes=(2, 0, 0))
def affinity(operator):
    return Request(group=operator.group("affinity"))


@enables("ServerGroupAntiAffinityFilter", takes=(1, 1, 1), stage="affinity_constraints")
def anti_affinity(operator):
    return Request(group=operator.group("anti-affinity"))


@enables(
    "NumInstancesFilter",
    start=RIVALS,
    options=["filter_scheduler.max_instances_per_host=4"],
    nodes={LARGE: {"residents": 3 * [RESIDENT]}},
    takes=(1, 2, 1),
    stage="queue_state",
)
def instances(operator):
    return Request()


@enables("AggregateNumInstancesFilter", takes=(1, 2, 1), stage="queue_state")
def aggregate_instances(operator):
    operator.aggregate(LARGE, max_instances_per_host="1")
    return Request()


@enables(
    "IoOpsFilter",
    start=RIVALS,
    options=["filter_scheduler.max_io_ops_per_host=3"],
    nodes={LARGE: {"room": 4}},
    takes=(3, 2, 1),
    stage="sufficient_idle_disk",
    sheds_load=True,
)
def io_ops(operator):
    """A host counts a build until its next audit, so the fourth finds it busy."""
    return Request()


@enables(
    "AggregateIoOpsFilter",
    takes=(1, 2, 1),
    stage="sufficient_idle_disk",
    sheds_load=True,
)
def aggregate_io_ops(operator):
    operator.aggregate(LARGE, max_io_ops_per_host="1")
    return Request()


# It drops the hosts of every other case, which have no metrics.
@enables(
    "MetricsFilter",
    start=Start("metrics"),
    options=METRICS,
    nodes={host: {"cpu_frequency": 2000} for host in (*OTHERS, ASIDE)},
    stage="sufficient_idle_disk",
)
def metrics(operator):
    for host in (*OTHERS, ASIDE):
        operator.audit(host)
    return Request()


@enables(
    "NUMATopologyFilter",
    nodes={LARGE: {"numa_cells": 4}} | {host: {"numa_cells": 1} for host in OTHERS},
)
def numa(operator):
    """The large host's memory is in cells that are each too small."""
    return Request({"hw:numa_nodes": "1"})


@enables(
    "PciPassthroughFilter",
    nodes={host: {"pci_devices": 1} for host in HOSTS},
    takes=(1, 1, 1),
    stage="sufficient_idle_cpu",
)
def pci(operator):
    return Request({"pci_passthrough:alias": "device:1"})
