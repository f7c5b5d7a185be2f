"""The campaign fails when it should."""

import json
import pathlib

import fixtures
import testtools

from tests.campaigns.tempest import comparison


class TestComparison(testtools.TestCase):
    def is_well(self, stock, plugin, **reasons):
        self.useFixture(fixtures.MonkeyPatch("builtins.print", lambda text: None))
        directory = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        for side, statuses in zip(comparison.SIDES, (stock, plugin), strict=True):
            (directory / side).mkdir()
            if statuses is not None:
                outcomes = {test: [status, ""] for test, status in statuses.items()}
                (directory / side / "module.json").write_text(json.dumps(outcomes))
        return comparison.report(directory, ["module"], reasons)

    def test_a_difference_needs_a_reason(self):
        stock = {"a": "passed", "b": "passed", "c": "failed"}
        self.assertTrue(self.is_well(stock, stock))
        for plugin in ({**stock, "b": "failed"}, {"a": "passed", "c": "failed"}):
            self.assertFalse(self.is_well(stock, plugin))
            self.assertTrue(self.is_well(stock, plugin, b="It is known."))

    def test_sides_that_show_nothing_do_not_agree(self):
        self.assertFalse(self.is_well(None, None))
        self.assertFalse(self.is_well({"a": "failed"}, {"a": "failed"}))
