"""Which of the hosts' tests the campaign runs."""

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
    "test_scheduler",
    "test_cold_migrate",
    "test_json_filter",
    "test_cross_cell_migrate",
    "libvirt.test_shared_resource_provider",
)
#: A test costs about 3 s of CPU, so the larger modules are not run whole.
_CLASSES = {
    "test_servers": (
        "ConsumerGenerationConflictTest",
        "ServerBuildAbortTests",
        "ServerDeleteBuildTests",
        "ServerLiveMigrateForceAndAbort",
        "ServerMovingTests",
        "ServerMovingTestsFromFlatToNested",
        "ServerRescheduleTests",
        "ServerSoftDeleteTests",
        "ServerTestV256MultiCellTestCase",
        "ServerTestV256RescheduleTestCase",
        "ServerUnshelveSpawnFailTests",
        "TraitsBasedSchedulingTest",
        "VolumeBackedServerTest",
    ),
    "test_server_group": (
        "ServerGroupAffinityConfTest",
        "ServerGroupAntiAffinityConfTest",
        "ServerGroupSoftAffinityConfTest",
        "ServerGroupSoftAntiAffinityConfTest",
        "ServerGroupTestMultiCell",
        "ServerGroupTestV295",
        "TestAntiAffinityLiveMigration",
    ),
    "libvirt.test_numa_servers": ("NUMAServersTest",),
    "test_aggregates": (
        "AggregateMultiTenancyIsolationColdMigrateTest",
        "IsolateAggregateFilterTest",
        "TenantAggregateFilterTest",
        "TestAggregateFiltersTogether",
        "TestAggregateMultiTenancyIsolationFilter",
    ),
    "test_servers_resource_request": (
        "PortResourceRequestBasedSchedulingTest",
        "PortResourceRequestReSchedulingTest",
    ),
}
#: Nova's regression tests for bugs in scheduling, rescheduling and allocations.
_BUGS = (
    *(1671648, 1679750, 1702454, 1718455, 1718512, 1719730, 1741125, 1746483),
    *(1781286, 1781710, 1790204, 1794996, 1797580, 1806064, 1815153, 1825537),
    *(1830747, 1837955, 1845291, 1848343),
)

NAMES = [
    *(f"{NOVA}.{module}" for module in _MODULES),
    *(f"{NOVA}.{module}.{name}" for module in _CLASSES for name in _CLASSES[module]),
    *(f"{NOVA}.regressions.test_bug_{number}" for number in _BUGS),
    *(f"{GABBI}.{start}" for start in _GABBI_FILES),
]
