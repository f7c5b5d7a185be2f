"""The API's one table of routes, in the extensions that an operator enables."""

from typing import ClassVar, NamedTuple

from placeable_plugin.api import http
from placeable_plugin.api.handlers import claim, dry_run, event, report


class Route(NamedTuple):
    method: str
    #: Below ``/os-placeable``, in the syntax of Routes.
    path: str
    #: The policy rule that the caller must pass in their own project.
    rule: str
    handler: http.Handler


class Extension:
    """What an entry point in ``placeable.api.extensions`` provides."""

    capability: ClassVar[str]
    routes: ClassVar[list[Route]]


class DryRuns(Extension):
    capability = "placement-dry-run"
    routes = [Route("POST", "/placement", "dry_run", dry_run.create)]


class Claims(Extension):
    capability = "claim-shape-holds"
    routes = [
        Route("POST", "/claims", "claims:create", claim.create),
        Route("GET", "/claims", "claims:index", claim.index),
        Route("GET", "/claims/{id}", "claims:show", claim.show),
        Route("PUT", "/claims/{id}", "claims:update", claim.update),
        Route("DELETE", "/claims/{id}", "claims:delete", claim.delete),
        Route("POST", "/claims/{id}/rebook", "claims:rebook", claim.rebook),
        Route("GET", "/events", "events:index", event.index),
    ]


class Reports(Extension):
    capability = "capacity-reports"
    routes = [
        Route("GET", "/resources", "reports:resources", report.resources),
        Route("GET", "/headroom", "reports:headroom", report.headroom),
        Route("GET", "/metrics", "reports:metrics", report.scrape),
    ]
