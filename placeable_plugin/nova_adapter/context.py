"""Nova's request context, of which the rest of the plugin sees only who is asking."""

from collections.abc import Mapping
from typing import Any, Protocol

from nova import context as nova_context
from oslo_middleware import request_id


class Context(Protocol):
    project_id: str
    user_id: str

    @property
    def global_id(self) -> str:
        """The request's id, which every service's log shows."""


def of_request(environ: Mapping[str, Any]) -> Context | None:
    """None unless ``keystonecontext`` has run."""
    return environ.get("nova.context")


def of_nobody(environ: Mapping[str, Any]) -> Context:
    """For a request that has no context, but may have an id."""
    context = nova_context.get_admin_context()
    context.request_id = environ.get(request_id.ENV_REQUEST_ID, context.request_id)
    return context


def of_new_job() -> Context:
    """For work that no request asked for. Its id goes on all that this thread logs."""
    context = nova_context.get_admin_context()
    context.update_store()
    return context
