"""What three deployment tools set that bears on scheduling, service by service.

The manual's page on this campaign names their templates, and what is left out.
"""

import dataclasses
import json

from placeable_plugin.sandbox.site import PCI_DEVICE
from tests.campaigns.settings.case import Case, Request, Start
from tests.campaigns.settings.cases import filters, request_filters, weighers
from tests.campaigns.settings.layout import LARGE, MEDIUM, SMALL

_DEFAULT_FILTERS = (
    "ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter,"
    "ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter"
)
_GPU = json.dumps({"name": "gpu", "device_type": "type-PCI", **PCI_DEVICE})


def _for(services, *options):
    return [f"{service}/{option}" for service in services.split() for option in options]


# Nova's own defaults, which the sandbox replaces so that its figures are literal.
_NOVA = [
    *_for("computes", "DEFAULT.reserved_host_memory_mb=512"),
    *_for("api conductor", "quota.instances=10", "quota.cores=20", "quota.ram=51200"),
]

NOVA_OPERATOR = Start(
    "nova-operator",
    "servers",
    [
        *_NOVA,
        "upgrade_levels.compute=auto",
        *_for("api", "oslo_policy.enforce_new_defaults=true"),
        *_for("api computes", f"pci.alias={_GPU}"),
        *_for("conductor scheduler", "DEFAULT.executor_thread_pool_size=32"),
        *_for(
            "scheduler",
            "DEFAULT.debug=true",
            "filter_scheduler.enabled_filters=AggregateInstanceExtraSpecsFilter,"
            f"{_DEFAULT_FILTERS},SameHostFilter,DifferentHostFilter,"
            "PciPassthroughFilter,NUMATopologyFilter",
            "filter_scheduler.shuffle_best_same_weighed_hosts=true",
            "scheduler.max_attempts=10",
            "scheduler.workers=1",
            "scheduler.limit_tenants_to_placement_aggregate=true",
            "scheduler.placement_aggregate_required_for_tenants=false",
            "scheduler.query_placement_for_routed_network_aggregates=true",
            "scheduler.query_placement_for_image_type_support=true",
            "scheduler.enable_isolated_aggregate_filtering=true",
            "scheduler.image_metadata_prefilter=true",
            "scheduler.discover_hosts_in_cells_interval=900",
            "workarounds.disable_fallback_pcpu_query=true",
        ),
        *_for(
            "computes",
            "DEFAULT.initial_cpu_allocation_ratio=4.0",
            "DEFAULT.initial_ram_allocation_ratio=1.0",
            "DEFAULT.initial_disk_allocation_ratio=0.9",
            "DEFAULT.force_config_drive=true",
        ),
    ],
    reserved_memory=512,
)

KOLLA_ANSIBLE = Start(
    "kolla-ansible",
    "servers",
    [
        *_NOVA,
        "upgrade_levels.compute=auto",
        # A user with the admin role, and not the service role.
        "placement.username=admin",
        "placement.project_name=admin",
        *_for("api conductor scheduler", "scheduler.max_attempts=10"),
        *_for("scheduler", "scheduler.discover_hosts_in_cells_interval=-1"),
        *_for("computes", "DEFAULT.initial_cpu_allocation_ratio=4.0"),
        # These two come with enable_cells.
        "filter_scheduler.track_instance_changes=false",
        *_for("computes", "workarounds.disable_group_policy_check_upcall=true"),
    ],
    reserved_memory=512,
)

OPENSTACK_ANSIBLE = Start(
    "openstack-ansible",
    "servers",
    [
        *_NOVA,
        # Every service gets these from one template.
        "DEFAULT.service_down_time=120",
        "upgrade_levels.compute=auto",
        "scheduler.max_attempts=5",
        "scheduler.discover_hosts_in_cells_interval=60",
        f"filter_scheduler.enabled_filters={_DEFAULT_FILTERS},"
        "AggregateNumInstancesFilter,AggregateIoOpsFilter,NUMATopologyFilter",
        "filter_scheduler.max_io_ops_per_host=10",
        "filter_scheduler.host_subset_size=10",
        "filter_scheduler.track_instance_changes=true",
        *_for(
            "computes",
            "DEFAULT.cpu_allocation_ratio=2.0",
            "DEFAULT.ram_allocation_ratio=1.0",
            "DEFAULT.disk_allocation_ratio=1.0",
            "DEFAULT.reserved_host_memory_mb=2048",
            "DEFAULT.reserved_host_disk_mb=2048",
        ),
    ],
    reserved_memory=2048,
    random=True,
)


def _short_of_disk(large, medium, small):
    """Servers of 90 GB, on hosts that have room for exactly 2, not quite 1, and 1."""
    disks = {LARGE: large, MEDIUM: medium, SMALL: small}
    return Case(
        "disk",
        lambda operator: Request(disk=90),
        nodes={host: {"disk": disk, "room": 3} for host, disk in disks.items()},
        takes=(2, 0, 1),
        stage="sufficient_free_disk",
    )


_GPUS = dataclasses.replace(
    filters.pci,
    name="alias",
    arrange=lambda operator: Request({"pci_passthrough:alias": "gpu:1"}),
)
_OVERCOMMITTED = Case(
    "overcommit",
    lambda operator: Request(),
    nodes={LARGE: {"cpus": 1, "room": 5}},
    takes=(4, 2, 1),
    # Memory is the later stage, and the two other hosts reach it.
    stage="sufficient_idle_memory",
)
_SCENES = (
    # MariaDB makes 100 x 0.9 a little less than 90.
    (
        NOVA_OPERATOR,
        [
            request_filters.image_type,
            filters.anti_affinity,
            _GPUS,
            _short_of_disk(201, 100, 101),
        ],
    ),
    (KOLLA_ANSIBLE, [_OVERCOMMITTED, weighers.soft_anti_affinity]),
    (OPENSTACK_ANSIBLE, [filters.aggregate_instances, _short_of_disk(182, 91, 92)]),
)
CASES = [
    dataclasses.replace(scene, name=f"{start.name}/{scene.name}", start=start)
    for start, scenes in _SCENES
    for scene in scenes
]
