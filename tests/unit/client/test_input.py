"""What the clients make of shapes, options and answers, with no cloud involved."""

import argparse
import contextlib
import importlib.metadata
import io
import json
import pathlib
import shlex
import subprocess
import sys
import types
from unittest import mock

import fixtures
import requests
import testtools
from keystoneauth1 import exceptions as auth_exceptions
from openstack import exceptions as sdk_exceptions
from openstack.network.v2.network import Network
from osc_lib.exceptions import CommandError

from placeable_plugin import client
from placeable_plugin.client import Claim, difference, shapes, shapes_file
from placeable_plugin.client.exceptions import InvalidShape
from placeable_plugin.client.osc import columns
from tests.functional import examples

TWO = [{"flavor": "m1.large", "count": 3}, {"cpus": 4, "memory": 8192}]
YAML = "- flavor: m1.large\n  count: 3\n- cpus: 4\n  memory: 8192\n"
COMMANDS = {
    point.name.removeprefix("capacity_").replace("_", " "): point
    for point in importlib.metadata.entry_points(group="openstack.capacity.v1")
}
ID = "5a4db0c5-0000-4000-8000-00000000c1a1"
CLAIM = {"id": ID, "project_id": "ours", "holds": [], "warnings": [], "shapes": []}
FOUND = 200, {"claim": CLAIM}
BOOK = f"claim create ci --shape flavor=a --expires 1h --id {ID}"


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

    def test_networks_and_ports_read_as_people_write_them(self):
        for content in [
            "networks: [{uuid: a}, {port: b}, {uuid: a}]",
            "networks: [a, {port: b}, a]",
            "nics: [{net-name: a}, {port-id: b}, {Network: a}]",
            "network: a\nports: [b]\nnetworks: {uuid: a}",
            "- network=a,port=b,network=a",
        ]:
            networks = [{"uuid": "a"}, {"port": "b"}, {"uuid": "a"}]
            self.assertEqual([{"networks": networks}], self.read(content), content)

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
            ("- flavor: a\n  for_server:\n", "entry 1, for_server: it has no value"),
            ("- flavor=a,port=", "entry 1, ports: it has no value"),
            ("- networks: [{uuid: a, port: b}]", "entry 1, networks: {'port': 'b',"),
            (
                "- networks: [{fixed_ip: a}]",
                "entry 1, networks: {'fixed_ip': 'a'} must",
            ),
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
            "require-with-tag=db,boot_from_volume=no,port=p,network=n,for-server=s",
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
            "networks": [{"port": "p"}, {"uuid": "n"}],
            "for_server": "s",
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


def error(code, reason, transient=False, **fields):
    body = {"code": code, "reason": reason, "message": "No.", "transient": transient}
    return code, {"error": body | fields}


class CommandTestCase(testtools.TestCase):
    """Runs commands and the SDK on a cloud that gives the answers in ``answers``."""

    def setUp(self):
        super().setUp()
        self.answers, self.sent = [], []
        self.connection = mock.Mock()
        self.connection.compute.request = self.request
        self.connection.identity.find_project = lambda name, **_: mock.Mock(id=name)
        self.capacity = client.Capacity(self.connection)
        self.sleep = self.useFixture(fixtures.MockPatch("time.sleep")).mock

    def request(self, path, method, **_):
        response = requests.Response()
        if path == "/os-placeable":
            offered = ["placement-dry-run", "claim-shape-holds", "capacity-reports"]
            response.status_code, body = 200, {"capabilities": offered}
        else:
            self.sent.append(method)
            response.status_code, body = self.answers.pop(0)
        response.headers.update({"ETag": '"1"', "Retry-After": "1"})
        response.raw = io.BytesIO(json.dumps(body).encode())
        return response

    def command(self, name):
        self.out, self.err = io.StringIO(), io.StringIO()
        clients = mock.Mock(capacity=self.capacity, sdk_connection=self.connection)
        app = types.SimpleNamespace(
            client_manager=clients, stdout=self.out, stderr=self.err
        )
        return COMMANDS[name].load()(app, None)

    def execute(self, line, *answers):
        """Run a command. Return its exit code, as ``openstack`` would."""
        self.answers, self.sent = list(answers), []
        (name,) = (name for name in COMMANDS if line.startswith(name))
        command = self.command(name)
        words = shlex.split(line.removeprefix(name))
        try:
            with contextlib.redirect_stderr(self.err):
                return command.run(command.get_parser(name).parse_args(words))
        except SystemExit as stop:
            return stop.code
        except (CommandError, sdk_exceptions.SDKException) as failure:
            print(failure, file=self.err)
            return 1

    def assert_exits(self, code, text, line, *answers):
        """The command uses just these answers, and ends by saying this."""
        self.assertEqual(code, self.execute(line, *answers), self.err.getvalue())
        self.assertIn(text, "\n".join(self.err.getvalue().splitlines()[-2:]))
        self.assertEqual([], self.answers)


