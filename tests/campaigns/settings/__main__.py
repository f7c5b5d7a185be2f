"""Switch on each of Nova's request filters, filters and weighers, and the whole
configurations of three deployment tools. Compare dry runs with real creates, and the
plugin's cloud with a stock one.

Exits with 1 if a comparison fails, or if Nova has a setting with no case.
"""

import argparse
import collections
import contextlib
import fnmatch
import sys
import tempfile
import time

from tests.campaigns.settings import cases, introspection
from tests.campaigns.settings.campaign import Campaign
from tests.campaigns.settings.findings import CHECKS


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/campaign settings", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="CASE", help="a name or pattern; default: all")
    add("--seed", type=int, default=0, help="for the hosts' sizes; default: 0")
    add("--list", action="store_true", help="name the cases and their starts")
    add("--sabotage", action="store_true", help="break the plugin's cloud on purpose")
    add("--dir", help="keep the clouds' logs and files here")
    args = parser.parse_args()
    known = [case.name for case in cases.ALL]
    chosen = set()
    for pattern in args.names or ["*"]:
        if not (found := fnmatch.filter(known, pattern)):
            parser.error(f"no case is called {pattern}: see --list")
        chosen.update(found)
    args.cases = [case for case in cases.ALL if case.name in chosen]
    return args


def run(args: argparse.Namespace, root: str) -> bool:
    """Print each case's failures, then the totals. Say whether all passed."""
    made, failed = collections.Counter(), collections.Counter()
    passed, began = 0, time.monotonic()
    with Campaign(root, args.seed) as campaign:
        for case, findings in campaign.run(args.cases, args.sabotage):
            verdict = "FAILED" if findings.failures else "ok"
            print(f"{time.monotonic() - began:5.0f} s  {case.name:60}{verdict}")
            for failure in findings.failures:
                print(f"         {failure.check}: {failure.text}")
            sys.stdout.flush()
            made.update(findings.made)
            failed.update(failure.check for failure in findings.failures)
            passed += not findings.failures
    print(f"\n{passed} of {len(args.cases)} cases passed")
    for check, meaning in CHECKS.items():
        print(f"{made[check] - failed[check]:5} of {made[check]:4}  {check}: {meaning}")
    return passed == len(args.cases)


def main() -> int:
    args = parse()
    if args.list:
        for case in args.cases:
            print(f"{case.name:60}{case.start.name}")
        return 0
    if missing := cases.missing(introspection.settings()):
        print("These settings of Nova have no case:", *missing, file=sys.stderr)
        return 1
    kept = args.dir and contextlib.nullcontext(args.dir)
    with kept or tempfile.TemporaryDirectory(prefix="placeable-") as root:
        return 0 if run(args, root) else 1


if __name__ == "__main__":
    sys.exit(main())
