"""The servers on each host, and the holds that count as servers there."""

import collections
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, Protocol

from placeable_plugin.core.model import resources
from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.model.providers import Provider
from placeable_plugin.nova_adapter.hosts.nodes import Node

#: By host, the servers that only one request sees: each, or a function that makes it.
Added = collections.defaultdict[str, dict[str, Any]]


class Sources(Protocol):
    """Where a host's real servers are on record."""

    def stored_servers(self, host: str) -> list[str]: ...

    def reported_servers(self, host: str) -> dict[str, Any] | None: ...

    def stored_server(self, cell: str, uuid: str) -> Any: ...


class Instances(MutableMapping[str, Any]):
    """A host state's ``instances``. Most requests never look, so it loads on use.

    A build is in the worker's record before it is in the database if this worker
    placed it, and after if another did. So it has the servers of both.
    """

    __slots__ = ("_added", "_node", "_sources")

    def __init__(self, node: Node, sources: Sources, added: Added) -> None:
        self._node, self._sources, self._added = node, sources, added

    def __iter__(self) -> Iterator[str]:
        return iter(
            dict.fromkeys([uuid for some in self._all() for uuid in list(some)])
        )

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, uuid: object) -> bool:
        return any(uuid in some for some in self._all())

    def __getitem__(self, uuid: str) -> Any:
        stored, reported, added = self._all()
        if callable(added.get(uuid)):
            added[uuid] = added[uuid]()
        elif uuid not in added:
            known = reported.get(uuid)
            if known is None and uuid not in stored:
                raise KeyError(uuid)
            # For a build in flight, the record has only a stub that cannot load.
            whole = known is not None and "image_ref" in known
            added[uuid] = (
                known if whole else self._sources.stored_server(self._node.cell, uuid)
            )
        return added[uuid]

    def __setitem__(self, uuid: str, instance: Any) -> None:
        self._added[self._node.host][uuid] = instance

    def __delitem__(self, uuid: str) -> None:
        del self._added[self._node.host][uuid]

    def _all(self) -> tuple[list[str], dict[str, Any], dict[str, Any]]:
        host, sources = self._node.host, self._sources
        reported = sources.reported_servers(host) or {}
        return sources.stored_servers(host), reported, self._added[host]


def count_holds(state: Any, root: Provider) -> None:
    """Show a node's held room to filters and weighers as if servers had it."""
    if root.available or root.consumed:
        held = {name: inventory.held for name, inventory in root.inventories.items()}
        count(state, held, servers=root.available)


def discount(state: Any, hold: Hold) -> None:
    """Undo `count_holds` for one hold."""
    held = hold.held.get(hold.node, {})
    count(
        state,
        {name: -amount for name, amount in held.items()},
        servers=-(hold.state == "available"),
    )


def count(state: Any, size: Mapping[str, int], servers: int = 0) -> None:
    state.vcpus_used += size.get(resources.VCPU, 0) + size.get(resources.PCPU, 0)
    state.free_ram_mb -= size.get(resources.MEMORY_MB, 0)
    state.free_disk_mb -= size.get(resources.DISK_GB, 0) * 1024
    state.num_instances += servers