class TestNoOptionIsIgnored(CommandTestCase):
    def test_every_option_with_a_value_keeps_a_second_or_refuses_it(self):
        values = {"--limits": "cpus=1", "--match-metadata": "k=v"}
        refused = set()
        for name in COMMANDS:
            for action in self.command(name).get_parser(name)._actions:
                lists = isinstance(action, argparse._AppendAction)
                if action.option_strings and action.nargs != 0 and not lists:
                    option = action.option_strings[-1]
                    value = next(iter(action.choices or [values.get(option, "1")]))
                    line = f"{name} {action.option_strings[0]} {value} {option} {value}"
                    self.assert_exits(2, "may be given only once", line)
                    self.assertIn(f"{option}: ", self.err.getvalue().splitlines()[-1])
                    refused.add(option)
        self.assertLess({"--drain-host", "--project", "--format", "--wait"}, refused)

    def test_an_option_that_cannot_apply_is_named_before_any_request(self):
        for line, code, text in [
            ("claim show ci --project-domain d", 1, "--project-domain applies only"),
            ("claim list --all-projects --project p", 1, "--all-projects cannot"),
            ("event list --all-projects --claim ci", 1, "--all-projects cannot"),
            ("check --drain-host h --project p", 1, "--drain-host cannot"),
            ("claim set ci --match any --match-user u", 1, "--match cannot"),
            ("claim list --sort-descending", 1, "only with --sort-column"),
            ("claim list -f json --max-width 80", 1, "only with --format table"),
            ("node list --noindent", 1, "only with --format json"),
            (f"{BOOK} -c id -c size", 1, "--column size: there is no such"),
            ("claim rebook ci -c size", 1, "--column size: there is no such"),
            ("claim create ci --expires 1h --id ''", 2, "--id: its value is empty"),
            ("claim set ci --limits ''", 2, "--limits: its value is empty"),
        ]:
            self.assert_exits(code, text, line)

    def test_a_list_refuses_a_column_that_it_lacks(self):
        empty = 200, {"claims": []}
        self.assert_exits(1, "--column Shapes", "claim list -c ID -c Shapes", empty)
        self.assert_exits(1, "--sort-column x", "claim list --sort-column x", empty)
        self.assert_exits(0, "", "claim list --long -c shapes -c expires_at", empty)
        self.assert_exits(0, "", f"hold list {ID} -c ID -c Host", FOUND)

    def test_a_claim_of_another_project_than_the_one_named_is_left_alone(self):
        for name in (
            *("claim show", "claim rebook", "claim delete", "hold list"),
            *("claim set --expires 1h", "event list --claim"),
        ):
            line = f"{name} {ID} --project other"
            self.assert_exits(1, "belongs to project ours, not to other", line, FOUND)
        self.assert_exits(
            0, "", f"claim set {ID} --project ours --name n", FOUND, FOUND
        )

    def test_a_domain_that_cannot_be_looked_up_is_an_error(self):
        forbidden = sdk_exceptions.ForbiddenException
        self.connection.identity.find_domain.side_effect = forbidden
        line = "claim list --project p --project-domain d"
        self.assert_exits(1, "--project-domain cannot apply", line)

    def test_the_sdk_refuses_what_cannot_apply(self):
        for call in (
            lambda: self.capacity.check(drain_host="h", project_id="p"),
            lambda: list(self.capacity.claims(all_projects=True, project_id="p")),
            lambda: list(self.capacity.events(all_projects=True, project_id="p")),
        ):
            self.assertRaises(client.InvalidOption, call)


class TestNames(CommandTestCase):
    def setUp(self):
        super().setUp()
        self.connection.current_project_id = "ours"
        self.networks = self.connection.network.networks
        self.networks.return_value = [
            Network(id=f"{project}-net", name="n", project_id=project)
            for project in ("ours", "theirs")
        ]

    def test_a_name_means_the_network_of_the_project_that_is_acted_for(self):
        shape = {"networks": [{"uuid": "n"}, {"port": ID.upper()}]}
        for project, found in ((None, "ours-net"), ("theirs", "theirs-net")):
            self.assertEqual(
                [{"networks": [{"uuid": found}, {"port": ID}]}] * 2,
                self.capacity.resolve_shapes([shape, shape], project_id=project),
            )
        self.assertEqual(2, self.networks.call_count)
        self.connection.network.ports.assert_not_called()

    def test_a_name_that_does_not_mean_one_thing_stops_the_command(self):
        self.networks.return_value += [Network(id="shared", name="n", is_shared=True)]
        for line, text in [
            ("check --shape flavor=a,network=x", "=x, networks: no network is named"),
            (f"{BOOK} --shape flavor=a,network=n", "such as ours-net or shared"),
        ]:
            self.assert_exits(1, text, line)

    def test_a_look_up_that_fails_casts_no_doubt_on_a_booking(self):
        self.networks.side_effect = auth_exceptions.ConnectFailure("No Neutron.")
        self.assertRaises(
            auth_exceptions.ConnectFailure,
            self.execute,
            f"{BOOK} --shape flavor=a,network=n",
        )
        self.assertEqual([], self.sent)


