"""The shapes of everything that would have to leave a host."""

import collections
import dataclasses
from typing import Any

from nova import context as nova_context
from nova import exception, objects

from placeable_plugin.nova_adapter.api import catalogue
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter import specs
from placeable_plugin.core.protocol import ledger_calls
from placeable_plugin.core.model.claim import booked
from placeable_plugin.core.model.shape import Shape


class Drain:
    def __init__(self, context: Any, host: str) -> None:
        self._context = context.elevated()
        mapping = catalogue.host_mapping(self._context, host, "drain_host")
        self.host, self._cell = mapping.host, mapping.cell_mapping

    def servers(self) -> list[Shape]:
        with nova_context.target_cell(self._context, self._cell) as cell:
            instances = objects.InstanceList.get_by_host(
                cell, self.host, expected_attrs=["flavor", "tags"]
            )
            by_uuid = {instance.uuid: instance for instance in instances}
            shapes = []
            for spec in objects.RequestSpec.get_by_instance_uuids(
                self._context, list(by_uuid)
            ):
                instance = by_uuid[spec.instance_uuid]
                spec.ensure_project_and_user_id(instance)
                spec.flavor = instance.flavor  # As Nova sets it for a move.
                spec.requested_resources = []
                if "pci_requests" in spec and spec.pci_requests:
                    spec.generate_request_groups_from_pci_requests()
                shape = specs.shape_of(
                    spec,
                    tags=frozenset(tag.tag for tag in instance.tags),
                    drains=instance.uuid,
                    cell=self._cell.uuid,
                    exclude_hosts=(self.host,),
                )
                memory, cpus, disk = shape.bulk
                declared = {"cpus": cpus, "memory": memory, "disk": disk}
                shapes.append(dataclasses.replace(shape, declared=declared))
        return sorted(shapes, key=lambda shape: str(shape.drains))

    def holds(self) -> list[tuple[Shape, list[str]]]:
        """The shapes and ids of its available holds, which upkeep will have to move."""
        with nova_context.target_cell(self._context, self._cell) as cell:
            try:
                nodes = [
                    node.uuid
                    for node in objects.ComputeNodeList.get_all_by_host(cell, self.host)
                ]
            except exception.ComputeHostNotFound:
                return []
        claims = ledger.call(self._context, ledger_calls.FindHolds(nodes))
        found = []
        for claim in claims:
            by_entry = collections.defaultdict(list)
            for hold, _ in booked([claim], "available"):
                by_entry[hold.entry].append(hold.id)
            for entry, ids in by_entry.items():
                shape = claim.shapes[entry]
                elsewhere = (*shape.exclude_hosts, self.host)
                moved = dataclasses.replace(
                    shape, count=len(ids), exclude_hosts=elsewhere
                )
                found.append((moved, ids))
        return found
