"""The body of ``GET /metrics``.

No worker counts anything for these, so any API worker gives the same answer. The
exception is each scheduler worker's governor, whose samples carry its name.
"""

import collections
import typing
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import prometheus_client
from prometheus_client import core as prometheus
from prometheus_client import registry

from placeable_plugin.api.views import report
from placeable_plugin.core import errors
from placeable_plugin.core.model.shape import Flavor
from placeable_plugin.core.protocol import report_calls as calls

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

Metrics = Iterator[prometheus.Metric]


class WithoutPlugin(NamedTuple):
    #: For each host whose scheduler answers.
    schedulers: dict[str, bool]
    a_placement_worker: bool


class _Collected(registry.Collector):
    def __init__(self, metrics: Iterable[prometheus.Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[prometheus.Metric]:
        return self._metrics


def render(
    nodes: calls.NodeReport,
    ledger: calls.LedgerReport,
    headroom: list[tuple[Flavor, calls.Headroom]],
    lacking: WithoutPlugin,
) -> bytes:
    metrics = [
        *_nodes(nodes),
        *_ledger(nodes, ledger),
        *_flavors(headroom),
        *_worker(nodes),
    ]
    metrics += _installation(nodes, ledger, lacking)
    return prometheus_client.generate_latest(_Collected(metrics))


def _gauge(
    name: str, about: str, labels: str, rows: Iterable[Sequence[str | float]]
) -> prometheus.Metric:
    """:param rows: each has the labels' values, then the sample's"""
    gauge = prometheus.GaugeMetricFamily(
        f"placeable_{name}", about, labels=labels.split()
    )
    for *values, sample in rows:
        gauge.add_metric(list(map(str, values)), float(sample))
    return gauge


def _nodes(nodes: calls.NodeReport) -> Metrics:
    total = {name: report.figures(*one) for name, one in nodes.total.items()}
    by_node = [
        (node.host, node.name, name, report.figures(*one))
        for node in nodes.nodes
        for name, one in node.room.items()
    ]
    for figure, about in {
        "capacity": "Capacity, with allocation ratios applied,",
        "used": "Allocated",
        "held": "Held and not in use",
        "free": "Capacity less used less held",
    }.items():
        yield _gauge(
            f"cloud_{figure}",
            f"{about} on the nodes in service.",
            "resource_class",
            ((name, figures[figure]) for name, figures in total.items()),
        )
        yield _gauge(
            f"node_{figure}",
            f"{about} on one node and the providers that share with it.",
            "host node resource_class",
            ((*labels, figures[figure]) for *labels, figures in by_node),
        )
    yield _gauge(
        "node_overbooked",
        "1 if used and held exceed a node's capacity.",
        "host node",
        ((node.host, node.name, node.overbooked) for node in nodes.nodes),
    )
    yield _gauge("nodes", "Nodes in service.", "", [[len(nodes.nodes)]])
    yield _gauge(
        "host_excluded",
        "1 for each host that is out of service.",
        "host reason",
        ((*pair, 1) for pair in nodes.excluded.items()),
    )


def _ledger(nodes: calls.NodeReport, ledger: calls.LedgerReport) -> Metrics:
    yield _gauge("claims", "Active claims.", "", [[len(ledger.owners)]])
    yield _gauge("holds", "Holds of active claims.", "state", ledger.holds.items())
    held: collections.Counter[tuple[str, str]] = collections.Counter()
    for one in report.holdings(nodes, ledger):
        held.update({(one.project_id, name): n for name, n in one.held.items()})
    yield _gauge(
        "project_held",
        "Room that a project holds and does not use.",
        "project_id resource_class",
        ((*labels, amount) for labels, amount in held.items()),
    )
    floors = report.floors_view(ledger.floors)
    yield _gauge(
        "floor",
        "Room that aggregate limits promise, and that is not yet used or held.",
        "dimension",
        floors["total"].items(),
    )
    yield _gauge(
        "floor_shortfall",
        "The part of the floors that the cloud has no room for.",
        "dimension",
        floors["shortfall"].items(),
    )
    yield _gauge(
        "recent_events",
        "Events in the last 5m or 1h. A refused create has its stage.",
        "window type stage",
        ((one.window, one.type, one.stage, one.count) for one in ledger.events),
    )
    yield _gauge(
        "upkeep_lag_seconds",
        "How long the oldest expired claim or unsent event has waited for upkeep.",
        "",
        [[ledger.upkeep_lag]],
    )
    yield _gauge(
        "guard_suspended",
        "1 while allocations may take held room.",
        "",
        [[ledger.suspended_until is not None]],
    )


def _installation(
    nodes: calls.NodeReport, ledger: calls.LedgerReport, lacking: WithoutPlugin
) -> Metrics:
    yield _gauge(
        "scheduler_without_plugin",
        "1 if the scheduler on a host runs without Placeable.",
        "host",
        lacking.schedulers.items(),
    )
    yield _gauge(
        "placement_without_plugin",
        "1 if this scrape met a Placement worker that runs without Placeable.",
        "",
        [[lacking.a_placement_worker]],
    )
    yield _gauge(
        "quota_unchecked_projects",
        "Projects whose claims were written under other quota settings than the "
        "scheduler's.",
        "",
        [[sum(theirs != nodes.quota_settings for theirs in ledger.quota_settings)]],
    )
    faults = prometheus.CounterMetricFamily(
        "placeable_faults",
        "Faults of the configuration or of Placeable, each of which is in a log.",
        labels=["part"],
    )
    for part in typing.get_args(errors.Part):
        faults.add_metric([part], ledger.faults.get(part, 0))
    yield faults


def _flavors(headroom: list[tuple[Flavor, calls.Headroom]]) -> Metrics:
    for figure, about in {
        "fits": "How many more servers of a flavor would fit.",
        "unfragmented": "How many would fit if the free room were in one place.",
    }.items():
        yield _gauge(
            f"flavor_{figure}",
            about,
            "flavor_id flavor",
            ((str(f.id), f.name, getattr(counts, figure)) for f, counts in headroom),
        )


def _worker(nodes: calls.NodeReport) -> Metrics:
    governor = nodes.governor
    for name, about, value in (
        ("walk_slots", "Slots for walks", governor.slots),
        ("walks_running", "Walks in progress", governor.running),
        ("walks_waiting", "Requests waiting for a slot", governor.waiting),
        ("starved_projects", "Projects long without a slot", len(governor.starved)),
    ):
        yield _gauge(
            f"worker_{name}",
            f"{about}, in the one scheduler worker that answered.",
            "worker",
            [[nodes.worker, value]],
        )
    refused = prometheus.CounterMetricFamily(
        "placeable_worker_walks_refused",
        "Requests answered with 429, by the one scheduler worker that answered.",
        labels=["worker"],
    )
    refused.add_metric([nodes.worker], governor.refused)
    yield refused
