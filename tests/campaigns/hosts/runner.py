"""Runs tests in a process of their own, and writes each one's `Outcome` to a file.

``python -m tests.campaigns.hosts.runner plugin|stock FILE NAME...``
"""

import gc
import pkgutil
import re
import sys
import unittest

import msgspec
import testtools

from tests.campaigns.hosts import conditions
from tests.campaigns.hosts.outcome import Outcome

GABBI = "placement.tests.functional.test_api"


def load(names):
    """Modules, classes and tests. A name under `GABBI` is the start of tests' ids."""
    loader = unittest.defaultTestLoader
    starts = tuple(name for name in names if name.startswith(GABBI))
    suite = unittest.TestSuite(
        _load_one(loader, name) for name in names if name not in starts
    )
    if loader.errors:
        sys.exit("\n".join(loader.errors))
    # A gabbi file's requests build on each other, so it runs whole.
    for file in loader.loadTestsFromName(GABBI) if starts else ():
        if any(test.id().startswith(starts) for test in file):
            suite.addTest(file)
    ids = [test.id() for test in testtools.iterate_tests(suite)]
    for name in names:
        if not any(id_.startswith(name) for id_ in ids):
            sys.exit(f"There is no test under {name}")
    return suite


def _load_one(loader, name):
    # The loader cannot find a test that testtools has wrapped as an expected failure.
    parent, _, method = name.rpartition(".")
    if parent.rpartition(".")[2][:1].isupper():
        return pkgutil.resolve_name(parent)(method)
    return loader.loadTestsFromName(name)


def trouble(test):
    """The errors that a failed test logged, then its tracebacks."""
    if test["status"] != "fail":
        return ""
    texts = {name: content.as_text() for name, content in test["details"].items()}
    logged = re.findall(r"(?m)^\S+ \S+ ERROR .*", "".join(texts.values()))
    return "\n".join(logged + [texts[name] for name in texts if "traceback" in name])


def main(mode, path, *names):
    conditions.prepare()
    witness = None
    if mode == "plugin":
        from tests.campaigns.hosts import loading
        from tests.campaigns.hosts.witness import Witness

        loading.load()
        witness = Witness()

    def record(test):
        evidence = witness.take() if witness else ()
        outcome = Outcome(test["id"], test["status"], trouble(test), *evidence)
        with open(path, "ab") as file:
            file.write(msgspec.json.encode(outcome) + b"\n")
        mark = "." if outcome.succeeded else f"\n{outcome.test}: {outcome.status}\n"
        print(mark, end="", file=sys.__stderr__, flush=True)

    suite = load(names)
    # Each full collection would otherwise go through all of Nova.
    gc.freeze()
    result = testtools.ExtendedToStreamDecorator(testtools.StreamToDict(record))
    result.startTestRun()
    suite.run(result)
    result.stopTestRun()
    if result.shouldStop:
        sys.exit("A gabbi fixture failed, so the other tests did not run")


if __name__ == "__main__":
    main(*sys.argv[1:])
