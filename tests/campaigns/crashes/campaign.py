"""Kills each service at each step of an operation, and disturbs a cloud under load."""

import argparse
import contextlib
import functools

from placeable_plugin.sandbox.cloud import Sandbox
from placeable_plugin.sandbox.site import Settings
from tests.campaigns.crashes import trials
from tests.campaigns.crashes.proxy import Proxy
from tests.campaigns.crashes.rounds import CUT, Round
from tests.campaigns.crashes.storms import Storms
from tests.campaigns.load import cloud
from tests.campaigns.load.findings import Findings
from tests.campaigns.load.invariants import Invariants
from tests.campaigns.load.logs import Logs

FAULTS = (
    *("api", "conductor", "scheduler", "computes", "placement", "mariadb", "rabbitmq"),
    CUT,
)
#: No other service takes part in upkeep.
_UPKEEP_FAULTS = ("scheduler", "placement", "mariadb", CUT)
STORMS = {
    "kill-mariadb": ("kill", "mariadb"),
    "restart-mariadb": ("restart", "mariadb"),
    "kill-rabbitmq": ("kill", "rabbitmq"),
    "restart-rabbitmq": ("restart", "rabbitmq"),
    "lose-replies": ("lose", 0.05),
    "skew-api": ("skew", "api"),
    "skew-scheduler": ("skew", "scheduler"),
    "skew-placement": ("skew", "placement"),
}
_OPTIONS = (
    # So that a dead service is noticed in seconds.
    "DEFAULT.rpc_response_timeout=10",
    "placeable.scheduler_timeout=10",
    # A booking that is being held keeps its slot.
    "placeable.max_walks=16",
)


def main(argv):
    parser = argparse.ArgumentParser(prog="tools/campaign crashes", description=__doc__)
    for name, choices, text in (
        ("--faults", FAULTS, "what to kill at each step; cut hangs up on the caller"),
        ("--storms", list(STORMS), "what to do under load"),
    ):
        parser.add_argument(
            name,
            nargs="*",
            choices=choices,
            default=choices,
            help=f"{text} (default: all)",
        )
    cloud.add_arguments(parser)
    args = parser.parse_args(argv)
    findings = Findings(functools.partial(print, flush=True))
    with cloud.directory(args.dir) as root, behind_proxy(root, args.seed) as running:
        logs = Logs(running[0], findings)
        crash(*running, findings, args.faults)
        upkeep_faults = [fault for fault in args.faults if fault in _UPKEEP_FAULTS]
        for trial in trials.ALONE:
            crash(*running, findings, upkeep_faults, [trial])
        if args.storms:
            _weather(*running, findings, args.storms, args.seed)
        logs.check_api()
    return findings.report()


@contextlib.contextmanager
def behind_proxy(root, seed):
    """A sandbox whose Nova reaches Placement through a proxy, and that proxy."""
    with Proxy(root, seed) as proxy:
        options = (*cloud.OPTIONS, *_OPTIONS, proxy.option)
        settings = Settings("servers", options=options, placements=2)
        with Sandbox.up(root, settings=settings) as sandbox:
            yield sandbox, proxy


def crash(sandbox, proxy, findings, faults, steps=trials.TOGETHER):
    callers = [sandbox.caller("admin").new_user() for _ in range(len(steps) + 1)]
    for fault in faults:
        Round(sandbox, proxy, findings, fault).play(steps, callers)
        at = f"{len(steps)} steps" if steps[1:] else steps[0].name
        findings.say(f"{fault} at {at}: {len(findings.broken)} checks broken so far")


def _weather(sandbox, proxy, findings, names, seed):
    storms = Storms(sandbox, proxy, findings, seed)
    for name in names:
        operations = storms.weather(*STORMS[name])
        Invariants(sandbox, findings).audit()
        findings.say(
            f"{name} under {operations} operations: "
            f"{len(findings.broken)} checks broken so far"
        )
    storms.clear_away()
