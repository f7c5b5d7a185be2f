"""Measure the packing search on vector bin packing problems with known optima.

Exits with 1 if any answer is wrong.
"""

import argparse
import csv
import sys
import time
from collections import Counter
from pathlib import Path

from placeable_plugin.core.walk.packing import STEPS, Kind, Option, Problem, search

SECONDS = 2


def read_problem(path: Path, hosts: int) -> Problem:
    _, capacity, _, *items = (
        [int(word) for word in line.split()] for line in path.read_text().splitlines()
    )

    def on(host: int, size: list[int]) -> dict:
        return {(host, name): amount for name, amount in enumerate(size)}

    kinds = [
        Kind(count, [Option(host, host, on(host, size)) for host in range(hosts)])
        for *size, count in items
    ]
    room = {key: n for host in range(hosts) for key, n in on(host, capacity).items()}
    return Problem(kinds, room)


def solve(problem: Problem, steps: int) -> tuple[str, float]:
    """Return the outcome and the CPU seconds that it took."""
    start = time.process_time()
    result = search(problem, steps)
    seconds = time.process_time() - start
    if result.assignment is None:
        return "impossible" if result.proven else "undecided", seconds
    used: Counter = Counter()
    for kind, options in zip(problem.kinds, result.assignment, strict=True):
        if len(options) != kind.count or any(o not in kind.options for o in options):
            return "invalid", seconds
        for option in options:
            used.update(option.amounts)
    if any(amount > problem.room[key] for key, amount in used.items()):
        return "invalid", seconds
    return "found", seconds


def main() -> bool:
    parser = argparse.ArgumentParser("tools/campaign packing", description=__doc__)
    parser.add_argument("directory", type=Path, help="has optima.csv and instances/")
    parser.add_argument("--steps", type=int, default=STEPS)
    args = parser.parse_args()
    optima = args.directory / "optima.csv"
    if not optima.is_file():
        parser.error(f"{optima} is not a file")
    rows = list(csv.DictReader(optima.read_text().splitlines()))

    wrong = 0
    for fewer, label, untrue in (0, "OPT", "impossible"), (1, "OPT-1", "found"):
        runs = []
        for row in rows:
            path = args.directory / "instances" / f"{row['instance_name']}.vbp"
            runs.append(solve(read_problem(path, int(row["OPT"]) - fewer), args.steps))
        counts = Counter(outcome for outcome, _ in runs)
        in_time = sum(outcome == "found" and s <= SECONDS for outcome, s in runs)
        wrong += counts[untrue] + counts["invalid"]
        print(f"{len(runs)} problems on {label} hosts")
        print(f"  found       {counts['found']} ({in_time} within {SECONDS} s of CPU)")
        for outcome in "impossible", "undecided", "invalid":
            print(f"  {outcome:<11} {counts[outcome]}")
        print(f"  slowest     {max(seconds for _, seconds in runs):.2f} s", flush=True)
    print(f"Wrong answers: {wrong}")
    return wrong > 0


if __name__ == "__main__":
    sys.exit(main())
