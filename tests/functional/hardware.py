"""What the tests of hardware holds share."""

from tests.functional import base, holding
from tests.functional.plugin import GB

PINNED = {"hw:cpu_policy": "dedicated"}
HUGE = {"hw:mem_page_size": "2MB"}


def gpus(count=1):
    return {"pci_passthrough:alias": f"device:{count}"}


def gpu_node(name, devices=1):
    return base.Node(name, 16, 32 * GB, 100, pci_devices=devices)


def numa_node(name, **fields):
    """Two cells of 8 pinned CPUs and 2 shared ones."""
    return base.Node(name, 20, 32 * GB, 100, numa_cells=2, dedicated_cpus=16, **fields)


class HardwareTestCase(holding.HoldTestCase):
    options = (*holding.HoldTestCase.options, base.NUMA_AND_PCI)

    def pinned(self, cpus, more=None):
        return self.size(cpus, 1, PINNED | (more or {}))

    def assert_not_bookable(self, caller, *shapes, **expected):
        answer = self.post_claim(caller, *shapes)
        return self.assert_error(answer, 507, stage="sufficient_idle_cpu", **expected)

    def node_report(self, host):
        nodes = self.admin.compute.get("/os-placeable/resources").ok()["nodes"]
        return next(node for node in nodes if node["host"] == host)
