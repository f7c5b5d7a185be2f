import dataclasses

import testtools

from placeable_plugin.core.model.affinity import Affinity
from placeable_plugin.core.model.shape import Image, total_size, walk_order
from tests.unit.core.plain import shape


class TestShape(testtools.TestCase):
    def test_largest_is_by_memory_then_vcpus_then_disk_then_request_order(self):
        shapes = [shape(), shape(disk=11), shape(3, disk=1), shape(1, 8192), shape()]
        self.assertEqual([3, 2, 1, 0, 4], walk_order(shapes))

    def test_a_server_on_a_volume_has_no_bulk_of_disk(self):
        on_volume = dataclasses.replace(shape(), size={"VCPU": 2, "MEMORY_MB": 4096})
        self.assertEqual((4096, 2, 0), on_volume.bulk)

    def test_a_total_counts_as_many_of_each_shape_as_it_is_told(self):
        shapes = [shape(1, 10, 0, count=9), shape(2, 20, 5)]
        total = {"VCPU": 8, "MEMORY_MB": 80, "DISK_GB": 15}
        self.assertEqual(total, total_size(shapes, [2, 3]))

    def test_scarce_things_are_other_classes_and_pci_aliases(self):
        self.assertEqual({}, shape().scarce)
        specs = {"pci_passthrough:alias": "nic:1, gpu:2,bare"}
        scarce = shape(size={"PCPU": 2}, specs=specs).scarce
        self.assertEqual({"PCPU": 2, "pci:nic": 1, "pci:gpu": 2, "pci:bare": 1}, scarce)

    def test_holds_stand_in_for_each_other_unless_a_constraint_differs(self):
        alike = shape(count=3, spread=True, servers=("s",), declared={"count": 3})
        self.assertEqual(shape().identity, alike.identity)
        for field, value in {
            "flavor": "other",
            "disk": 11,
            "zone": "z",
            "image": Image("i", {}),
            "group": "g",
            "tags": frozenset("t"),
            "affinity": Affinity(frozenset("t")),
            "drains": "server",
        }.items():
            self.assertNotEqual(shape().identity, shape(**{field: value}).identity)
