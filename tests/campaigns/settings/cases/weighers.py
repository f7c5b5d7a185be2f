"""A case for each weigher, which outweighs the rest and changes the order of hosts.

On a plain scene the first servers go to the large host, the medium, and the large.
"""

import pathlib

from placeable_plugin.sandbox.site import IMAGE_ID
from tests.campaigns.settings.case import RIVALS, Request, case
from tests.campaigns.settings.cases.filters import METRICS
from tests.campaigns.settings.layout import HOSTS, LARGE, MEDIUM, RESIDENT, SMALL
from tests.campaigns.settings.servers import Servers

CROSS_CELL_POLICY = pathlib.Path(__file__).with_name("cross_cell_policy.yaml")


def multiply(operator, weigher, by):
    """Set a multiplier through an aggregate, so that no other case is affected."""
    operator.aggregate(*HOSTS, **{f"{weigher}_weight_multiplier": str(by)})


@case("RAMWeigher", begins=(SMALL,))
def ram(operator):
    multiply(operator, "ram", -10)
    return Request()


@case("CPUWeigher", begins=(SMALL,))
def cpu(operator):
    multiply(operator, "cpu", -10)
    return Request()


@case("DiskWeigher", begins=(SMALL,))
def disk(operator):
    multiply(operator, "disk", -10)
    return Request()


@case("IoOpsWeigher", begins=(LARGE, LARGE))
def io_ops(operator):
    multiply(operator, "io_ops", 10)
    return Request()


@case("NumInstancesWeigher", nodes={SMALL: {"residents": [RESIDENT]}}, begins=(SMALL,))
def instances(operator):
    multiply(operator, "num_instances", 10)
    return Request()


@case("PCIWeigher", nodes={LARGE: {"pci_devices": 2}}, begins=(MEDIUM,))
def pci(operator):
    multiply(operator, "pci", 10)
    return Request()


@case(
    "HypervisorVersionWeigher",
    nodes={SMALL: {"hypervisor_version": 2000}},
    begins=(SMALL,),
)
def hypervisor_version(operator):
    multiply(operator, "hypervisor_version", 10)
    return Request()


@case(
    "MetricsWeigher",
    options=METRICS,
    nodes={
        LARGE: {"cpu_frequency": 2000},
        MEDIUM: {"cpu_frequency": 2200},
        SMALL: {"cpu_frequency": 3000},
    },
    begins=(SMALL,),
)
def metrics(operator):
    multiply(operator, "metrics", 10)
    for host in HOSTS:
        operator.audit(host)
    return Request()


@case("ServerGroupSoftAffinityWeigher", begins=(LARGE, LARGE))
def soft_affinity(operator):
    multiply(operator, "soft_affinity", 10)
    return Request(group=operator.group("soft-affinity"))


@case("ServerGroupSoftAntiAffinityWeigher", begins=(LARGE, MEDIUM, SMALL))
def soft_anti_affinity(operator):
    multiply(operator, "soft_anti_affinity", 10)
    return Request(group=operator.group("soft-anti-affinity"))


# It reads the database for every host, which would slow the shared start's cases.
@case(
    "ImagePropertiesWeigher",
    start=RIVALS,
    options=["filter_scheduler.image_props_weight_multiplier=10"],
    begins=(LARGE, LARGE),
)
def image_properties(operator):
    return Request(image=operator.image(os_distro="debian"))


@case("BuildFailureWeigher", begins=(MEDIUM,))
def build_failure(operator):
    """Fail a build that is forced onto the large host, and so is not retried."""
    sandbox = operator.sandbox
    server = {"name": "doomed", "flavorRef": "1", "imageRef": IMAGE_ID}
    server |= {"networks": "none", "availability_zone": f"nova:{LARGE}"}
    sandbox.computes.fail(LARGE)
    Servers(sandbox).build(operator.admin, {"server": server})
    sandbox.computes.resume(LARGE)
    operator.audit(LARGE)
    return Request()


@case(
    "CrossCellWeigher",
    start=RIVALS,
    options=[
        f"oslo_policy.policy_file={CROSS_CELL_POLICY}",
        "neutron.extension_sync_interval=0",
    ],
    migrates=True,
    begins=(MEDIUM, LARGE),
)
def cross_cell(operator):
    """It weighs only moves, and here it sends one out of the preferred cell."""
    operator.add_network_extension("binding-extended")
    operator.aggregate(MEDIUM, SMALL, ram_weight_multiplier="20")
    multiply(operator, "cross_cell_move", -1000)
    return Request()
