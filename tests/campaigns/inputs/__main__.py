"""Send a sandbox bad, huge and generated input, and judge every answer."""

import argparse
import collections
import os
import sys
import unittest

from tests.campaigns.inputs import suite

#: The most seconds that it may take to refuse bad input, and to answer anything.
_TO_REFUSE, _TO_ANSWER = 2, 10


def main(argv=None):
    parser = argparse.ArgumentParser(prog="tools/campaign inputs", description=__doc__)
    parser.add_argument("--backend", choices=("servers", "embedded"), default="servers")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--examples",
        type=int,
        default=60,
        help="generated bodies for each route and mode (default: %(default)s)",
    )
    parser.add_argument("parts", nargs="*", help="run only the parts named like these")
    args = parser.parse_args(argv)

    os.environ["PLACEABLE_TEST_SERVERS"] = "1"
    settings = {name: getattr(args, name) for name in ("backend", "seed", "examples")}
    campaign = type("Campaign", (suite.Inputs,), settings | {"report": _report})
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{part}*" for part in args.parts] or None
    result = unittest.TextTestRunner().run(loader.loadTestsFromTestCase(campaign))
    return 0 if result.wasSuccessful() and result.testsRun else 1


def _report(campaign, name, tally):
    # Only here, for a busy machine must not fail a test.
    tally.faults += [
        f"it took {one.seconds:.1f} s: {one.request}"
        for one in tally.exchanges
        if one.seconds > (_TO_REFUSE if one.status in (400, 413) else _TO_ANSWER)
    ]
    statuses = collections.Counter(one.status for one in tally.exchanges)
    times = sorted(tally.exchanges, key=lambda one: -one.seconds)
    print(f"\n{name}: {len(times)} requests in {tally.seconds:.0f} s")
    print("  faults:", len(tally.faults))
    print("  statuses:", ", ".join(f"{n} x {s}" for s, n in sorted(statuses.items())))
    print(f"  a service's peak memory grew by at most {tally.growth >> 20} MB")
    if times:
        print(f"  median {times[len(times) // 2].seconds * 1000:.0f} ms; slowest:")
    for one in times[:5]:
        print(f"    {one.seconds:.2f} s  {one.status}  {one.request[:120]}")


if __name__ == "__main__":
    sys.exit(main())
