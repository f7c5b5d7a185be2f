"""The servers and nodes of a host that is to be drained."""

import dataclasses
from typing import Any

from nova import context as nova_context
from nova import exception, objects

from placeable_plugin.core.model.shape import Shape
from placeable_plugin.nova_adapter.api import catalogue, creates, servers
from placeable_plugin.nova_adapter.api.networks import NetworkLookup


class DrainedHost:
    def __init__(self, context: Any, host: str) -> None:
        self._context = context.elevated()
        mapping = catalogue.host_mapping(self._context, host, "drain_host")
        self.host: str = mapping.host
        self._cell = mapping.cell_mapping

    def servers(self) -> list[Shape]:
        with nova_context.target_cell(self._context, self._cell) as cell:
            instances = objects.InstanceList.get_by_host(
                cell, self.host, expected_attrs=list(servers.FIELDS)
            )
            by_uuid = {instance.uuid: instance for instance in instances}
            shapes, networks = [], NetworkLookup(self._context)
            for spec in objects.RequestSpec.get_by_instance_uuids(
                self._context, list(by_uuid)
            ):
                instance = by_uuid[spec.instance_uuid]
                spec.flavor = instance.flavor  # As Nova sets it for a move.
                with creates.refusals("drain_host"):
                    shape = servers.of_move(
                        spec,
                        instance,
                        networks,
                        drains=instance.uuid,
                        cell=self._cell.uuid,
                        exclude_hosts=(self.host,),
                    )
                memory, cpus, disk = shape.bulk
                declared = {"cpus": cpus, "memory": memory, "disk": disk}
                shapes.append(dataclasses.replace(shape, declared=declared))
        return sorted(shapes, key=lambda shape: str(shape.drains))

    def nodes(self) -> list[str]:
        with nova_context.target_cell(self._context, self._cell) as cell:
            try:
                found = objects.ComputeNodeList.get_all_by_host(cell, self.host)
            except exception.ComputeHostNotFound:
                return []
        return [node.uuid for node in found]
