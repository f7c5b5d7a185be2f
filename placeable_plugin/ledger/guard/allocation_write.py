"""An allocation write, read from its request."""

import re
import uuid
from dataclasses import dataclass
from typing import Any

import msgspec
import webob
import webob.exc
from oslo_serialization import jsonutils

from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.core.protocol.allocation_key import KEY, AllocationKey
from placeable_plugin.ledger import private

#: Placement's schemas accept nothing else for a consumer or a provider.
_UUID = re.compile("[0-9a-f-]{36}$")


@dataclass(frozen=True)
class AllocationWrite:
    #: What each consumer is to have.
    allocations: dict[str, Amounts]
    #: None in the microversions that have no projects.
    projects: dict[str, str | None]
    key: AllocationKey | None

    @property
    def providers(self) -> set[str]:
        return {p for amounts in self.allocations.values() for p in amounts}


def take_from(request: webob.Request) -> AllocationWrite | None:
    """Read a write, and remove our key from its body.

    :return: None for a body that Placement is certain to reject
    """
    try:
        body = jsonutils.loads(request.body)
        key = None
        if request.method == "PUT":
            consumer = str(
                uuid.UUID(private.path_item(request.environ, "consumer_uuid"))
            )
            if KEY in body:
                key = msgspec.convert(body.pop(KEY), AllocationKey)
            parts = {consumer: body}
        else:
            parts = _by_uuid(body)
        write = AllocationWrite(
            {
                consumer: _amounts(part["allocations"])
                for consumer, part in parts.items()
            },
            {consumer: part.get("project_id") for consumer, part in parts.items()},
            key,
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    named = [*parts, *write.providers, *(key.holds if key else ())]
    if hardware := key and key.hardware:
        if hardware.node not in write.providers:
            return None
        named += filter(None, [hardware.brings])
    if not all(map(_UUID.match, named)):
        return None
    if key:
        request.body = jsonutils.dump_as_bytes(body)
    return write


def _amounts(allocations: Any) -> Amounts:
    if isinstance(allocations, list):  # Before microversion 1.12.
        allocations = {item["resource_provider"]["uuid"]: item for item in allocations}
    return {p: dict(part["resources"]) for p, part in _by_uuid(allocations).items()}


def _by_uuid(parts: dict[str, Any]) -> dict[str, Any]:
    lowered = {key.lower(): part for key, part in parts.items()}
    if len(lowered) < len(parts):
        # Placement would write both, and the guard would check only one.
        raise webob.exc.HTTPBadRequest("A uuid is given twice, in different cases.")
    return lowered
