"""Follows the operator guide, with the commands and files that its pages show."""

import itertools
import json
import pathlib
import re
import shlex
import textwrap

import sqlalchemy as sa

from placeable_plugin.sandbox import ini
from tests.functional import plugin
from tests.functional.base import Node, Resident
from tests.functional.plugin import GB, ROOT, shape

GUIDE = pathlib.Path(__file__).parents[3] / "doc" / "source" / "operator"
_BLOCK = re.compile(
    r"^\.\. (code-block|literalinclude):: (\S+)\n((?: {3}:.*\n)*)((?:\n| {3}.*\n)*)",
    re.M,
)
_SECTION = re.compile(r"(?m)^(\[.*\n)((?:(?!\[).*\n)*)")
FAILURE = 2


def section(page, title):
    """The text under the heading that begins with a title."""
    parts = re.split(r"(?m)^(.+)\n=+\n", (GUIDE / f"{page}.rst").read_text())
    (text,) = (
        body
        for heading, body in zip(parts[1::2], parts[2::2], strict=True)
        if heading.startswith(title)
    )
    return text


class TestOperatorGuide(plugin.PluginTestCase):
    stock = True
    options = ()

    def follow(self, page, title):
        """Run a section's commands, and merge its files into the cloud's."""
        blocks = _BLOCK.findall(section(page, title))
        self.assertTrue(blocks, title)
        for directive, argument, options, body in blocks:
            text = textwrap.dedent(body).strip()
            if directive == "literalinclude":
                text = (GUIDE / argument).read_text()
            if caption := re.search(":caption: (.*)", options):
                self.merge(caption[1], text)
            elif argument == "sql":
                for statement in text.splitlines():
                    self.sandbox.sql("placement", statement)
            else:
                for line in text.splitlines():
                    _, script, _, path, *words = shlex.split(line)
                    done = self.sandbox.run(script, pathlib.Path(path).name, *words)
                    self.assertEqual(0, done.returncode, done.stdout + done.stderr)

    def merge(self, name, text):
        path, shown = self.sandbox.site.etc / name, self.sandbox.site.run / "shown.ini"
        shown.write_text(text + "\n")
        self.originals.setdefault(name, path.read_text())
        if name == "api-paste.ini":  # Paste has a dialect of its own.
            sections = dict(_SECTION.findall(f"{path.read_text()}\n{text}\n"))
            path.write_text("".join(itertools.chain(*sections.items())))
        else:
            path.write_text(ini.render(ini.merge(ini.read(path), ini.read(shown))))

    def undo(self, name):
        (self.sandbox.site.etc / name).write_text(self.originals[name])

    def failures(self):
        """The advice of each check that fails, given both services' files."""
        placement = f"--config-file={self.sandbox.site.etc / 'placement.conf'}"
        done = self.sandbox.run(
            "placeable-status", "nova.conf", placement, "upgrade", "check", "--json"
        )
        self.assertEqual(FAILURE, done.returncode, done.stdout + done.stderr)
        checks = json.loads(done.stdout)["checks"]
        return {c["check"]: c["details"] for c in checks if c["result"]}

    def assert_failures(self, **advice):
        found = self.failures()
        found = {name.split()[0].lower(): text for name, text in found.items()}
        self.assertEqual(advice.keys(), found.keys(), found)
        for name, text in advice.items():
            self.assertIn(text, found[name])

    def assert_creates_work(self):
        self.servers.append(self.create(self.tenant_b, self.small))

    def test_the_plugin_goes_into_a_running_cloud_and_out_again(self):
        self.nodes(Node("node-1", 32, 64 * GB, 500, residents=[Resident(2, GB, 1)]))
        self.originals, self.servers, self.small = {}, [], self.size(1, 1)
        cloud, a = self.sandbox, self.tenant_a
        missing = {
            "ledger": "placeable-manage db sync",
            "placement": "placeable_plugin.ledger.wsgi",
            "scheduler": "Add PlaceableFilter",
            "api": "after keystonecontext",
        }
        self.assert_creates_work()
        self.assert_failures(**missing)

        self.follow("install", "Step 1")
        self.assert_creates_work()

        self.follow("install", "Step 2")
        cloud.restart("placement")
        self.assert_creates_work()
        # A common slip: this line alone replaces the default.
        ours = "placeable_plugin.scheduler.loader.all_filters"
        self.merge("nova.conf", f"[filter_scheduler]\navailable_filters = {ours}")
        self.assert_failures(
            scheduler="repeat nova.scheduler.filters.all_filters", api=missing["api"]
        )

        self.follow("install", "Step 3")
        cloud.restart("scheduler")
        self.assert_creates_work()

        self.follow("install", "Step 4")
        cloud.restart("api")
        self.assert_creates_work()
        self.follow("install", "Check the result")

        claim = self.book(a, shape(2, 2, 2))
        held = self.create(a, self.size(2, 2))
        self.assert_counts(claim, available=1, consumed=1)

        self.follow("remove", "Step 1")
        self.assertEqual([], a.compute.get(f"{ROOT}/claims").ok()["claims"])
        self.assert_creates_work()

        self.undo("api-paste.ini")
        cloud.restart("api")
        self.assertEqual(404, a.compute.get(ROOT).status)
        self.assert_creates_work()

        # The guide's other way to mount the filter, before the schedulers have it.
        module = re.search(
            r"placeable_plugin\.api\.wsgi:\w+", section("install", "Step 4")
        )
        self.merge("nova-api-uwsgi.ini", f"[uwsgi]\nmodule = {module[0]}")
        self.undo("nova.conf")
        cloud.restart("scheduler")
        self.assert_creates_work()
        self.assert_failures(
            scheduler=missing["scheduler"], api="The scheduler did not answer"
        )

        self.undo("nova-api-uwsgi.ini")
        cloud.restart("api")
        self.assertEqual(404, a.compute.get(ROOT).status)
        self.undo("placement-uwsgi.ini")
        cloud.restart("placement")
        self.assert_creates_work()

        self.follow("remove", "Step 5")
        tables = sa.inspect(cloud.backend.engine("placement")).get_table_names()
        self.assertEqual([], [name for name in tables if name.startswith("placeable")])
        self.assert_creates_work()
        self.delete(a, self.wait(a, held, "ACTIVE"))
        running = self.admin.compute.get("/servers?all_tenants=1&status=ACTIVE").ok()
        self.assertEqual(1 + len(self.servers), len(running["servers"]))