class TestAnswers(CommandTestCase):
    def test_waiting_ends_at_the_first_answer_that_is_not_transient(self):
        full, never = error(507, "does_not_fit", True), error(507, "does_not_fit")
        self.assert_exits(3, "will not help", f"{BOOK} --wait 1h", full, never)
        self.assertEqual(1, self.sleep.call_count)
        never = 200, {"fits": False, "transient": False, "message": "No."}
        self.assert_exits(3, "", "check --shape flavor=a --wait 1h", never)
        self.assertEqual(1, self.sleep.call_count)

    def test_an_internal_error_gives_its_request_id_and_is_not_tried_again(self):
        fault = error(500, "internal_error", request_id="req-7")
        for line in (BOOK, "check --shape flavor=a"):
            self.assert_exits(1, "req-7", f"{line} --wait 1h", fault)
        self.answers = [fault]
        raised = self.assertRaises(client.InternalError, self.capacity.headroom)
        self.assertEqual("req-7", raised.request_id)

    def test_after_a_503_a_booking_finds_out_what_became_of_it(self):
        down = error(503, "unavailable", True)
        self.assert_exits(1, "Nothing was booked", BOOK, down, error(404, "not_found"))
        self.assert_exits(1, f"with --id {ID}", BOOK, down, down)
        self.assert_exits(1, "No.", BOOK, down, FOUND, error(409, "id_in_use"))
        self.assert_exits(0, "", f"{BOOK} -f value -c id", down, FOUND, FOUND)
        self.assertEqual(["POST", "GET", "POST"], self.sent)
        self.assertEqual(f"{ID}\n", self.out.getvalue())

    def test_a_hold_shows_its_devices_its_server_and_its_flag(self):
        hold = {"id": "h", "cpus": 1, "memory": 2, "disk": 3, "state": "available"}
        hold |= {"server_id": None, "displaced": None, "for_server": "s"}
        hold |= {"overbooked": True, "flag": "ineligible"}
        hold["resources"] = {"VCPU": 1, "MEMORY_MB": 2, "DISK_GB": 3, "pci:gpu": 2}
        found = 200, {"claim": CLAIM | {"holds": [hold]}}
        for line, text in [
            ("claim show", "h 1/2/3 pci:gpu=2 available for s (ineligible)"),
            ("hold list", "| pci:gpu=2 | s | ineligible |"),
        ]:
            self.assert_exits(0, "", f"{line} {ID}", found)
            self.assertIn(text, " ".join(self.out.getvalue().split()))

    def test_nodes_are_listed_by_a_device_that_only_some_have(self):
        room = {"capacity": 4, "used": 1, "held": 1, "free": 2}
        nodes = [{"host": "a", "other": {"pci:1:2": room}}, {"host": "b", "other": {}}]
        report = 200, {"nodes": nodes, "excluded": {}}
        line = "node list -f value --resource-class"
        self.assert_exits(0, "", f"{line} pci:1:2 --sort-column 'pci:1:2 Free'", report)
        self.assertEqual("b 0 0 0 None\na 1 1 2 None\n", self.out.getvalue())
        self.assert_exits(1, "the nodes have pci:1:2.", f"{line} gpu", report)

    def test_a_flavor_that_could_not_be_counted_is_not_shown_as_full(self):
        odd = {"fits": None, "unfragmented": None, "error": "internal_error"}
        flavors = [{"name": "gpu", **odd}, {"name": "a", "fits": 0, "unfragmented": 1}]
        self.assert_exits(
            0,
            "gpu could not be counted: internal_error",
            "headroom list -f json -c Fits -c Error --sort-column Fits",
            (200, {"flavors": flavors}),
        )
        self.assertEqual(
            [{"Fits": 0, "Error": None}, {"Fits": None, "Error": "internal_error"}],
            json.loads(self.out.getvalue()),
        )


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
