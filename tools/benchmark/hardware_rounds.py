"""What is timed on nodes with NUMA cells and GPUs, on each cloud in turn."""

from benchmark.plugin_cloud import shapes
from benchmark.rounds import SIZE, Rounds

GPU = SIZE._replace(gpu=True)


class HardwareRounds(Rounds):
    def one_server(self, kind, size):
        """Schedule it on both clouds, then ask about it, book it and use a hold."""
        stock, ours, time = self.stock, self.ours, self.time
        baseline, asked = f"stock: schedule {kind}", shapes([size])
        time(stock, baseline, None, stock.schedule, size, 1)
        time(ours, f"unheld create, {kind}", baseline, ours.schedule, size, 1)
        time(ours, f"dry run, {kind}", baseline, ours.ask, asked, fits=True)
        time(ours, f"booking, {kind}", baseline, ours.book, asked)
        with ours.holding(size) as holder:
            time(ours, f"held create, {kind}", baseline, ours.schedule, size, 1, holder)

    def everything(self, upkeep):
        self.one_server("GPU", GPU)
        self.one_server("plain", SIZE)
        self.writes()
        self.time(self.ours, "upkeep pass", "stock: schedule plain", upkeep)
