"""One cloud on which each service has settings of its own, as operators give them."""

import concurrent.futures
import contextlib
import json
import pathlib
import uuid

import fixtures
from prometheus_client import parser

from placeable_plugin.sandbox.site import PCI_DEVICE
from tests.functional import asking, base
from tests.functional.plugin import ROOT
from tests.functional.scheduler.upkeep import test_upkeep

UNRULY = "FaultyFilter", "GateFilter", "PryingFilter"
GPU = json.dumps({"name": "gpu", "device_type": "type-PCI", **PCI_DEVICE})
#: The seconds that an answer may take, however busy the machine.
PROMPTLY = 20


class WatchedTestCase(asking.AskingTestCase, test_upkeep.UpkeepTestCase):
    def samples(self, name):
        """One scrape's samples of a metric."""
        answer = self.admin.compute.get(f"{ROOT}/metrics")
        self.assertEqual(200, answer.status, answer.text)
        families = parser.text_string_to_metric_families(answer.text)
        return [s for family in families for s in family.samples if s.name == name]

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        found = self.samples(name)
        return sum(s.value for s in found if labels.items() <= s.labels.items())

    def status(self):
        """Run ``placeable-status`` as on one of Nova's hosts."""
        words = "upgrade", "check", "--json"
        return self.sandbox.run("placeable-status", "nova.conf", *words)


class OperatedTestCase(WatchedTestCase):
    backend = "servers"
    cells = 2
    schedulers = 2
    placements = 2
    options = (
        f"{base.NUMA_AND_PCI},{','.join(UNRULY)}",
        *(
            f"filter_scheduler.available_filters=tests.functional.unruly_filters.{name}"
            for name in UNRULY
        ),
        f"api/pci.alias={GPU}",
        "api/quota.instances=20",
        # Or Nova itself would count each create's quota in a cell that hangs.
        "api/api.instance_list_per_project_cells=true",
        "conductor/api.instance_list_per_project_cells=true",
        "api/placement.timeout=8",
        "api/placeable.scheduler_timeout=5",
        "api/placeable.max_booking_time=20",
        f"computes/pci.alias={GPU}",
        "conductor/quota.instances=20",
        "scheduler/quota.instances=10",
        "scheduler/scheduler.query_placement_for_image_type_support=true",
        "scheduler/placeable.upkeep_interval=1",
        "scheduler/placeable.over_quota_grace_period=0",
        "placement-1/uwsgi.module=tests.functional.closing_placement:application",
        "placement-2/uwsgi.module=placeable_plugin.ledger.wsgi:application",
    )

    def setUp(self):
        super().setUp()
        self.pool = self.enterContext(concurrent.futures.ThreadPoolExecutor(12))
        self.directory = pathlib.Path(self.useFixture(fixtures.TempDir()).path)

    def stop_to_configure(self, service, file, option):
        """Kill a service. If the test starts it again, it has this option."""
        path = self.sandbox.site.etc / file
        # With the file put back, the next test has only this service to start.
        self.addCleanup(path.write_text, path.read_text())
        self.addCleanup(self.sandbox.kill, service)
        self.sandbox.configure(file, option)
        self.sandbox.kill(service)

    def promptly(self, function, *args, **kwargs):
        return self.pool.submit(function, *args, **kwargs).result(PROMPTLY)

    def headroom(self):
        """By flavor id."""
        found = self.admin.compute.get(f"{ROOT}/headroom").ok()["flavors"]
        return {flavor["id"]: flavor for flavor in found}

    def gated(self, cpus, gb):
        """A flavor whose walks wait while the gate is shut."""
        return self.size(cpus, gb, {"vendor:gate": str(self.directory / "gate")})

    @contextlib.contextmanager
    def gate_shut(self):
        """Gives a function that counts the walks that have come to the gate."""
        gate = self.directory / "gate"
        gate.mkdir()
        try:
            yield lambda: len(list(gate.iterdir()))
        finally:
            gate.rename(self.directory / uuid.uuid4().hex)

    @contextlib.contextmanager
    def session(self, database, *statements):
        """Keep the locks of these statements meanwhile, and then commit."""
        with self.sandbox.backend.engine(database).begin() as connection:
            try:
                for statement in statements:
                    connection.exec_driver_sql(statement)
                yield
            finally:
                connection.exec_driver_sql("UNLOCK TABLES")
