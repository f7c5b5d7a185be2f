"""Runs every example of the user guide, as ``examples`` describes."""

import contextlib
import dataclasses
import io
import os
import pathlib
import re
import shlex

from placeable_plugin.sandbox import nodes
from tests.functional import base, clients, examples

_MANUAL = clients.CHECKOUT / "doc/source"
#: An operator's page is run too if it says which nodes its examples need.
PAGES = sorted(_MANUAL.glob("user/*.rst")) + sorted(
    page for page in _MANUAL.glob("operator/*.rst") if ".. nodes:" in page.read_text()
)
_PLAIN_OPENSTACK = re.compile(r"openstack [^$|<>;&`]*")


def _nodes(words):
    """Words such as ``pci_devices=2`` after the sizes set fields of every node."""
    pairs = (word.split("=") for word in words if "=" in word)
    hardware = {field: int(value) for field, value in pairs}
    plain = nodes.expand(word for word in words if "=" not in word)
    return [dataclasses.replace(node, **hardware) for node in plain]


class TestUserGuide(clients.ClientTestCase):
    options = (*clients.ClientTestCase.options, base.NUMA_AND_PCI)

    def follow(self, page):
        self.nodes("3x16:65536:500")
        self.status, namespace, unused = 0, {}, set()
        for block in examples.blocks(page.read_text()):
            where = f"{page.name}:{block.line}"
            if block.language == "nodes":
                self.nodes(*_nodes(block.body.split()))
            elif block.language == "console":
                for command, shown in examples.commands(block.body):
                    self.check_command(f"{where}: {command}", command, shown)
                    unused = {name for name in unused if name not in command}
            elif block.language == "python":
                with contextlib.redirect_stdout(io.StringIO()):
                    exec(compile(block.body, where, "exec"), namespace)
            elif block.language == "yaml" and block.caption:
                pathlib.Path(block.caption).write_text(block.body)
                unused.add(block.caption)
            elif block.language != "text":
                self.fail(f"{where}: {block.language} cannot be run")
        self.assertEqual(set(), unused, "no command uses these files")

    def check_command(self, where, command, shown):
        if _PLAIN_OPENSTACK.fullmatch(command):
            outcome = self.shell(shlex.split(command, comments=True)[1:])
        else:
            outcome = self.bash(command)
        self.status, output = outcome.code, outcome.err + outcome.out
        self.assertIsNone(examples.missing(shown, output), f"{where}\n{output}")
        self.assertTrue(shown or not outcome.code, f"{where}\n{output}")

    def bash(self, command):
        """Variables and ``$?`` carry over from one command to the next."""
        saved = self.directory / ".environment"
        script = (
            f"set -a -o pipefail; trap 'env -0 >{saved}' EXIT; "
            f"(exit {self.status})\n{command}"
        )
        outcome = self.execute("bash", "-c", script)
        variables = os.fsdecode(saved.read_bytes()).split("\0")[:-1]
        self.set_environment(dict(item.split("=", 1) for item in variables))
        return outcome


for _page in PAGES:
    setattr(
        TestUserGuide,
        f"test_the_examples_of_{_page.stem.replace('-', '_')}_work_as_shown",
        lambda self, page=_page: self.follow(page),
    )
