"""Runs tests with the plugin, and finds out why any did not succeed."""

import os
import pathlib
import subprocess
import sys
import tempfile

import msgspec

from tests.campaigns.hosts import runner
from tests.campaigns.hosts.outcome import Outcome

CHECKOUT = pathlib.Path(__file__).parents[3]
SUCCEEDS = "succeeds"
EXACT_FAULT = "succeeds only with explain_faults off"
ALIKE = "ends alike without the plugin"
DIFFERS = "differs"


def compare(names):
    """Each test's `Outcome` with the plugin, and the verdict on it."""
    outcomes = run("plugin", names)
    # A lapse counts, whatever else the test does.
    left = [one for one in outcomes if one.status != "success" and not one.lapses]
    verdicts = {one.test: SUCCEEDS for one in outcomes if one.succeeded}
    worded = [one.test for one in left if " stage=" in one.trouble]
    for one in run("plugin", worded, OS_PLACEABLE__EXPLAIN_FAULTS="false"):
        if one.succeeded:
            verdicts[one.test] = EXACT_FAULT
    statuses = {one.test: one.status for one in left if one.test not in verdicts}
    for one in run("stock", statuses):
        if one.status == statuses.get(one.test):
            verdicts[one.test] = ALIKE
    return [(one, verdicts.get(one.test, DIFFERS)) for one in outcomes]


def run(mode, names, **environment):
    if not names:
        return []
    with tempfile.NamedTemporaryFile() as file:
        command = [sys.executable, "-m", runner.__name__, mode, file.name, *names]
        subprocess.run(command, cwd=CHECKOUT, env=os.environ | environment, check=True)
        return msgspec.json.Decoder(Outcome).decode_lines(file.read())
