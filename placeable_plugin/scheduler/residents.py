"""The servers on each host, and the holds that count as servers there."""

import collections
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from nova import objects

from placeable_plugin.core import resources
from placeable_plugin.core.claim import Hold
from placeable_plugin.core.providers import Provider


class Instances(MutableMapping[str, Any]):
    """A host state's ``instances``. Most requests never look, so it loads on use."""

    __slots__ = ("_added", "_host", "_load")

    def __init__(
        self,
        host: str,
        load: Callable[[str], tuple[Any, list[str]]],
        added: collections.defaultdict[str, dict[str, Any]],
    ) -> None:
        """
        :param load: gives a context for a host's cell, and its servers
        :param added: by host, the servers that only this request sees
        """
        self._host, self._load, self._added = host, load, added

    def __iter__(self) -> Iterator[str]:
        return iter(
            dict.fromkeys([*self._load(self._host)[1], *self._added[self._host]])
        )

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, uuid: object) -> bool:
        return uuid in self._added[self._host] or uuid in self._load(self._host)[1]

    def __getitem__(self, uuid: str) -> Any:
        if uuid not in self:
            raise KeyError(uuid)
        if self._added[self._host].get(uuid) is None:
            context = self._load(self._host)[0]
            self[uuid] = objects.Instance(context, uuid=uuid)
        return self._added[self._host][uuid]

    def __setitem__(self, uuid: str, instance: Any) -> None:
        self._added[self._host][uuid] = instance

    def __delitem__(self, uuid: str) -> None:
        del self._added[self._host][uuid]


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
