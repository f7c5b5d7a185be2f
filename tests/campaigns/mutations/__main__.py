"""Mutates core and the guard, and fails if a mutant survives without a reason."""

import argparse
import collections
import fnmatch
import importlib
import os
import pathlib
import pkgutil
import sys
import unittest
from typing import NamedTuple

import hypothesis
import jsonschema
import testtools
from oslo_db.sqlalchemy import engines

from placeable_plugin import core
from tests.campaigns.mutations import mutants, reasons
from tests.campaigns.mutations.trials import Trials

OUTCOMES = ("killed", "timed out", "excused", "survived")
_TOP = pathlib.Path(__file__).parents[3]


class Part(NamedTuple):
    modules: list[str]
    #: The directory and the file names of its tests.
    tests: tuple[str, str]
    #: Functions that run once, as the first test starts Placement.
    at_start: tuple[str, ...] = ()


PARTS = (
    Part(
        [
            module.name
            for module in pkgutil.walk_packages(core.__path__, f"{core.__name__}.")
        ],
        ("tests/unit/core", "test_*.py"),
    ),
    Part(
        [
            f"placeable_plugin.ledger.{name}"
            for name in ("guard", "allocation_write", "bindings", "following")
        ],
        ("tests/ledger", "test_guard*.py"),
        at_start=("ledger.guard.wrap",),
    ),
)


def main(argv):
    args = _parser().parse_args(argv)
    excuses = reasons.Excuses(args.reasons)
    _prepare_libraries()

    tally = collections.defaultdict(collections.Counter)
    for part in PARTS:
        for mutant, outcome in _judge(part, args, excuses):
            if outcome == "survived":
                print(mutant, flush=True)
            for row in (_short(mutant.function.module.__name__), "total"):
                tally[row][outcome] += 1
    if not tally:
        raise SystemExit("No mutant was chosen.")

    stale = [] if args.modules or args.again else excuses.unused
    for line in stale:
        print(f"No mutant matches this line of {args.reasons.name}: {line}")
    print(f"\n{'':28}" + "".join(f"{outcome:>11}" for outcome in OUTCOMES))
    for row, counts in sorted(tally.items()):
        print(f"{row:28}" + "".join(f"{counts[outcome]:11}" for outcome in OUTCOMES))
    return int(bool(tally["total"]["survived"] or stale))


def _prepare_libraries():
    # One failing example is enough: none need be shrunk.
    hypothesis.settings.register_profile("mutants", phases=["explicit", "generate"])
    hypothesis.settings.load_profile("mutants")
    # Each trial gets a copy of the database in memory, if it keeps the connection.
    os.environ.pop("PLACEABLE_TEST_DATABASE", None)
    engines._add_process_guards = lambda engine: None
    # Placement spends a third of each request checking that its schemas are schemas.
    jsonschema.Draft202012Validator.check_schema = lambda *args, **kwargs: None


def _judge(part, args, excuses):
    """Yield each chosen mutant of a part, with its outcome."""
    functions = [
        function
        for module in part.modules
        if any(fnmatch.fnmatchcase(_short(module), p) for p in args.modules or ["*"])
        for function in mutants.functions(importlib.import_module(module))
        if not args.again or function.name in args.again
    ]
    if not functions:
        return
    directory, files = part.tests
    loader = unittest.TestLoader()
    suite = loader.discover(str(_TOP / directory), args.tests or files, str(_TOP))
    trials = Trials(testtools.iterate_tests(suite))

    def judge(some):
        if some:
            trials.control([function.unchanged() for function in some])
        for mutant in (mutant for function in some for mutant in function.mutants()):
            if not args.again or str(mutant) in args.again:
                excused = excuses.cover(mutant)
                yield mutant, "excused" if excused else trials.judge(mutant)

    yield from judge([one for one in functions if one.name in part.at_start])
    trials.measure(sorted({function.module.__file__ for function in functions}))
    yield from judge([one for one in functions if one.name not in part.at_start])


def _short(module):
    return module.removeprefix("placeable_plugin.")


def _parser():
    parser = argparse.ArgumentParser("tools/campaign mutations", description=__doc__)
    parser.add_argument(
        "modules",
        nargs="*",
        metavar="MODULE",
        help="only these, such as core.quota or 'ledger.*'",
    )
    parser.add_argument(
        "--tests", metavar="FILES", help="only these, such as test_quota.py"
    )
    parser.add_argument(
        "--again",
        type=lambda path: pathlib.Path(path).read_text(),
        metavar="FILE",
        help="only the survivors in this output of an earlier run",
    )
    parser.add_argument(
        "--reasons",
        type=pathlib.Path,
        default=reasons.PATH,
        metavar="FILE",
        help="in place of survivors.txt",
    )
    return parser


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
