"""``/resources``, ``/headroom`` and ``/metrics``: the cloud's room, for operators."""

import dataclasses
from typing import Any

import webob
from nova import exception, objects

from placeable_plugin.api import http, policy, validation
from placeable_plugin.api.views import metrics, report
from placeable_plugin.api.schemas import old_schemas
from placeable_plugin.nova_adapter.api.catalogue import Catalogue
from placeable_plugin.api.routes import Extension, Route
from placeable_plugin.nova_adapter import cells, private, specs
from placeable_plugin.nova_adapter.calls import faults, ledger, placement, scheduler
from placeable_plugin.conf import CONF
from placeable_plugin.core.protocol import report_calls as calls
from placeable_plugin.core.model.shape import Flavor, Shape

#: How many of Placement's workers, or the same one again, each scrape tries.
_PROBES = 8


def resources(request: webob.Request, context: Any) -> webob.Response:
    http.query(request, old_schemas.RESOURCES)
    census = ledger.call(context, calls.ReadCensus())
    survey = scheduler.call(context, calls.ReadSurvey())
    left = cells.hosts_of(context.elevated(), {one.node for one in census.displaced})
    hosts = {node: found[0] for node, found in left.items()}
    return http.respond(report.resources_view(survey, census, hosts))


def headroom(request: webob.Request, context: Any) -> webob.Response:
    query = http.query(request, old_schemas.HEADROOM)
    uncounted = {"fits": None, "unfragmented": None, "error": "internal_error"}
    flavors = [
        {"id": flavor.id, "name": flavor.name}
        | (dataclasses.asdict(counts) if counts else uncounted)
        for flavor, counts in _count(context, query.get("project_id"))
    ]
    return http.respond({"flavors": flavors})


def scrape(request: webob.Request, context: Any) -> webob.Response:
    query = http.query(request, old_schemas.METRICS)
    census = ledger.call(context, calls.ReadCensus())
    survey = scheduler.call(context, calls.ReadSurvey())
    counted = []
    if validation.flag(query, "headroom", default=True):
        try:
            counted = [(flavor, n) for flavor, n in _count(context, None) if n]
        except Exception as exc:
            # The other metrics matter most in a flood, an outage or a fault.
            faults.as_error(context, "api", "count headroom", exc)
    probes = placement.probe(private.placement_adapter(), _PROBES)
    schedulers = scheduler.probe(context.elevated(), CONF.service_down_time)
    lacking = metrics.WithoutPlugin(
        {host: not has_plugin for host, has_plugin in schedulers.items()},
        any(map(placement.has_no_ledger, probes)),
    )
    body = metrics.render(survey, census, counted, lacking)
    return webob.Response(body, headerlist=[("Content-Type", metrics.CONTENT_TYPE)])


def _count(
    context: Any, asked: str | None
) -> list[tuple[Flavor, calls.Headroom | None]]:
    """:param asked: a project whose flavors to count, in place of every flavor"""
    project_id = policy.project(context, asked)
    if asked:
        found = Catalogue(context, project_id).flavors()
    else:
        found = objects.FlavorList.get_all(
            context.elevated(), filters={"disabled": False}
        )
    shapes = [
        Shape(flavor, {}, project_id, context.user_id, zone=CONF.default_schedule_zone)
        for flavor in map(specs.flavor_of, found)
        # Only Cyborg knows what these ask for.
        if "accel:device_profile" not in flavor.extra_specs
    ]
    shapes.sort(key=lambda s: (s.flavor.memory, s.flavor.cpus, s.flavor.root))
    counts: dict[int, calls.Headroom | None] = dict.fromkeys(range(len(shapes)))
    complete = {}
    for index, shape in enumerate(shapes):
        with faults.contained(context, "api", f"count flavor {shape.flavor.id!r}"):
            try:
                complete[index] = specs.with_devices(shape)
            except exception.Invalid:  # Nova would refuse its creates.
                counts[index] = calls.Headroom(0, 0)
    call = calls.CountHeadroom(project_id, list(complete.values()))
    counts.update(zip(complete, scheduler.call(context, call), strict=True))
    return [(shapes[index].flavor, one) for index, one in counts.items()]


class Reports(Extension):
    capability = "capacity-reports"
    routes = [
        Route("GET", "/resources", "reports:resources", resources),
        Route("GET", "/headroom", "reports:headroom", headroom),
        Route("GET", "/metrics", "reports:metrics", scrape),
    ]
