"""The operator's side of an upgrade: which release each part has, and the commands."""

import pathlib

from placeable_plugin.sandbox.site import kind_of, numbered
from tests.campaigns.upgrade.rules import UpgradeRule

#: The package that a service cannot be running the plugin without.
_PACKAGES = {"placement": "ledger", "scheduler": "scheduler", "api": "api"}


class Installation:
    def __init__(self, sandbox, findings, release):
        self._sandbox, self._findings = sandbox, findings
        settings = sandbox.site.settings
        #: In the order in which the operator's guide restarts them.
        self.services = [
            *settings.placement_workers,
            *settings.scheduler_hosts,
            *numbered("api", settings.apis),
        ]
        self._releases = dict.fromkeys(self.services, release)
        self._synced_by = release

    def manage(self, release, *args):
        """Run ``placeable-manage``, which must succeed."""
        with release.in_use():
            done = self._sandbox.placeable_manage(*args)
        if done.returncode:
            raise RuntimeError(f"placeable-manage {' '.join(args)}: {done.stderr}")

    def sync_schema(self, release):
        self.manage(release, "db", "sync")
        self._synced_by = release

    def start(self, service, release):
        with release.in_use():
            self._sandbox.start(service)
        self._releases[service] = release

    def check(self):
        """Compare the schema, and what each service has imported, with the plan."""
        query = "SELECT version_num FROM placeable_version"
        ((schema,),) = self._sandbox.sql("placement", query)
        wanted = self._synced_by.schema
        self._findings.check(
            UpgradeRule.SCHEMA, schema == wanted, f"{schema}, not {wanted}"
        )
        seen = ", ".join(map(self._check_code, self.services))
        self._findings.say(f"schema {schema}; modules imported: {seen}")

    def check_status(self, release):
        for file in ("placement.conf", "nova.conf"):
            with release.in_use():
                done = self._sandbox.run("placeable-status", file, "upgrade", "check")
            self._findings.check(
                UpgradeRule.STATUS, not done.returncode, done.stdout + done.stderr
            )

    def _check_code(self, service):
        release = self._releases[service]
        record = release.imports / str(self._sandbox.processes.find(service).pid)
        files = dict(line.split(" ", 1) for line in record.read_text().splitlines())
        foreign = [
            file
            for file in files.values()
            if not pathlib.Path(file).is_relative_to(release.directory)
        ]
        package = f"placeable_plugin.{_PACKAGES[kind_of(service)]}"
        right = self._findings.check(
            UpgradeRule.CODE,
            package in files and not foreign,
            f"{service} should have {package} and all else from {release.name}, "
            f"and has {len(files)} modules, with {foreign[:3]} from elsewhere",
        )
        return f"{service} {len(files)} {release.directory.name if right else 'WRONG'}"
