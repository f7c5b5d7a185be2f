"""``/resources``, ``/headroom`` and ``/metrics``: the cloud's room, for operators."""

import webob

from placeable_plugin.api import http, policy, validation
from placeable_plugin.api.schemas.report import HEADROOM, METRICS, RESOURCES
from placeable_plugin.api.views import metrics
from placeable_plugin.api.views import report as view
from placeable_plugin.conf import CONF
from placeable_plugin.core.model.shape import Flavor, Shape
from placeable_plugin.core.protocol import report_calls as calls
from placeable_plugin.nova_adapter import cells, specs
from placeable_plugin.nova_adapter.api import creates
from placeable_plugin.nova_adapter.api.catalogue import Catalogue, every_flavor
from placeable_plugin.nova_adapter.calls import faults, ledger, placement, scheduler
from placeable_plugin.nova_adapter.context import Context

#: How many of Placement's workers, or the same one again, each scrape tries.
_PROBES = 8


def resources(request: webob.Request, context: Context) -> webob.Response:
    http.query(request, RESOURCES)
    totals = ledger.call(context, calls.ReportLedger())
    nodes = scheduler.call(context, calls.ReportNodes())
    left = cells.hosts_of(context, {one.node for one in totals.displaced})
    hosts = {node: found[0] for node, found in left.items()}
    return http.respond(view.resources(nodes, totals, hosts))


def headroom(request: webob.Request, context: Context) -> webob.Response:
    query = http.query(request, HEADROOM)
    return http.respond(view.headroom(_count(context, query.get("project_id"))))


def scrape(request: webob.Request, context: Context) -> webob.Response:
    query = http.query(request, METRICS)
    totals = ledger.call(context, calls.ReportLedger())
    nodes = scheduler.call(context, calls.ReportNodes())
    counted = []
    if validation.flag(query, "headroom", default=True):
        try:
            counted = [(flavor, n) for flavor, n in _count(context, None) if n]
        except Exception as exc:
            # The other metrics matter most in a flood, an outage or a fault.
            faults.as_error(context, "api", "count headroom", exc)
    probes = placement.probe(_PROBES)
    schedulers = scheduler.probe(context, CONF.service_down_time)
    lacking = metrics.WithoutPlugin(
        {host: not has_plugin for host, has_plugin in schedulers.items()},
        any(map(placement.has_no_ledger, probes)),
    )
    body = metrics.render(nodes, totals, counted, lacking)
    return webob.Response(body, headerlist=[("Content-Type", metrics.CONTENT_TYPE)])


def _count(
    context: Context, asked: str | None
) -> list[tuple[Flavor, calls.Headroom | None]]:
    """:param asked: a project whose flavors to count, in place of every flavor"""
    project_id = policy.project(context, asked)
    found = Catalogue(context, project_id).flavors() if asked else every_flavor(context)
    shapes = [
        Shape(flavor, {}, project_id, context.user_id, zone=CONF.default_schedule_zone)
        for flavor in found
        # Only Cyborg knows what these ask for.
        if "accel:device_profile" not in flavor.extra_specs
    ]
    shapes.sort(key=lambda s: (s.flavor.memory, s.flavor.cpus, s.flavor.root))
    counts: dict[int, calls.Headroom | None] = dict.fromkeys(range(len(shapes)))
    complete = {}
    for index, shape in enumerate(shapes):
        with faults.contained(context, "api", f"count flavor {shape.flavor.id!r}"):
            with creates.unless_refused():
                complete[index] = specs.with_devices(shape)
            if index not in complete:
                counts[index] = calls.Headroom(0, 0)
    call = calls.CountHeadroom(project_id, list(complete.values()))
    counts.update(zip(complete, scheduler.call(context, call), strict=True))
    return [(shapes[index].flavor, one) for index, one in counts.items()]
