"""Run Nova's and Placement's own tests with the plugin loaded.

Those that do not succeed are run again without it. Exits with 1 if any differs for
no known reason, or if any work went round the plugin.
"""

import argparse
import collections
import subprocess
import sys
import textwrap

from tests.campaigns.hosts import comparison, selection


def main(argv=None):
    parser = argparse.ArgumentParser(prog="tools/campaign hosts", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=selection.NAMES,
        metavar="NAME",
        help="a module, class or test, by its dotted name (default: selection.py)",
    )
    try:
        found = comparison.compare(parser.parse_args(argv).names)
    except subprocess.CalledProcessError as error:
        print(f"The tests' process ended with {error.returncode}.", file=sys.stderr)
        return 2
    counts, seen = collections.Counter(), collections.Counter()
    print()
    for one, verdict in found:
        counts[f"{one.test.partition('.')[0]}: {verdict}"] += 1
        seen.update(one.seen)
        if verdict != comparison.SUCCEEDS:
            print(f"{one.test} ({one.status}): {verdict}")
        if verdict == comparison.KNOWN:
            print(f"    {comparison.reason(one)}")
        if verdict in (comparison.DIFFERS, comparison.ALIKE):
            print(textwrap.indent("\n".join([one.trouble, *one.lapses]), "    "))
    counts.update({f"through the plugin: {work}": n for work, n in seen.items()})
    for name, count in sorted(counts.items()):
        print(f"{name:50}{count:6}")
    if not seen:
        print("None of these tests reached the plugin.")
    return int(not seen or any(verdict == comparison.DIFFERS for _, verdict in found))


if __name__ == "__main__":
    sys.exit(main())
