"""The paste filter: serves ``/os-placeable``, and checks the hints of creates."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import routes
import webob
import webob.dec
import webob.exc
from nova import context as nova_context
from oslo_log import log as logging
from oslo_middleware import request_id
from stevedore import named

from placeable_plugin.api.handlers import hint
from placeable_plugin.api import http, policy
from placeable_plugin.api.routes import Extension, Route
from placeable_plugin.nova_adapter.calls import faults, ledger, scheduler
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls, scheduler_calls

LOG = logging.getLogger(__name__)

_PROJECT = "(?:/(?P<project>[0-9a-fA-F-]+))?"
_OURS = re.compile(_PROJECT + "/os-placeable(?P<path>/.*)?", re.DOTALL)
_SERVERS = re.compile(_PROJECT + r"/servers(\.json)?/?")
_LIMITS = (
    "max_dry_run_members",
    "max_holds_per_claim",
    "max_claims_per_project",
    "max_lifetime",
    "max_held_percent",
)


def filter_factory(global_conf: Any, **local_conf: Any) -> Callable[[Any], "Placeable"]:
    return Placeable


class Placeable:
    def __init__(self, application: Any) -> None:
        self.application = application
        self._extensions = _load(CONF.placeable.enabled_extensions)
        self.routes = [Route("GET", "/", "capabilities", self._capabilities)]
        self.routes += [route for one in self._extensions for route in one.routes]
        self._by_path: dict[str, dict[str, Route]] = {}
        for route in self.routes:
            self._by_path.setdefault(route.path, {})[route.method] = route
        self._mapper = routes.Mapper()
        for path in self._by_path:
            self._mapper.connect(path, template=path)
        self._mapper.create_regs()

    @webob.dec.wsgify
    def __call__(self, request: webob.Request) -> Any:
        # Not path_info, which raises on bytes that are not UTF-8.
        path = request.environ.get("PATH_INFO", "")
        ours = _OURS.fullmatch(path)
        if (context := request.environ.get("nova.context")) is None:
            # Nova's own API must keep working while the operator mends this.
            return http.error(_misplaced(request)) if ours else self.application
        try:
            if ours:
                return self._serve(request, ours["project"], ours["path"] or "/")
            if request.method == "POST" and _SERVERS.fullmatch(path):
                hint.check(request, context)
        except UnicodeDecodeError:
            return http.error(errors.invalid("The URL is not UTF-8."))
        except webob.exc.HTTPRequestEntityTooLarge:
            return http.error(
                errors.Error(413, "too_large", "The request's body is too large.")
            )
        except Exception as exc:
            job = f"answer {request.method} {path[:200]!r}"
            return http.error(faults.as_error(context, "api", job, exc))
        return self.application

    def _serve(
        self, request: webob.Request, project_id: str | None, path: str
    ) -> webob.Response:
        context = request.environ["nova.context"]
        if project_id not in (None, context.project_id):
            raise errors.invalid("The project in the URL is not the token's project.")
        variables = self._mapper.match(path.rstrip("/") or "/")
        if not variables:
            raise errors.not_found("The path", path[:200])
        methods = self._by_path[variables.pop("template")]
        if request.method not in methods:
            allowed = ", ".join(methods)
            response = http.error(
                errors.Error(405, "method_not_allowed", f"This path takes {allowed}.")
            )
            response.allow = list(methods)
            return response
        route = methods[request.method]
        policy.require(context, route.rule)
        return route.handler(request, context, **variables)

    def _capabilities(self, request: webob.Request, context: Any) -> webob.Response:
        capabilities = [one.capability for one in self._extensions]
        try:
            if capabilities:
                # So that no client takes an outage for a cloud without the feature.
                ledger.call(context, ledger_calls.Ping())
                silence = CONF.placeable.scheduler_timeout
                scheduler.call(context, scheduler_calls.Ping(), timeout=silence)
        except errors.Error as error:
            # Claims can still be read, renewed and deleted without a scheduler.
            error.fields["capabilities"] = capabilities
            raise
        return http.respond(
            {
                "capabilities": capabilities,
                "limits": {name: CONF.placeable[name] for name in _LIMITS},
            }
        )


def _misplaced(request: webob.Request) -> errors.Error:
    message = "The placeable filter must come after keystonecontext in api-paste.ini."
    LOG.error(message)
    context = nova_context.get_admin_context()
    context.request_id = request.environ.get(
        request_id.ENV_REQUEST_ID, context.request_id
    )
    error = faults.count(context, "api")
    error.message = message
    return error


def _load(names: list[str]) -> list[type[Extension]]:
    def missing(unknown: Iterable[str]) -> None:
        raise ValueError(
            f"[placeable] enabled_extensions names {', '.join(sorted(unknown))}, "
            "which no installed package provides."
        )

    def broken(manager: Any, entry_point: Any, error: BaseException) -> None:
        raise error

    found = named.NamedExtensionManager(
        "placeable.api.extensions",
        names,
        name_order=True,
        on_missing_entrypoints_callback=missing,
        on_load_failure_callback=broken,
    )
    return [entry.plugin for entry in found]
