"""``placeable-manage`` and ``placeable-status``."""

import json
import pathlib
import subprocess
import sys

import fixtures

from tests.functional import plugin
from tests.functional.plugin import ROOT, shape

#: Runs a command as if one package were not installed.
WITHOUT = """
import importlib, sys
sys.modules[sys.argv.pop(1)] = None
sys.exit(importlib.import_module("placeable_plugin.cmd." + sys.argv.pop(1)).main())
"""


class TestCommands(plugin.PluginTestCase):
    def run_without(self, package, command, file, *words, status=0):
        config = f"--config-file={self.sandbox.site.etc / file}"
        argv = [sys.executable, "-c", WITHOUT, package, command, config, *words]
        done = subprocess.run(argv, capture_output=True, text=True)
        self.assertEqual(status, done.returncode, done.stdout + done.stderr)
        return done

    def manage(self, *words, status=0):
        return self.run_without(
            "nova", "manage", "placement.conf", *words, status=status
        ).stdout

    def test_the_version_is_that_of_the_schema(self):
        ((revision,),) = self.sandbox.sql(
            "placement", "SELECT * FROM placeable_version"
        )
        self.assertEqual(f"{revision}\n", self.manage("db", "version"))

    def test_ending_all_claims_frees_every_projects_room(self):
        self.nodes("1x4:8192:100")
        self.book(self.tenant_a, shape(2, 1))
        self.book(self.tenant_b, shape(2, 1))
        self.manage("claims", "end", status=2)
        self.assertIn("Ended 2 claims", self.manage("claims", "end", "--all"))
        self.assertTrue(self.ask(self.admin, shape(4, 1))["fits"])
        self.assertEqual(1, len(self.events(self.tenant_b, "ended")))
        self.assertEqual([], self.tenant_a.compute.get(f"{ROOT}/claims").ok()["claims"])

    def test_the_audit_passes_a_sound_ledger_and_names_each_fault(self):
        self.nodes("1x8:16384:100")
        names = ("used", "short", "bent", "orphan", "ended")
        claim = {
            name: self.book(self.tenant_a, shape(1, 1), name=name) for name in names
        }
        server = self.create(self.tenant_a, self.size(1, 1))
        self.book(self.tenant_b, shape(2, 1))
        self.update_provider(
            "node-1", "inventories", lambda old: old | {"VCPU": {"total": 6}}
        )
        sound = self.manage("audit")
        self.assertIn("6 claims and 6 holds: 0 faults, 1 warnings", sound)
        self.assertIn("overbooked by 1 VCPU", sound)

        key = "(SELECT id FROM placeable_claims WHERE uuid = :id)"
        for name, statement in {
            "used": "UPDATE placeable_claims SET project_id = x'78' WHERE uuid = :id",
            "short": f"DELETE FROM placeable_holds WHERE claim_id = {key}",
            "bent": f"UPDATE placeable_amounts SET amount = 2 WHERE claim_id = {key}",
            "orphan": "DELETE FROM placeable_claims WHERE uuid = :id",
            "ended": "UPDATE placeable_claims SET ended_at = created_at "
            "WHERE uuid = :id",
        }.items():
            self.sandbox.sql("placement", statement, id=claim[name]["id"])
        found = self.manage("audit", status=3)
        for fault in (
            f"server {server['id']} of another project",
            f"Claim {claim['short']['id']} does not have the holds",
            "is booked for no hold",
            f"Hold {claim['bent']['holds'][0]['id']} is available, and books the wrong",
            f"Hold {claim['orphan']['holds'][0]['id']} belongs to no claim",
            f"Claim {claim['ended']['id']} has ended, but",
        ):
            self.assertIn(fault, found)

    def test_manage_says_where_to_run_it_if_placement_is_not_installed(self):
        done = self.run_without("placement", "manage", "nova.conf", "audit", status=1)
        self.assertIn("Placement is not installed here", done.stderr)

    def test_status_checks_whichever_host_is_installed(self):
        hooks = ["Placement hook", "Scheduler hook", "API hook"]
        for absent, file, expected in (
            ("nova", "placement.conf", ["Placement version", "Ledger schema"]),
            ("placement", "nova.conf", ["Nova version", *hooks]),
        ):
            done = self.run_without(
                absent, "status", file, "upgrade", "check", "--json"
            )
            checks = json.loads(done.stdout)["checks"]
            self.assertEqual(expected, [check["check"] for check in checks])

    def test_status_warns_of_an_unknown_version(self):
        found_first = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        record = found_first / "openstack_placement-99.0.0.dist-info"
        record.mkdir()
        (record / "METADATA").write_text("Name: openstack-placement\nVersion: 99.0.0\n")
        self.nodes()
        self.useFixture(fixtures.EnvironmentVariable("PYTHONPATH", str(found_first)))
        done = self.run_without(
            "nova", "status", "placement.conf", "upgrade", "check", "--json", status=1
        )
        self.assertIn("not 99.0.0", done.stdout)

    def test_status_names_what_a_host_lacks(self):
        done = self.run_without(
            "placement.wsgi",
            "status",
            "placement.conf",
            "upgrade",
            "check",
            "--json",
            status=2,
        )
        self.assertIn("lacks placement.wsgi:init_application", done.stdout)


class TestMisplacedFilter(plugin.PluginTestCase):
    def test_creates_work_and_the_mistake_is_named(self):
        self.nodes("1x4:8192:100")
        paste = self.sandbox.site.etc / "api-paste.ini"
        text = paste.read_text()
        paste.write_text(
            text.replace("keystonecontext placeable", "placeable keystonecontext")
        )
        self.sandbox.restart("api")
        self.create(self.tenant_a, self.size(1, 1))
        error = self.assert_error(
            self.admin.compute.get(ROOT), 500, reason="internal_error", transient=False
        )
        self.assertIn("after keystonecontext", error["message"])
