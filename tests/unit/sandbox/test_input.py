"""What a person gives the sandbox is read as meant, or refused with the cause."""

import pathlib

import fixtures
import testtools

from placeable_plugin.sandbox import ini, nodes, nodes_file, overrides
from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.nodes import Node, Resident
from placeable_plugin.sandbox.site import Settings

HEADER = "name,cpus,memory,disk\n"


class TestNodesFile(testtools.TestCase):
    def read(self, content):
        path = pathlib.Path(self.useFixture(fixtures.TempDir()).path, "nodes.csv")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return nodes_file.read(path)

    def test_ordinary_spellings_give_the_same_node(self):
        for content in (
            HEADER + "a,16,32768,2000",
            "\ufeffName;CPUs;Memory;Disk\r\na;16,0;32 768;2000\r\n",
            "Our racks, May\n\nname\tcpus\tmemory\tdisk\n\t\t\t\na\t16\t32768\t2000\n",
            "sep=;\ndisk;name;memory;cpus;notes\n# new\n2000;a;32768;16;big, loud\n",
            'name, cpus, memory, disk,\n a , 16.0, "32,768", "2,000",\n',
            HEADER + "a,1.6E+01,32768,2000\n" + HEADER,
        ):
            self.assertEqual([Node("a", 16, 32768, 2000)], self.read(content), content)

    def test_zone_and_use_are_optional_in_each_row(self):
        content = "name,cpus,memory,disk,Zone,Used Memory\na,2,9,9,east,5\nb,2,9,9\n"
        self.assertEqual(
            [Node("a", 2, 9, 9, "east", [Resident(0, 5, 0)]), Node("b", 2, 9, 9)],
            self.read(content),
        )

    def test_an_error_names_the_file_the_line_and_the_field(self):
        wide = "name,cpus,memory,disk,zone,used_cpus\n"
        for content, message in (
            ("", "line 1: the header has no column name, cpus"),
            ("name,cpus,ram,disk\n", "line 1: the header has no column memory"),
            (HEADER, "there are no nodes"),
            (HEADER + "\na,two,1,1", "line 3: cpus is 'two'"),
            (HEADER + "a,1.5,1,1", "line 2: cpus is '1.5'"),
            (HEADER + "a,1,32.000,1", "line 2: memory is '32.000'"),
            (HEADER + "a,1,32 GB,1", "line 2: memory is '32 GB': write a whole number"),
            (HEADER + "a,1,32,768,1", "line 2: 5 fields for 4 columns"),
            (HEADER + "a,0,1,1", "line 2: cpus is 0"),
            (HEADER + "a,1,1,3000000000", "line 2: disk is 3000000000"),
            (HEADER + "a,1,1", "line 2: disk is empty"),
            (HEADER + "../a,1,1,1", "line 2: name '../a'"),
            (HEADER + "a,1,1,1\nA,1,1,1", "line 3: name A is taken"),
            (HEADER + "a,1,1,1\nTotal,1,1,1", "line 3: name Total looks like"),
            (wide + "a,1,1,1,,2", "line 2: used_cpus is 2, but cpus is 1"),
            (wide + "a,1,1,1,east\nb,1,1,1,East", "line 3: zone East is spelt east"),
            (wide.replace("used_cpus", "used_cpu"), "line 1: is the column used_cpu"),
            (HEADER.encode("utf-16"), "not UTF-8"),
        ):
            error = self.assertRaises(SandboxError, self.read, content)
            self.assertIn(f"nodes.csv: {message}", str(error))


class TestArguments(testtools.TestCase):
    def test_nodes_are_numbered_in_the_order_given(self):
        self.assertEqual(
            [Node("node-1", 1, 2, 3), Node("node-2", 1, 2, 3), Node("node-3", 4, 5, 6)],
            nodes.expand(["2x1:2:3", "4:5:6"]),
        )

    def test_bad_nodes_are_quoted_in_the_error(self):
        for text in ("", "3x16", "0x1:1:1", "1x0:1:1", "1x1:1:-1", "1x1:1G:1"):
            error = self.assertRaises(SandboxError, nodes.expand, [text])
            self.assertIn(repr(text), str(error))

    def test_hardware_that_a_node_cannot_have_is_an_error(self):
        for fields, message in (
            ({"threads": 0}, "threads is 0"),
            ({"threads": 3}, "into whole cores"),
            ({"threads": 2, "numa_cells": 1, "dedicated_cpus": 3}, "into whole cores"),
            ({"huge_pages": 512}, "huge_pages needs numa_cells"),
            ({"huge_pages": 2048, "numa_cells": 1}, "as much memory"),
            ({"sriov_functions": -1}, "sriov_functions is -1"),
        ):
            error = self.assertRaises(SandboxError, Node, "a", 8, 1024, 1, **fields)
            self.assertIn(message, str(error))

    def test_a_host_with_devices_has_one_node(self):
        pair = [Node("a", 1, 1, 1, pci_devices=1), Node("b", 1, 1, 1, host="a")]
        error = self.assertRaises(SandboxError, nodes.check, pair, 1)
        self.assertIn("a has devices", str(error))

    def test_a_repeated_option_keeps_every_value(self):
        self.assertEqual(
            {"pci": {"alias": ['{"a": "=."}', "b"]}, "DEFAULT": {"debug": ["true"]}},
            ini.parse_overrides(
                ['pci.alias={"a": "=."}', "pci.alias=b", "default.debug=true"]
            ),
        )

    def test_an_option_is_one_line_with_a_section(self):
        for text in ("debug=true", "DEFAULT.debug", "a.b=c\n[d]"):
            error = self.assertRaises(SandboxError, ini.parse_overrides, [text])
            self.assertIn("SECTION.OPTION=VALUE", str(error))

    def test_an_option_with_a_prefix_is_for_that_service_alone(self):
        options = ("a.b=x/y", "scheduler/a.c=1", "scheduler/a.c=2", "scheduler-2/a.c=3")
        settings = Settings("servers", options=options, schedulers=2)
        self.assertEqual({"a": {"b": ["x/y"]}}, overrides.shared(settings))
        self.assertEqual(
            [{}, {}, {"a": {"c": ["1", "2"]}}, {"a": {"c": ["3"]}}, {}],
            [overrides.own(settings, name) for name in settings.nova_services],
        )

    def test_an_option_that_nothing_would_read_is_an_error(self):
        for text, message in (
            ("scheduler-2/a.b=c", "there is no service scheduler-2, only api, api-1,"),
            ("placement/a.b=c", "Placement takes only uwsgi.module"),
            ("uwsgi.module=a:b", "put api/ or placement/ before it"),
            ("api/debug=true", "SECTION.OPTION=VALUE"),
        ):
            settings = Settings("servers", options=[text])
            error = self.assertRaises(SandboxError, overrides.check, settings)
            self.assertIn(message, str(error))
