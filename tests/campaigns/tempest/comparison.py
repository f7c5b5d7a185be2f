"""Compares the outcomes that the two sides have left in a directory."""

import collections
import json
import textwrap

SIDES = ("stock", "plugin")
PASSED, SKIPPED, FAILED, ABSENT = "passed", "skipped", "failed", "absent"
# Why a test may end otherwise with the plugin, by the test's name.
REASONS = {}


def report(directory, modules, reasons=REASONS):
    """Print the counts and the tests that differ. Returns whether all is well."""
    on_both = [
        module
        for module in modules
        if all((directory / side / f"{module}.json").exists() for side in SIDES)
    ]
    stock, plugin = (_read(directory / side, on_both) for side in SIDES)
    unexplained = []
    for test in sorted({*stock, *plugin}):
        ends = [side.get(test, (ABSENT, "")) for side in (stock, plugin)]
        (without, _), (with_plugin, _) = ends
        if without != with_plugin:
            print(f"{test}: {without} on stock Nova, {with_plugin} with the plugin")
            if test not in reasons:
                unexplained.append(test)
            why = reasons.get(test) or "\n".join(detail for _, detail in ends).strip()
            print(textwrap.indent(why, "    "))
        elif without == FAILED:
            print(f"{test}: failed on both")
    for side, outcomes in zip(SIDES, (stock, plugin), strict=True):
        print(f"{side}: {_counts(outcomes)}")
    print(f"{len(unexplained)} differ with no recorded reason")
    finished = [has_finished(directory / side, modules) for side in SIDES]
    return all(finished) and not unexplained


def has_finished(side, modules):
    """Whether every module ran and any test passed. Prints what is lacking."""
    if lacking := [m for m in modules if not (side / f"{m}.json").exists()]:
        print(f"{side.name} has no outcomes for {', '.join(lacking)}")
        return False
    if not any(status == PASSED for status, _ in _read(side, modules).values()):
        print(f"{side.name} passed no test")
        return False
    return True


def _read(side, modules):
    files = (side / f"{module}.json" for module in modules)
    return {
        test: outcome
        for file in files
        if file.exists()
        for test, outcome in json.loads(file.read_text()).items()
    }


def _counts(outcomes):
    # A class that is skipped or cannot be set up has one outcome for all its tests.
    counts = collections.Counter(
        f"{'classes' if '(' in test else 'tests'} {status}"
        for test, (status, _) in outcomes.items()
    )
    return ", ".join(f"{count} {what}" for what, count in sorted(counts.items()))
