"""Puts the filter into Nova's pipelines after paste has built them."""

from collections.abc import Iterator
from typing import Any

from nova.api import auth

#: The names by which middleware knows the layer below it.
_BELOW = ("application", "app", "_app")


class NowhereToMount(Exception):
    pass


def mount(application: Any, middleware: type) -> None:
    """Mount the filter after each ``keystonecontext`` that lacks it."""
    found = [
        layer
        for layer in _layers(application)
        if isinstance(layer, auth.NovaKeystoneContext)
    ]
    if not found:
        raise NowhereToMount(
            "Placeable cannot find keystonecontext in Nova's pipelines. Add the "
            "placeable filter to api-paste.ini, and serve nova.wsgi.osapi_compute."
        )
    for layer in found:
        if not any(isinstance(below, middleware) for below in _layers(layer)):
            layer.application = middleware(layer.application)


def _layers(layer: Any) -> Iterator[Any]:
    yield layer
    fields = getattr(layer, "__dict__", {})
    below = [fields[name] for name in _BELOW if name in fields]
    # A URL map has one pipeline for each prefix.
    below += [mapped for _, mapped in fields.get("applications", ())]
    for one in below:
        yield from _layers(one)
