"""Reading requests and writing responses."""

from collections.abc import Callable
from typing import Any
from urllib import parse

import msgspec
import webob

from placeable_plugin.api import policy, validation
from placeable_plugin.api.schemas.field import Schema
from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.nova_adapter.context import Context


def body(request: webob.Request, schema: Schema) -> Any:
    try:
        return validation.validate(msgspec.json.decode(request.body), schema)
    except (msgspec.DecodeError, UnicodeDecodeError) as exc:
        raise errors.invalid(f"The request's body is not JSON: {exc}.") from exc
    except RecursionError as exc:
        raise errors.invalid("The request's body is nested too deeply.") from exc


def query(request: webob.Request, schema: Schema) -> dict[str, Any]:
    return validation.validate(dict(request.GET), schema, "query")


def if_match(request: webob.Request) -> list[str] | None:
    """The ETags of which a resource must have one, or None if any will do."""
    if request.headers.get("If-Match", "*").strip() == "*":
        return None
    return list(getattr(request.if_match, "etags", ()))


def respond(content: Any, status: int = 200, **headers: Any) -> webob.Response:
    return webob.Response(
        msgspec.json.encode(content), status, content_type="application/json", **headers
    )


def error(failure: errors.Error) -> webob.Response:
    retry_after = CONF.placeable.retry_after if failure.transient else None
    return respond({"error": failure.to_dict()}, failure.code, retry_after=retry_after)


class Listing:
    """The query of a list: its filters, whose items it covers, and its page."""

    def __init__(
        self, request: webob.Request, context: Context, schema: Schema
    ) -> None:
        self._request = request
        self.query = query(request, schema)
        self.project_id: str | None = policy.project(
            context, self.query.get("project_id")
        )
        if validation.flag(self.query, "all_projects", default=False):
            policy.require(context, "other_projects")
            self.project_id = self.query.get("project_id")
        # As in Nova, 0 and anything too large both mean the most that is allowed.
        self.limit = min(
            self.query.get("limit") or CONF.api.max_limit, CONF.api.max_limit
        )
        self.marker = self.query.get("marker")

    def respond(self, name: str, items: list[dict[str, Any]]) -> webob.Response:
        content = {name: items}
        if len(items) == self.limit:
            after = parse.urlencode({**self._request.GET, "marker": items[-1]["id"]})
            content[f"{name}_links"] = [
                {"rel": "next", "href": f"{self._request.path_url}?{after}"}
            ]
        return respond(content)


#: Called with the request, Nova's context, and the variables of the route's path.
Handler = Callable[..., webob.Response]
