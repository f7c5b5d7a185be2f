"""Collects the timings, and prints them beside their baselines."""

import collections
import statistics

import prettytable


class Table:
    def __init__(self) -> None:
        self._samples = collections.defaultdict(list)
        self._baselines = {}

    def add(self, name, seconds, baseline=None):
        self._samples[name].append(seconds * 1000)
        self._baselines[name] = baseline

    def __str__(self):
        table = prettytable.PrettyTable(
            ["Call", "Runs", "Median ms", "95th ms", "Baseline", "Ratio"], align="r"
        )
        table.align["Call"] = table.align["Baseline"] = "l"
        for name, samples in self._samples.items():
            median, baseline = statistics.median(samples), self._baselines[name]
            high = samples[0]
            if len(samples) > 1:
                high = statistics.quantiles(samples, n=20, method="inclusive")[-1]
            ratio = ""
            if baseline in self._samples:
                share = median / statistics.median(self._samples[baseline])
                ratio = f"{1 / share:.1f}x faster" if share < 0.8 else f"{share:.2f}x"
            table.add_row(
                [
                    name,
                    len(samples),
                    f"{median:.1f}",
                    f"{high:.1f}",
                    baseline or "",
                    ratio,
                ]
            )
        return table.get_string()
