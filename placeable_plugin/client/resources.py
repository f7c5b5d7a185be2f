"""What the API returns. Times are ISO 8601 text, as elsewhere in openstacksdk."""

import datetime
from typing import Any

from openstack.resource import Body, Header, Resource

from placeable_plugin.client.shapes import Shape


class _Answer(Resource):
    def to_plain(self) -> dict[str, Any]:
        """The API's fields as built-in types, ready for JSON or YAML."""
        return _plain(self)


class _Part(dict[str, Any]):
    """One of the thousands of parts that an answer may have.

    It is no resource, since openstacksdk would build each again at every access,
    which for a thousand takes half a second.
    """

    def __getattr__(self, name: str) -> Any:
        if name not in type(self).__annotations__:
            raise AttributeError(name)
        return self.get(name)


def _plain(value: Any) -> Any:
    if isinstance(value, _Part):
        return dict(value)
    if isinstance(value, Resource):
        fields = value.to_dict(headers=False, computed=False)
        # Every resource inherits these two, whether or not the API has them.
        return {
            key: _plain(value[key])
            for key, item in fields.items()
            if item is not None or key not in ("id", "name")
        }
    return [_plain(item) for item in value] if isinstance(value, list) else value


class Capabilities(_Answer):
    capabilities: list[str] = Body("capabilities", type=list)
    #: The operator's ceilings, such as ``max_dry_run_members``.
    limits: dict[str, int] = Body("limits", type=dict)


class DryRun(_Answer):
    """The answer to a dry run. It is true if the set fits."""

    fits: bool = Body("fits", type=bool)
    #: How many members found a node, and how many of those would take a hold.
    placed: int = Body("placed", type=int)
    held: int = Body("held", type=int)
    #: The refused member, with counts expanded, and its index among the shapes.
    shape: int | None = Body("shape", type=int)
    entry: int | None = Body("entry", type=int)
    stage: str | None = Body("stage")
    check: str | None = Body("check")
    cause: str | None = Body("cause")
    transient: bool | None = Body("transient", type=bool)
    holdable: bool | None = Body("holdable", type=bool)
    blocked_by_holds: bool | None = Body("blocked_by_holds", type=bool)
    message: str | None = Body("message")
    #: For an admin, each member's ``node``, ``candidates`` and ``dropped``.
    shapes: list[dict[str, Any]] | None = Body("shapes", type=list)

    def __bool__(self) -> bool:
        # A resource is a dictionary with keys, so "does not fit" would be true.
        return bool(self.fits)


class Hold(_Part):
    id: str
    entry: int
    cpus: int
    memory: int
    disk: int
    #: Every resource class that it books, and devices as ``pci:ALIAS`` or
    #: ``sriov:PHYSNET``.
    resources: dict[str, int]
    #: Each has ``cpus``, ``pinned_cpus``, ``memory`` and ``page_size``.
    numa_cells: list[dict[str, Any]]
    for_server: str | None
    state: str
    server_id: str | None
    host_id: str | None
    #: Why its node may not serve it: ``overbooked`` or ``ineligible``.
    flag: str | None
    #: Whether it has either flag.
    overbooked: bool
    displaced: dict[str, str] | None
    #: For an admin: its host, and the server that a drain keeps it for.
    host: str | None
    drains: str | None


class Claim(_Answer):
    project_id: str = Body("project_id")
    user_id: str | None = Body("user_id")
    state: str = Body("state")
    match: str | dict[str, Any] = Body("match")
    expires_at: str = Body("expires_at")
    created_at: str = Body("created_at")
    updated_at: str = Body("updated_at")
    shapes: list[Shape] = Body("shapes", type=list)
    limits: dict[str, int] | None = Body("limits", type=dict)
    drain_host: str | None = Body("drain_host")
    warnings: list[str] = Body("warnings", type=list)
    #: How many holds are ``available``, ``consumed`` and ``displaced``.
    counts: dict[str, int] = Body("counts", type=dict)
    holds: list[Hold] = Body("holds", type=list, list_type=Hold)
    #: For ``if_match``. A claim from a list has none.
    etag: str | None = Header("etag")

    @property
    def seconds_left(self) -> float:
        """Until it expires, by this machine's clock."""
        end = datetime.datetime.fromisoformat(self.expires_at)
        return (end - datetime.datetime.now(datetime.UTC)).total_seconds()


class Event(_Answer):
    at: str = Body("at")
    type: str = Body("type")
    project_id: str = Body("project_id")
    claim_id: str | None = Body("claim_id")
    hold_id: str | None = Body("hold_id")
    server_id: str | None = Body("server_id")
    details: dict[str, Any] = Body("details", type=dict)


class Node(_Part):
    host: str
    node: str
    uuid: str
    overbooked: bool
    holds: dict[str, int]
    held_by: list[dict[str, Any]]
    #: Each has ``capacity``, ``used``, ``held`` and ``free``.
    cpus: dict[str, int]
    memory: dict[str, int]
    disk: dict[str, int]
    #: The same for each of its other resource classes, and ``pci:VENDOR:PRODUCT``.
    other: dict[str, dict[str, int]]


class Resources(_Answer):
    total: dict[str, Any] = Body("total", type=dict)
    nodes: list[Node] = Body("nodes", type=list, list_type=Node)
    #: Why each host that is left out of ``nodes`` is not in service.
    excluded: dict[str, str] = Body("excluded", type=dict)
    displaced: list[dict[str, Any]] = Body("displaced", type=list)
    floors: dict[str, Any] = Body("floors", type=dict)
    governor: dict[str, Any] = Body("governor", type=dict)


class Headroom(_Answer):
    """How many more servers of the flavor with this ``id`` and ``name`` would fit."""

    fits: int | None = Body("fits", type=int)
    #: How many the free room would take if it were all on one node.
    unfragmented: int | None = Body("unfragmented", type=int)
    #: Why the flavor could not be counted. Both counts are then None.
    error: str | None = Body("error")
