"""Measure what the proof for hardware holds refuses, against an exhaustive search."""

import argparse
import collections
import sys
from concurrent import futures

from tests.campaigns.caution import trial

#: The share of the safe placements that must be admitted.
LEAST_ADMITTED = 0.95


def summary(tally):
    """Count the verdicts by what they mean."""
    found = collections.Counter()
    for (admitted, safe, lasting), count in tally.items():
        if safe is None:
            found["undecided"] += count
        elif not admitted:
            found["safe, refused" if safe else "unsafe, refused"] += count
        elif safe and lasting is not False:
            found["safe, admitted"] += count
            found["of those, undecided once servers leave"] += count * (lasting is None)
        else:
            found["unsafe, admitted"] += count
    return found


def admitted_share(found):
    return found["safe, admitted"] / (found["safe, admitted"] + found["safe, refused"])


def main():
    parser = argparse.ArgumentParser(prog="tools/campaign caution", description=__doc__)
    parser.add_argument("--nodes", type=int, default=600, help="how many to fill")
    parser.add_argument("--seed", type=int, default=0, help="that of the first node")
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    options = parser.parse_args()
    seeds, total = (
        range(options.seed, options.seed + options.nodes),
        collections.Counter(),
    )
    with futures.ProcessPoolExecutor(options.jobs) as pool:
        for seed, tally in zip(seeds, pool.map(trial.run, seeds), strict=True):
            total += summary(tally)
            if summary(tally)["unsafe, admitted"]:
                print(f"Seed {seed} admits an unsafe placement.", flush=True)
    for name, count in sorted(total.items()):
        print(f"{count:6} {name}")
    print(f"{admitted_share(total):6.1%} of the safe placements are admitted")
    return total["unsafe, admitted"] > 0 or admitted_share(total) < LEAST_ADMITTED


if __name__ == "__main__":
    sys.exit(main())
