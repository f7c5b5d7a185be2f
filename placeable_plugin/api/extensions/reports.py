"""``/resources``, ``/headroom`` and ``/metrics``: the cloud's room, for operators."""

from typing import Any

import webob
from nova import objects

from placeable_plugin.api import (
    http,
    metrics,
    policy,
    report_views,
    schemas,
    validation,
)
from placeable_plugin.api.catalogue import Catalogue
from placeable_plugin.api.extension import Extension, Route
from placeable_plugin.compute import cells, ledger, scheduler, specs
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core import report_calls as calls
from placeable_plugin.core.shape import Flavor, Shape


def resources(request: webob.Request, context: Any) -> webob.Response:
    http.query(request, schemas.RESOURCES)
    census = ledger.call(context, calls.ReadCensus())
    survey = scheduler.call(context, calls.ReadSurvey())
    left = cells.hosts_of(context.elevated(), {one.node for one in census.displaced})
    hosts = {node: found[0] for node, found in left.items()}
    return http.respond(report_views.resources_view(survey, census, hosts))


def headroom(request: webob.Request, context: Any) -> webob.Response:
    query = http.query(request, schemas.HEADROOM)
    flavors = [
        {
            "id": flavor.id,
            "name": flavor.name,
            "fits": counts.fits,
            "unfragmented": counts.unfragmented,
        }
        for flavor, counts in _count(context, query.get("project_id"))
    ]
    return http.respond({"flavors": flavors})


def scrape(request: webob.Request, context: Any) -> webob.Response:
    query = http.query(request, schemas.METRICS)
    census = ledger.call(context, calls.ReadCensus())
    survey = scheduler.call(context, calls.ReadSurvey())
    counted = []
    if validation.flag(query, "headroom", default=True):
        try:
            counted = _count(context, None)
        except errors.Error as error:
            # The other metrics matter most in a flood or an outage.
            if not error.transient:
                raise
    body = metrics.render(survey, census, counted)
    return webob.Response(body, headerlist=[("Content-Type", metrics.CONTENT_TYPE)])


def _count(context: Any, asked: str | None) -> list[tuple[Flavor, calls.Headroom]]:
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
    counts = scheduler.call(context, calls.CountHeadroom(project_id, shapes))
    return [(shape.flavor, one) for shape, one in zip(shapes, counts, strict=True)]


class Reports(Extension):
    capability = "capacity-reports"
    routes = [
        Route("GET", "/resources", "reports:resources", resources),
        Route("GET", "/headroom", "reports:headroom", headroom),
        Route("GET", "/metrics", "reports:metrics", scrape),
    ]
