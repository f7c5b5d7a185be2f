"""What is timed. Each round takes one sample of everything, on each cloud in turn."""

import time as clock

from benchmark.cloud import Cloud
from benchmark.plugin_cloud import PluginCloud, shapes
from benchmark.table import Table
from benchmark.workload import Size

COUNTS = (1, 8, 64)
SIZE = Size(4, 8)
ONE = "stock: schedule 1"


class Rounds:
    def __init__(self, stock: Cloud, ours: PluginCloud, table: Table) -> None:
        self.stock, self.ours, self.table = stock, ours, table

    def time(self, cloud, name, baseline, call, *args, **kwargs):
        cloud.churn()
        self.table.add(name, call(*args, **kwargs), baseline)

    def first_calls(self):
        """Straight after a restart of each scheduler."""
        stock, ours = self.stock, self.ours
        stock.sandbox.restart("scheduler")
        self.table.add("stock: first schedule", stock.schedule(SIZE, 1))
        # Until the computes report their servers, it asks the database for each host's.
        for _ in range(3):
            self.time(stock, "stock: schedule 1, cold", None, stock.schedule, SIZE, 1)
        ours.sandbox.restart("scheduler")
        self.table.add(
            "first dry run",
            ours.ask(shapes([SIZE]), fits=True),
            "stock: first schedule",
        )

    def sets(self):
        ours, time = self.ours, self.time
        for count in COUNTS:
            baseline = f"stock: schedule {count}"
            if count > 1:
                time(self.stock, baseline, None, self.stock.schedule, SIZE, count)
            alike, mixed = shapes([SIZE] * count), shapes(ours.workload.batch(count))
            # The costliest refusal: the last member fails, on every node, for a tag.
            last = {
                "cpus": 1,
                "memory": 512,
                "affinity": {"require_with_tag": ["absent"]},
            }
            late = [*shapes(ours.workload.batch(count - 1)), last]
            for kind, asked, fits in (
                ("alike, fits", alike, True),
                ("mixed, fits", mixed, True),
                ("alike, refused", ours.too_many(count), False),
                ("mixed, refused", late, False),
            ):
                time(
                    ours,
                    f"dry run {count} {kind}",
                    baseline,
                    ours.ask,
                    asked,
                    fits=fits,
                )
            time(ours, f"booking {count} mixed", baseline, ours.book, mixed)

    def creates(self):
        stock, ours, time = self.stock, self.ours, self.time
        time(stock, ONE, None, stock.schedule, SIZE, 1)
        time(ours, "unheld create", ONE, ours.schedule, SIZE, 1)
        with ours.holding(SIZE) as holder:
            time(ours, "held create", ONE, ours.schedule, SIZE, 1, holder)

    def flooded(self, runs):
        ours = self.ours
        with ours.holding(SIZE) as holder, ours.flood():
            for _ in range(runs):
                for name, caller in (("unheld create", None), ("held create", holder)):
                    # The flood gets back to full speed before each create.
                    clock.sleep(1)
                    call = ours.schedule, SIZE, 1, caller
                    self.time(ours, f"{name} in a flood", name, *call)

    def writes(self):
        stock, ours, write = self.stock, self.ours, "stock: allocation write"
        for _ in range(10):
            self.table.add(write, stock.write_allocation())
            self.table.add("guarded allocation write", ours.write_allocation(), write)

    def the_rest(self, upkeep):
        stock, ours, time = self.stock, self.ours, self.time
        listing = "stock: list 100 servers"
        self.writes()
        time(stock, listing, None, stock.list_servers)
        time(ours, "show 1,000 holds", listing, ours.show_large)
        time(ours, "renew 1,000 holds", listing, ours.renew_large)
        time(ours, "upkeep pass", ONE, upkeep)

    def reports(self):
        for name in ("resources", "headroom", "metrics"):
            self.time(self.ours, f"report: {name}", ONE, self.ours.report, name)
