"""The paste filter: serves ``/os-placeable``, and checks the hints of creates."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

import routes
import webob
import webob.dec
import webob.exc
from oslo_log import log as logging
from stevedore import named

from placeable_plugin.api import http, policy
from placeable_plugin.api.handlers import capability, hint
from placeable_plugin.api.routes import Extension, Route
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.nova_adapter import context as contexts
from placeable_plugin.nova_adapter.api import pipeline
from placeable_plugin.nova_adapter.calls import faults
from placeable_plugin.nova_adapter.context import Context

LOG = logging.getLogger(__name__)

_PROJECT = "(?:/(?P<project>[0-9a-fA-F-]+))?"
_OURS = re.compile(_PROJECT + "/os-placeable(?P<path>/.*)?", re.DOTALL)
_SERVERS = re.compile(_PROJECT + r"/servers(\.json)?/?")


def filter_factory(global_conf: Any, **local_conf: Any) -> Callable[[Any], "Placeable"]:
    return Placeable


def mount(application: Any) -> None:
    """Put the filter where api-paste.ini would, in pipelines that are built already."""
    pipeline.mount(application, Placeable)


class Placeable:
    def __init__(self, application: Any) -> None:
        self.application = application
        extensions = _load(CONF.placeable.enabled_extensions)
        index = functools.partial(
            capability.index, [one.capability for one in extensions]
        )
        self.routes = [Route("GET", "/", "capabilities", index)]
        self.routes += [route for one in extensions for route in one.routes]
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
        if (context := contexts.of_request(request.environ)) is None:
            # Nova's own API must keep working while the operator mends this.
            return http.error(_misplaced(request)) if ours else self.application
        try:
            if ours:
                return self._serve(
                    request, context, ours["project"], ours["path"] or "/"
                )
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
            error = faults.as_error(context, "api", job, exc)
            LOG.debug("Answering %d %s: %r", error.code, error.reason, error.message)
            return http.error(error)
        return self.application

    def _serve(
        self,
        request: webob.Request,
        context: Context,
        project_id: str | None,
        path: str,
    ) -> webob.Response:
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
        LOG.debug("Serving %s %s", route.method, route.path)
        policy.require(context, route.rule)
        return route.handler(request, context, **variables)


def _misplaced(request: webob.Request) -> errors.Error:
    message = "The placeable filter must come after keystonecontext in api-paste.ini."
    LOG.error(message)
    error = faults.count(contexts.of_nobody(request.environ), "api")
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
