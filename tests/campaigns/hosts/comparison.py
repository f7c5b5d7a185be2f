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
NO_PLACEMENT = "succeeds, and runs no Placement"
KNOWN = "differs for a known reason"
DIFFERS = "differs"

#: What the plugin logs where a test has set up no Placement for Nova to call.
_UNREACHABLE = "The ledger could not be reached: An auth plugin is required"
#: By test: a part of its failure, and why that is no fault of the plugin's.
REASONS = {
    "test_boot_with_immediate_port_fails_due_to_config": (
        "to be called once. Called 2 times",
        "It counts a request filter's calls. To explain a refusal runs them again.",
    ),
    "test_prep_snapshot_based_resize_at_source_destroy_fails": (
        "in _assert_instance_not_in_cell",
        "It does not wait for Nova's rollback, and at times fails without the plugin.",
    ),
}


def compare(names):
    """Each test's `Outcome` with the plugin, and the verdict on it."""
    outcomes = run("plugin", names)
    # A lapse counts, whatever else the test does.
    left = [one for one in outcomes if one.status != "success" and not one.lapses]
    verdicts = {one.test: found for one in outcomes if (found := _plain_verdict(one))}
    worded = [one.test for one in left if " stage=" in one.trouble]
    for one in run("plugin", worded, OS_PLACEABLE__EXPLAIN_FAULTS="false"):
        if one.succeeded:
            verdicts[one.test] = EXACT_FAULT
    statuses = {one.test: one.status for one in left if one.test not in verdicts}
    for one in run("stock", statuses):
        if one.status == statuses.get(one.test):
            verdicts[one.test] = ALIKE
    return [(one, verdicts.get(one.test, DIFFERS)) for one in outcomes]


def reason(one):
    """Why a test is known to fail as it has, or None."""
    sign, why = REASONS.get(one.test.rpartition(".")[2], (None, None))
    return why if sign and sign in one.trouble and not one.lapses else None


def _plain_verdict(one):
    if one.succeeded:
        return SUCCEEDS
    if one.status == "success" and any(_UNREACHABLE in text for text in one.lapses):
        return NO_PLACEMENT
    return KNOWN if reason(one) else None


def run(mode, names, **environment):
    if not names:
        return []
    with tempfile.NamedTemporaryFile() as file:
        command = [sys.executable, "-m", runner.__name__, mode, file.name, *names]
        subprocess.run(command, cwd=CHECKOUT, env=os.environ | environment, check=True)
        return msgspec.json.Decoder(Outcome).decode_lines(file.read())
