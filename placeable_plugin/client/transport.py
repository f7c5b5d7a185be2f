"""Requests to ``/os-placeable``, each sent only if its capability is advertised."""

from collections.abc import Iterator
from typing import Any

import requests
from openstack.connection import Connection

from placeable_plugin.client import exceptions
from placeable_plugin.client.resources import Capabilities

DRY_RUN = "placement-dry-run"
CLAIMS = "claim-shape-holds"
REPORTS = "capacity-reports"


class Transport:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._advertised: list[str] = []

    def discover(self) -> Capabilities:
        response = self._send("GET", "")
        if response.status_code == 404:
            return Capabilities.existing(capabilities=[], limits={})
        exceptions.raise_from_response(response)
        return Capabilities.existing(**response.json())

    def request(
        self, capability: str, method: str, path: str, **options: Any
    ) -> requests.Response:
        self._require(capability)
        response = self._send(method, path, **options)
        exceptions.raise_from_response(response)
        return response

    def pages(self, name: str, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Every item of a list. The links' own URLs may be wrong behind a proxy."""
        while True:
            page = self.request(CLAIMS, "GET", f"/{name}", params=query).json()
            yield from page[name]
            if f"{name}_links" not in page:
                return
            query = query | {"marker": page[name][-1]["id"]}

    def _require(self, capability: str) -> None:
        # Only a "yes" is remembered, so a long-lived client notices a roll-out.
        if capability in self._advertised:
            return
        try:
            self._advertised = self.discover().capabilities
        except exceptions.CapacityError as outage:
            # Claims can be read, renewed and ended while no scheduler answers.
            if "capabilities" not in outage.fields:
                raise
            self._advertised = outage.fields["capabilities"]
        if capability not in self._advertised:
            raise exceptions.CapabilityMissing(capability)

    def _send(self, method: str, path: str, **options: Any) -> requests.Response:
        return self._connection.compute.request(
            f"/os-placeable{path}", method, skip_cache=True, **options
        )
