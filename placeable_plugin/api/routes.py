"""What a ``placeable.api.extensions`` entry point provides."""

from typing import ClassVar, NamedTuple

from placeable_plugin.api import http


class Route(NamedTuple):
    method: str
    #: Below ``/os-placeable``, in the syntax of Routes.
    path: str
    #: The policy rule that the caller must pass in their own project.
    rule: str
    handler: http.Handler


class Extension:
    capability: ClassVar[str]
    routes: ClassVar[list[Route]]
