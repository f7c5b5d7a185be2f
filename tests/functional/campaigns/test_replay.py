"""The replay campaign, on a few generated batches."""

import math
import pathlib
import random

import fixtures

from tests.campaigns.replay import azure, report, tenants

FILES = {
    "flav_map.txt": "1,1.75 b\n2,3.5 g\n",
    "v1.interval_map.txt": "0 0\n300 1\n600 2\n900 2\n",
    "v1.dev.txt": "0 b,g,|,g,|\n300 b,|\n",
    "v1.dev.c2100000.txt": "0 U0,U2,|,C1,|\n300 U1,|\n",
}


class TestReplay(tenants.ReplayTestCase):
    def read(self, files):
        directory = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        for name, text in files.items():
            (directory / name).write_text(text)
        return azure.read(directory)

    def test_the_trace_is_read_with_its_lifetimes(self):
        self.assertEqual(
            [[[(1, 1792, 1), (2, 3584, 3)], [(2, 3584, math.inf)]], [[(1, 1792, 1)]]],
            self.read(FILES),
        )
        for lifetimes in "0 U0,|,C1,|\n300 U1,|\n", "0 U0,U9,|,C1,|\n300 U1,|\n", "0\n":
            broken = FILES | {"v1.dev.c2100000.txt": lifetimes}
            self.assertRaises(ValueError, self.read, broken)

    def test_batches_are_half_built_only_without_booking(self):
        rng = random.Random(0)
        # Each batch fits the empty cloud, and no step's two fit it together.
        trace = [
            [
                [azure.Server(2, rng.choice([1792, 3584]), 1) for _ in range(size)]
                for size in rng.sample([2, 3], 2)
            ]
            for _ in range(2)
        ]
        plain, booked = (
            report.figures(list(self.replay(trace, ["2x4:16384:100"], booking=booking)))
            for booking in (False, True)
        )
        first = sum(len(batches[0]) for batches in trace)
        self.assertEqual([2, 2, 0, 0, 8, 4, 2, 100, 50], list(plain.values()), plain)
        self.assertEqual(
            [2, 0, 0, 2, first, 0, 0, 12.5 * first, 12.5 * first],
            list(booked.values()),
            booked,
        )
