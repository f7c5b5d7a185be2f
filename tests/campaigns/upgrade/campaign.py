"""Rolls a busy cloud from an earlier release to this checkout, a process at a time."""

import argparse
import functools

from placeable_plugin.sandbox.cloud import Sandbox
from placeable_plugin.sandbox.site import Settings
from tests.campaigns.load import cloud
from tests.campaigns.load.findings import Findings
from tests.campaigns.load.invariants import Invariants
from tests.campaigns.upgrade import releases, rules, workers
from tests.campaigns.upgrade.calls import Calls
from tests.campaigns.upgrade.holds import NODES, Holds
from tests.campaigns.upgrade.installation import Installation
from tests.campaigns.upgrade.servers import Servers
from tests.campaigns.upgrade.traffic import Traffic

FIRST_RELEASE = "d5326a2"
SETTINGS = Settings(
    "servers",
    options=(*cloud.OPTIONS, *workers.OPTIONS),
    apis=workers.COUNT,
    schedulers=workers.COUNT,
    placements=workers.COUNT,
)
#: The fewest ordinary creates between the end of one step and the start of the next.
CREATES_AFTER_A_STEP = 4
_ROW = "{:12} {:>8} {:>6} {:>6}  {}"


def main(argv):
    args = _parse(argv)
    findings = Findings(functools.partial(print, flush=True))
    with cloud.directory() as scratch:
        old = releases.from_git(args.revision, scratch)
        new = releases.from_checkout(scratch)
        findings.say(f"Starting a cloud on {old.name}")
        with old.in_use():
            sandbox = Sandbox.up(args.dir or scratch / "cloud", NODES, SETTINGS)
        with sandbox:
            upgrade = Upgrade(sandbox, findings, old)
            if args.sabotage:
                upgrade.installation.manage(old, "guard", "suspend", "--for", "1h")
            upgrade.roll(new)
    upgrade.print_steps()
    return findings.report(rules.UpgradeRule)


def _parse(argv):
    parser = argparse.ArgumentParser(prog="tools/campaign upgrade", description=__doc__)
    parser.add_argument(
        "--from",
        dest="revision",
        default=FIRST_RELEASE,
        help=f"the commit to upgrade from (default: {FIRST_RELEASE})",
    )
    parser.add_argument(
        "--sabotage",
        action="store_true",
        help="suspend the guard, to show that the checks notice",
    )
    parser.add_argument(
        "--dir", help="keep the cloud's logs and databases here (default: discard them)"
    )
    return parser.parse_args(argv)


class Upgrade:
    def __init__(self, sandbox, findings, old):
        """Fill the ledger of a cloud that runs the old release."""
        self._sandbox, self._findings = sandbox, findings
        admin, servers = sandbox.caller("admin"), Servers(sandbox, findings)
        small = cloud.add_flavor(sandbox, 1)
        self.installation = Installation(sandbox, findings, old)
        self._holds = Holds(sandbox, findings, servers)
        self._calls = Calls(admin, findings, self._holds, small)
        self._traffic = Traffic(servers, findings, admin.new_user(), small)
        #: For each step: its name, ordinary creates, calls, 503s and held create.
        self._steps = []

    def roll(self, new):
        installation = self.installation
        with self._traffic.running():
            self._check("before", mixed=False)
            installation.sync_schema(new)
            self._check("db sync", mixed=True)
            for service in installation.services:
                # Stock Nova also fails a request whose process ends under it.
                with self._traffic.paused():
                    self._sandbox.stop(service)
                installation.start(service, new)
                self._check(service, mixed=service != installation.services[-1])
        self._holds.check_hold_comes_back()
        with new.in_use():
            Invariants(self._sandbox, self._findings).audit()
        installation.check_status(new)

    def print_steps(self):
        print(_ROW.format("Step", "Creates", "Calls", "503s", "Held create"))
        for step in self._steps:
            print(_ROW.format(*step))
        totals = [sum(step[column] for step in self._steps) for column in (1, 2, 3)]
        print(_ROW.format("In all", *totals, "").rstrip())
        print(f"Creates were paused for {self._traffic.seconds_paused:.0f} s in all.")

    def _check(self, step, *, mixed):
        self._findings.say(f"Checking: {step}")
        enough = self._traffic.creates + CREATES_AFTER_A_STEP
        held = "built" if self._holds.create_as_owner(mixed=mixed) else "refused"
        statuses = self._calls.check(mixed=mixed)
        self._holds.check()
        self._traffic.wait_for(enough)
        # Last, so that it sees the modules that are imported on first use.
        self.installation.check()
        creates = self._traffic.creates - sum(step[1] for step in self._steps)
        self._steps.append((step, creates, statuses.total(), statuses[503], held))
