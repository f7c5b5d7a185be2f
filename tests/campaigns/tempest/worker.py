"""Runs one module of Tempest: ``python -m ...worker MODULE FILE.json``."""

import json
import pathlib
import sys
import unittest

from tests.campaigns.tempest import comparison, selection


class Outcomes(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.by_test = {}

    def record(self, test, status, detail=""):
        # Tempest puts a test's tags after its name.
        name = test.id().partition("[")[0].replace(f"{selection.PACKAGE}.", "")
        self.by_test[name] = [status, detail]

    def addSuccess(self, test):
        self.record(test, comparison.PASSED)

    def addSkip(self, test, reason):
        self.record(test, comparison.SKIPPED, reason)

    def addError(self, test, err):
        self.record(test, comparison.FAILED, str(err[1])[-2000:])

    addFailure = addError


def main(module, file):
    outcomes = Outcomes()
    loader = unittest.defaultTestLoader
    loader.loadTestsFromName(f"{selection.PACKAGE}.{module}").run(outcomes)
    pathlib.Path(file).write_text(json.dumps(outcomes.by_test, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
