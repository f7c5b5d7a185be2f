"""Replaces the names of networks, ports and servers in shapes with their ids."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, cast

from openstack.connection import Connection

from placeable_plugin.client.exceptions import InvalidShape
from placeable_plugin.client.shapes import Shape
from placeable_plugin.core.uuids import is_uuid

_KINDS = {"uuid": "network", "port": "port"}


class Names:
    """The names that one project's shapes may use. Each is looked up once."""

    def __init__(
        self, connection: Connection, project_id: Callable[[], str | None]
    ) -> None:
        """:param project_id: gives the project, or None for the caller's own"""
        self._connection = connection
        self._project_id = functools.cache(
            lambda: project_id() or connection.current_project_id
        )
        self._ids = functools.cache(self._look_up)

    def resolve(self, shapes: Sequence[Shape]) -> list[Shape]:
        """Copy the shapes. Whatever is malformed is left for the server to name."""
        return [
            self._shape(shape, f"shapes[{index}]") if isinstance(shape, dict) else shape
            for index, shape in enumerate(shapes)
        ]

    def _shape(self, shape: Shape, where: str) -> Shape:
        fields: dict[str, Any] = dict(shape)
        if "for_server" in fields:
            server = fields["for_server"]
            fields["for_server"] = self._id("server", server, f"{where}.for_server")
        if isinstance(fields.get("networks"), list | tuple):
            fields["networks"] = [
                self._network(item, f"{where}.networks") for item in fields["networks"]
            ]
        return cast(Shape, fields)

    def _network(self, item: Any, where: str) -> Any:
        if not isinstance(item, dict):
            return item
        return {
            key: self._id(_KINDS[key], value, where) if key in _KINDS else value
            for key, value in item.items()
        }

    def _id(self, kind: str, name: Any, where: str) -> Any:
        # An empty name would match every port that has none.
        if not (name and isinstance(name, str)):
            return name
        if is_uuid(name):
            return name.lower()
        ids = self._ids(kind, name)
        if not ids:
            raise InvalidShape(f"{where}: no {kind} is named {name!r}")
        if len(ids) > 1:
            raise InvalidShape(
                f"{where}: {len(ids)} {kind}s are named {name!r}; give an id, "
                f"such as {' or '.join(ids[:2])}"
            )
        return ids[0]

    def _look_up(self, kind: str, name: str) -> list[str]:
        found = self._servers(name) if kind == "server" else self._neutron(kind, name)
        return sorted(one.id for one in found if one.name == name)

    def _servers(self, name: str) -> list[Any]:
        # Nova reads the name as a regular expression.
        query: dict[str, Any] = {"name": f"^{re.escape(name)}$"}
        if self._project_id() != self._connection.current_project_id:
            query |= {"all_projects": True, "project_id": self._project_id()}
        return list(self._connection.compute.servers(details=False, **query))

    def _neutron(self, kind: str, name: str) -> list[Any]:
        neutron: Any = self._connection.network
        found = list((neutron.ports if kind == "port" else neutron.networks)(name=name))
        usable = [
            one
            for one in found
            if one.project_id == self._project_id() or getattr(one, "is_shared", False)
        ]
        # An admin sees every project's, but not which are shared with only this one.
        return usable or found
