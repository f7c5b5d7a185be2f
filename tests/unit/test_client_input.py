"""What the clients make of shapes, with no cloud involved."""

import pathlib
import subprocess
import sys

import fixtures
import testtools

from placeable_plugin.client import Claim, difference, shapes, shapes_file
from placeable_plugin.client.exceptions import InvalidShape
from placeable_plugin.client.osc import columns
from tests.functional import examples

TWO = [{"flavor": "m1.large", "count": 3}, {"cpus": 4, "memory": 8192}]
YAML = "- flavor: m1.large\n  count: 3\n- cpus: 4\n  memory: 8192\n"


class TestShapesFile(testtools.TestCase):
    def read(self, content):
        path = pathlib.Path(self.useFixture(fixtures.TempDir()).path, "s.yaml")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [shape for _, shape in shapes_file.read(str(path))]

    def test_files_read_as_people_write_them(self):
        for content in [
            YAML,
            YAML.replace("\n", "\r\n").encode("utf-8-sig"),
            YAML.encode("utf-16"),
            f"# runners\n---\nShapes:\n{YAML}-\n...\n",
            "flavor: m1.large\ncount: '3'\nimage:\n---\nvCPUs: 4.0\nRAM: 8 GiB\n",
            "- flavor=m1.large,count=3\n- <<: {cpus: 1, memory: 8G}\n  cpus: 4\n",
            '{"shapes": [\n\t{"flavor": "m1.large", "count": 3},\n'
            '\t{"cpus": 4, "memory": 8192.0}]}',
            '[{"flavor": "m1.large", "count": 3,}, {"cpus": 4, "memory": "8192"},]',
        ]:
            self.assertEqual(TWO, self.read(content), content)

    def test_text_that_looks_like_a_number_or_a_flag_stays_text(self):
        self.assertEqual(
            [
                {
                    "flavor": "010",
                    "count": 10,
                    "availability_zone": "no",
                    "tags": ["1.10"],
                }
            ],
            self.read("- {flavor: 010, count: 010, zone: no, tags: 1.10}"),
        )

    def test_a_wrong_value_names_its_file_entry_and_field(self):
        for content, message in [
            (YAML.replace("8192", "8.192"), "entry 2, memory: '8.192' is not a whole"),
            (YAML.replace("8192", "8,192"), "entry 2, memory: '8,192' is not a whole"),
            (YAML.replace("8192", "8.000"), "entry 2, memory: '8.000' is not a whole"),
            (YAML.replace("3", "1.5"), "entry 1, count: '1.5' is not a whole"),
            (YAML.replace("3", "3G"), "entry 1, count: '3G' is not a whole"),
            ('[{"flavor": "a", "count": true}]', "entry 1, count: True is not"),
            (YAML.replace("count", "cuont"), "entry 1: 'cuont' is not a field"),
            ("- {memory: 1, ram: 2}", "entry 1, memory: it is given twice"),
            ("- affinity: {cpus: 2}", "entry 1, affinity: "),
            ("- disk_spec: [{type: ssd}]", "entry 1, disk_spec: a disk has only"),
            ("- [a]", "entry 1: ['a'] is not a shape"),
            ("- flavor: a\n  flavor: b\n", "line 2: flavor is given twice"),
            ('[{"count": 1,\n"count": 2}]', "line 2: count is given twice"),
            ("- flavor: a\n\tcount: 2\n", "line 2: indent with spaces"),
            ("- flavor:\xa0a\n  count: 2\n", "line 1: replace the no-break space"),
            ("- flavor: a\n  count:\n", "entry 1, count: it has no value"),
        ]:
            error = self.assertRaises(InvalidShape, self.read, content)
            self.assertIn(f"s.yaml, {message}", str(error))

    def test_a_file_with_nothing_to_read_says_so(self):
        for content, message in [
            ("# later\n", "it has no shapes"),
            ("- flavor: é".encode("latin-1"), "it is not UTF-8"),
        ]:
            self.assertIn(
                message, str(self.assertRaises(InvalidShape, self.read, content))
            )
        error = self.assertRaises(InvalidShape, shapes_file.read, "absent.yaml")
        self.assertEqual("absent.yaml: No such file or directory", str(error))


class TestShapes(testtools.TestCase):
    def test_the_text_of_a_shape_reads_back(self):
        shape = shapes.from_text(
            "cpus=2, memory=1.5G,disk_spec=1T,disk_spec=5,spread,tag=a,tag=b=c,"
            "require-with-tag=db,boot_from_volume=no",
            "here",
        )
        expected = {
            "cpus": 2,
            "memory": 1536,
            "disk_spec": [{"size": 1024}, {"size": 5}],
            "spread": True,
            "tags": ["a", "b=c"],
            "affinity": {"require_with_tag": ["db"]},
            "boot_from_volume": False,
        }
        self.assertEqual(expected, shape)
        self.assertEqual(expected, shapes.from_text(shapes.to_text(shape), "here"))

    def test_growth_is_what_no_hold_or_running_server_covers(self):
        claim = Claim.existing(
            shapes=[{"flavor": "a", "count": 3}],
            holds=[
                {"entry": 0, "server_id": "held"},
                {"entry": 0},
                {"entry": 0, "displaced": {"reason": "disabled"}},
            ],
        )
        wanted = [
            {"flavor": "b"},
            {"flavor": "a", "count": 5, "servers": ["held", "new"]},
        ]
        for rebook, count in ((False, 1), (True, 2)):
            self.assertEqual(
                [{"flavor": "b", "count": 1}, {"flavor": "a", "count": count}],
                difference.growth(claim, wanted, rebook=rebook),
            )


class TestBars(testtools.TestCase):
    def test_no_part_of_a_node_is_rounded_away(self):
        for used, held, drawn in [
            (0, 0, ".................... 1000 free"),
            (1, 1, "#=.................. 998 free"),
            (999, 0, "###################. 1 free"),
            (1000, 250, "###############!!!!! 250 over"),
        ]:
            room = {"capacity": 1000, "used": used, "held": held}
            self.assertEqual(drawn, columns.bar(room | {"free": 1000 - used - held}))


class TestExamples(testtools.TestCase):
    def test_shown_output_must_be_printed_in_order(self):
        printed = f"+---+\n| id   | {'a' * 32} |\n| fits | True |\n"
        self.assertIsNone(
            examples.missing(f"| id | {'b' * 32} |\n...\n| fits ...", printed)
        )
        self.assertEqual(
            "| fits | False |", examples.missing("| fits | False |", printed)
        )
        self.assertEqual("| id ...", examples.missing("| fits ...\n| id ...", printed))


class TestImports(testtools.TestCase):
    def test_the_sdk_needs_nothing_that_openstacksdk_does_not_bring(self):
        script = (
            "import sys, openstack.connection; before = set(sys.modules);"
            "import placeable_plugin.client.shapes_file;"
            "new = {name.split('.')[0] for name in set(sys.modules) - before};"
            "print(*new - sys.stdlib_module_names)"
        )
        added = subprocess.check_output([sys.executable, "-c", script], text=True)
        self.assertEqual(["placeable_plugin"], added.split())
