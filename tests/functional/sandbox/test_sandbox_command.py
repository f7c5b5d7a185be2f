"""``placeable-sandbox`` starts a cloud, and leaves no process behind."""

import contextlib
import os
import pathlib
import signal
import subprocess
import sys
import time

import fixtures
import psutil
import testtools

from placeable_plugin.sandbox import executables, installed
from placeable_plugin.sandbox.cloud import Sandbox
from placeable_plugin.sandbox.errors import SandboxError

COMMAND = str(pathlib.Path(sys.executable).with_name("placeable-sandbox"))


class CommandTestCase(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.dir = pathlib.Path(self.useFixture(fixtures.TempDir()).path).resolve()
        self.addCleanup(self.run_command, "down")

    def argv(self, command, *args):
        return [COMMAND, command, "--dir", str(self.dir), *args]

    def run_command(self, *args):
        return subprocess.run(self.argv(*args), capture_output=True, text=True)

    def processes(self):
        """Those that work in the directory, whether or not they are on record."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if pathlib.Path(process.cwd()).is_relative_to(self.dir):
                    found.append(process)
        return found

    def check_up_and_down(self, backend):
        file = self.dir / "nodes.csv"
        file.write_text("name,cpus,memory,disk,used_memory\nrack,4,8192,50,1000\n")
        nodes = ["--nodes", "2x1:512:5", "--nodes-file", str(file)]
        up = self.run_command("up", "--stock", "--backend", backend, *nodes)
        self.assertEqual(0, up.returncode, up.stderr)
        self.assertIn(str(self.dir / "clouds.yaml"), up.stdout)

        placement = Sandbox.attach(self.dir).caller("admin").placement
        for memory, hosts in ((512, 3), (7192, 1), (7193, 0)):
            found = placement.get(f"/resource_providers?resources=MEMORY_MB:{memory}")
            self.assertEqual(hosts, len(found.json["resource_providers"]))
        addresses = {
            connection.laddr.ip
            for process in self.processes()
            for connection in process.net_connections()
        }
        self.assertEqual({"127.0.0.1"}, addresses - {"::1"})
        self.assertIn("a sandbox is running", self.run_command("up").stderr)

        self.assertEqual(0, self.run_command("down").returncode)
        self.assertEqual([], self.processes())

    def interrupt_up(self, number, *args):
        up = subprocess.Popen(self.argv("up", "--stock", *args), stderr=subprocess.PIPE)
        self.addCleanup(up.kill)
        while up.poll() is None and len(self.processes()) < 3:
            time.sleep(0.1)
        up.send_signal(number)
        up.communicate()
        return up.returncode


class TestCommand(CommandTestCase):
    def test_the_cloud_runs_on_loopback_from_up_to_down(self):
        self.check_up_and_down("embedded")

    def test_ctrl_c_leaves_no_process(self):
        self.assertEqual(130, self.interrupt_up(signal.SIGINT))
        self.assertEqual([], self.processes())

    def test_a_killed_owner_leaves_no_process(self):
        self.assertEqual(-signal.SIGKILL, self.interrupt_up(signal.SIGKILL))
        psutil.wait_procs(self.processes(), timeout=30)
        self.assertEqual([], self.processes())

    def test_a_service_that_fails_is_quoted_and_leaves_no_process(self):
        bad = "filter_scheduler.enabled_filters=NoSuchFilter"
        up = self.run_command("up", "--stock", "--set", bad)
        self.assertEqual(1, up.returncode)
        self.assertIn("NoSuchFilter could not be found", up.stderr)
        self.assertEqual([], self.processes())

    def test_other_files_are_never_overwritten(self):
        (self.dir / "etc").mkdir()
        self.assertIn("etc is in the way", self.run_command("up").stderr)
        self.assertIn("is not a sandbox", self.run_command("down").stderr)
        self.assertEqual(["etc"], os.listdir(self.dir))

    def test_a_missing_program_is_named_with_its_package(self):
        error = self.assertRaises(SandboxError, executables.find, "no-such", "its-deb")
        self.assertIn("needs no-such, from the package its-deb", str(error))

    def test_a_missing_python_package_is_named_with_its_extra(self):
        error = self.assertRaises(SandboxError, installed.versions, ["no-such"], "its")
        self.assertIn("no-such is not installed", str(error))
        self.assertIn("'its' extra", str(error))

    def test_an_option_for_one_of_novas_services_needs_a_process_for_it(self):
        up = self.run_command("up", "--set", "api/quota.instances=2")
        self.assertEqual(1, up.returncode)
        self.assertIn("an option for api-1 alone needs the servers backend", up.stderr)


@testtools.skipUnless(
    os.environ.get("PLACEABLE_TEST_SERVERS") == "1", "run tools/test --servers"
)
class TestCommandOnServers(CommandTestCase):
    def test_the_cloud_runs_on_loopback_from_up_to_down(self):
        self.check_up_and_down("servers")
