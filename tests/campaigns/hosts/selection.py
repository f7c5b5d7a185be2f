"""Which of the hosts' tests the campaign runs."""

import importlib.metadata

from tests.campaigns.hosts.runner import GABBI

NOVA = "nova.tests.functional"
_GABBI_FILES = (
    "allocation",
    "consumer-types",
    "ensure-consumer",
    "reshaper",
    "resource-class-in-use",
    "with-allocations",
)
_MODULES = (
    "test_aggregates",
    "test_availability_zones",
    "test_boot_from_volume",
    "test_cold_migrate",
    "test_cross_az_attach",
    "test_cross_cell_migrate",
    "test_json_filter",
    "test_routed_networks",
    "test_scheduler",
    "test_server_group",
    "test_unified_limits",
    "compute.test_live_migration",
    "libvirt.test_evacuate",
    "libvirt.test_live_migration",
    "libvirt.test_numa_live_migration",
    "libvirt.test_numa_servers",
    "libvirt.test_pci_in_placement",
    "libvirt.test_shared_resource_provider",
    "libvirt.test_vgpu",
    "wsgi.test_servers",
)
#: A test costs about 3 s of CPU, so these large modules are not run whole.
_CLASSES = {
    "test_servers": (
        "ConsumerGenerationConflictTest",
        "CreateServerConstraintsTest",
        "PollUnconfirmedResizesTest",
        "PortBindingShelvedServerTest",
        "ServerBuildAbortTests",
        "ServerBuildAbortTestsWithNestedResourceRequest",
        "ServerDeleteBuildTests",
        "ServerLiveMigrateForceAndAbort",
        "ServerLiveMigrateForceAndAbortWithNestedResourcesRequest",
        "ServerMovingTests",
        "ServerMovingTestsFromFlatToNested",
        "ServerMovingTestsWithNestedResourceRequests",
        "ServerRebuildTestCase",
        "ServerRescheduleTests",
        "ServerRescheduleTestsWithNestedResourcesRequest",
        "ServerSoftDeleteTests",
        "ServerTestV256MultiCellTestCase",
        "ServerTestV256RescheduleTestCase",
        "ServerTestV256SingleCellMultiHostTestCase",
        "ServerUnshelveSpawnFailTests",
        "TraitsBasedSchedulingTest",
        "VolumeBackedServerTest",
    ),
    "test_servers_resource_request": (
        "CrossCellResizeWithQoSPort",
        "LiveMigrateAbortWithPortResourceRequestTest",
        "MultiGroupResourceRequestBasedSchedulingTest",
        "PortResourceRequestBasedSchedulingTest",
        "PortResourceRequestReSchedulingTest",
        "ServerMoveWithPortResourceRequestTest",
    ),
    "libvirt.test_pci_sriov_servers": (
        "PCIResourceRequestReschedulingTest",
        "PCIServersTest",
    ),
}
_REGRESSIONS = sorted(
    path.stem
    for path in importlib.metadata.files("nova")
    if path.match("tests/functional/regressions/test_*.py")
)

NAMES = [
    *(f"{NOVA}.regressions.{module}" for module in _REGRESSIONS),
    *(f"{NOVA}.{module}.{name}" for module in _CLASSES for name in _CLASSES[module]),
    *(f"{NOVA}.{module}" for module in _MODULES),
    *(f"{GABBI}.{start}" for start in _GABBI_FILES),
]
