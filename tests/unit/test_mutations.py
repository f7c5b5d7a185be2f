"""The short version of the mutation campaign."""

import pathlib
import subprocess
import sys

import fixtures
import testtools


def campaign(*arguments):
    """In a process of its own, for it forks."""
    command = [sys.executable, "-m", "tests.campaigns.mutations", *arguments]
    top = pathlib.Path(__file__).parents[2]
    return subprocess.run(command, cwd=top, capture_output=True, text=True)


class TestMutations(testtools.TestCase):
    def test_no_mutant_of_the_rules_for_changing_a_claim_survives(self):
        done = campaign("core.change", "--tests", "test_change.py")
        self.assertEqual(0, done.returncode, done.stdout + done.stderr)

    def test_a_survivor_fails_the_campaign_until_it_has_a_reason(self):
        path = pathlib.Path(self.useFixture(fixtures.TempDir()).path, "reasons")

        def with_the_wrong_tests(reasons):
            path.write_text(reasons)
            tests = "--tests", "test_hints.py"
            return campaign("core.requirements", *tests, "--reasons", path)

        done = with_the_wrong_tests("")
        self.assertEqual(1, done.returncode, done.stderr)
        survivors = done.stdout.partition("\n\n")[0]
        self.assertIn("core.requirements.check: missing = [-[]-]{+None+}", survivors)
        self.assertIn("or a reason", with_the_wrong_tests(survivors).stderr)
        self.assertEqual(0, with_the_wrong_tests(f"# Why.\n{survivors}").returncode)
