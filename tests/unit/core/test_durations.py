import testtools

from placeable_plugin.core import durations


class TestDurations(testtools.TestCase):
    def test_durations_read_and_print(self):
        for text, seconds, spelt in [
            ("1", 1, "1s"),
            (" 45 ", 45, "45s"),
            ("90m", 5400, "1h30m"),
            ("1.5 Hours", 5400, "1h30m"),
            ("2d", 172800, "2d"),
            ("1d2h3m", 93780, "1d2h"),
            ("1w 1s", 604801, "7d"),
            ("3 mins", 180, "3m"),
        ]:
            self.assertEqual(seconds, durations.parse(text))
            self.assertEqual(spelt, durations.spell(seconds))

    def test_a_time_that_has_passed_prints_as_none_left(self):
        self.assertEqual("0s", durations.spell(-5))

    def test_what_is_not_clearly_a_duration_is_refused(self):
        for text in ("", "0", "-1h", "1h30", "500ms", "1 month", "1,5h", "1:30"):
            error = self.assertRaises(ValueError, durations.parse, text)
            self.assertIn(repr(text), str(error))
