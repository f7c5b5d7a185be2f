import testtools

from placeable_plugin.core.model import resources


class TestResources(testtools.TestCase):
    def test_a_total_is_by_class_over_all_providers(self):
        first = {"a": {"VCPU": 1, "DISK_GB": 5}, "b": {"VCPU": 2}}
        total = resources.total(first, {"a": {"VCPU": 4}})
        self.assertEqual({"VCPU": 7, "DISK_GB": 5}, total)

    def test_what_is_left_has_no_zero_and_nothing_below(self):
        amounts = {"a": {"VCPU": 3, "DISK_GB": 5}, "b": {"VCPU": 2}, "c": {"VGPU": 1}}
        taken = {"a": {"VCPU": 2}, "b": {"VCPU": 2}, "c": {"VGPU": 9}, "d": {"VCPU": 1}}
        rest = resources.less(amounts, taken)
        self.assertEqual({"a": {"VCPU": 1, "DISK_GB": 5}}, rest)

    def test_overlap_counts_inventories_whatever_the_amounts(self):
        first = {"a": {"VCPU": 8, "DISK_GB": 5}, "b": {"VGPU": 1}, "c": {"VGPU": 1}}
        second = {"a": {"VCPU": 1, "MEMORY_MB": 1}, "b": {"VGPU": 2}}
        self.assertEqual(2, resources.overlap(first, second))

    def test_an_equal_amount_covers_and_a_missing_class_does_not(self):
        size = {"VCPU": 2, "MEMORY_MB": 5, "VGPU": 1}
        short = resources.uncovered(size, by={"VCPU": 2, "MEMORY_MB": 4})
        self.assertEqual(["MEMORY_MB", "VGPU"], short)

    def test_dedicated_and_shared_cpus_are_one_dimension(self):
        sums = resources.dimensions({"VCPU": 2, "PCPU": 4, "MEMORY_MB": 9, "VGPU": 1})
        self.assertEqual({"cpus": 6, "memory": 9, "disk": 0}, sums)

    def test_what_ports_ask_for_is_left_out(self):
        size = {"VCPU": 1, "NET_BW_EGR_KILOBIT_PER_SEC": 10, "CUSTOM_NET_X": 1}
        self.assertEqual({"VCPU": 1, "CUSTOM_NET_X": 1}, resources.without_ports(size))
