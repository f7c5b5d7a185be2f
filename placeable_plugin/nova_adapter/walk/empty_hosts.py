"""What a node could take when empty, of the things that Placement does not count."""

import collections
import copy
from typing import Any

from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.walk import headroom
from placeable_plugin.core.walk.hosts import Uncounted
from placeable_plugin.nova_adapter import cells
from placeable_plugin.nova_adapter.hosts.view import HostView
from placeable_plugin.nova_adapter.walk.filter_stages import StagedFilters

_PCI = Drop(Stage.sufficient_idle_cpu, "PciPassthroughFilter")


class EmptyHosts:
    def __init__(self, view: HostView, filters: StagedFilters) -> None:
        self._view = view
        self._filters = filters
        self._devices: dict[str, list[dict[str, str]]] | None = None

    def drop(self, state: Any, spec: Any) -> Drop | None:
        requests = spec.pci_requests.requests if spec.pci_requests else []
        # Nova keeps no pool for devices that are all in use, so count the devices.
        if any(self._matching(state.uuid, r.spec) < r.count for r in requests):
            return _PCI
        if not spec.numa_topology:
            return None
        state, spec = copy.copy(state), spec.obj_clone()
        state.limits, spec.pci_requests = {}, None
        if state.numa_topology:
            state.numa_topology = state.numa_topology.obj_clone()
            for cell in state.numa_topology.cells:
                cell.cpu_usage = cell.memory_usage = 0
                cell.pinned_cpus = set()
                for pages in cell.mempages:
                    pages.used = 0
        return self._filters.drop(state, spec, Stage.sufficient_idle_cpu)

    def limits(self, state: Any, spec: Any, most: int) -> list[Uncounted]:
        """A node's devices, and its cap on servers if that is below ``most``."""
        requests = spec.pci_requests.requests if spec.pci_requests else []
        found = [
            Uncounted(f"pci {r.spec}", r.count, self._matching(state.uuid, r.spec))
            for r in requests
            if self._filters.has(_PCI.stage)
        ]
        if self._filters.has(Stage.queue_state):
            empty = copy.copy(state)

            def takes_another(servers: int) -> bool:
                empty.num_instances = servers
                return not self._filters.drop(empty, spec, Stage.queue_state)

            if (cap := headroom.first_false(most, takes_another)) < most:
                found.append(Uncounted("servers", 1, cap))
        return found

    def _matching(self, node: str, alternatives: list[dict[str, str]]) -> int:
        """At most how many of a node's devices match any of these specs.

        Of the keys that Nova's ``pci_device_prop_match`` compares, it knows vendor and
        product. Leaving out the others can only make a refusal count as transient.
        """
        if self._devices is None:
            view = self._view
            self._devices = collections.defaultdict(list)
            found = cells.devices(view.context, view.cells).whole()
            for uuid, vendor, product in found.rows():
                self._devices[uuid].append({"vendor_id": vendor, "product_id": product})
        return sum(
            any(
                all(
                    wanted.get(key, value).lower() == value.lower()
                    for key, value in device.items()
                )
                for wanted in alternatives
            )
            for device in self._devices[node]
        )
