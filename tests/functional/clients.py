"""Runs the SDK, ``openstack`` and ``ansible-playbook`` against the sandbox."""

import contextlib
import io
import json
import logging
import os
import pathlib
import shlex
import subprocess
import sys
import typing

import fixtures
import openstack
import yaml

from placeable_plugin.client import Capacity
from tests.functional import plugin

CHECKOUT = pathlib.Path(__file__).parents[2]
#: Where tools/test and tox install tests/collections.txt.
COLLECTIONS = pathlib.Path(sys.prefix, "collections")


class Outcome(typing.NamedTuple):
    code: int
    out: str
    err: str


class ClientTestCase(plugin.PluginTestCase):
    """Each test runs in an empty directory, with tenant-a as its cloud."""

    options = (*plugin.PluginTestCase.options, "placeable.retry_after=1")

    def setUp(self):
        super().setUp()
        self.directory = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.enterContext(contextlib.chdir(self.directory))
        environment = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("OS_", "ANSIBLE_", "CLIFF_"))
        } | {
            "PATH": f"{pathlib.Path(sys.executable).parent}:{os.environ['PATH']}",
            "OS_CLIENT_CONFIG_FILE": str(self._sandbox.site.clouds_yaml),
            "OS_CLIENT_SECURE_FILE": os.devnull,
            "OS_CLOUD": "tenant-a",
            "ANSIBLE_COLLECTIONS_PATH": f"{CHECKOUT}:{COLLECTIONS}",
            "ANSIBLE_HOME": str(self.directory / ".ansible"),
            "ANSIBLE_REMOTE_TMP": str(self.directory / ".ansible"),
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_LOCALHOST_WARNING": "false",
            "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
        }
        self.addCleanup(self.set_environment, dict(os.environ))
        self.set_environment(environment)

    @staticmethod
    def set_environment(environment):
        os.environ.clear()
        os.environ.update(environment)

    def connect(self, cloud="tenant-a", **options):
        return self.enterContext(openstack.connect(cloud=cloud, **options))

    def sdk(self, cloud="tenant-a"):
        return Capacity(self.connect(cloud))

    def execute(self, *command, **environment):
        """Run a real executable."""
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=os.environ | environment,
            timeout=900,
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    def shell(self, arguments):
        """Run ``openstack`` in this process, which saves a second of imports."""
        from openstackclient import shell
        from osc_lib import clientmanager

        # The shell expects a process to itself: it keeps clients and log handlers.
        for attribute in vars(clientmanager.ClientManager).values():
            if isinstance(attribute, clientmanager.ClientCache):
                attribute._handle = None
        out, err = io.StringIO(), io.StringIO()
        with (
            fixtures.LogHandler(logging.NullHandler(), level=logging.WARNING),
            fixtures.MonkeyPatch("logging.root.handlers", []),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            try:
                code = shell.main(arguments)
            except SystemExit as stop:
                code = stop.code
        return Outcome(code, out.getvalue(), err.getvalue())

    def capacity(self, line, cloud="tenant-a", code=0):
        """Run ``openstack capacity LINE``, which must exit with ``code``."""
        outcome = self.shell(["--os-cloud", cloud, "capacity", *shlex.split(line)])
        self.assertEqual(code, outcome.code, outcome)
        return outcome

    def data(self, line, cloud="tenant-a", code=0):
        return json.loads(self.capacity(f"{line} -f json", cloud, code).out)

    def play(self, *tasks):
        """Run a playbook of these tasks, which must pass. Return each one's result."""
        book = [{"hosts": "localhost", "gather_facts": False, "tasks": list(tasks)}]
        pathlib.Path("play.yml").write_text(yaml.safe_dump(book))
        outcome = self.execute(
            "ansible-playbook", "play.yml", ANSIBLE_STDOUT_CALLBACK="ansible.posix.json"
        )
        self.assertEqual(0, outcome.code, outcome.err + outcome.out[-3000:])
        (played,) = json.loads(outcome.out)["plays"]
        return [task["hosts"]["localhost"] for task in played["tasks"]]

    def displace(self, claim, host):
        """Take a host out of service until a hold of the claim is displaced."""
        self.update_service(host, status="disabled")
        self.wait_for(lambda: self.show(claim)["counts"]["displaced"])
        self.update_service(host, status="enabled")
