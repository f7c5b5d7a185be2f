"""Nova's fake hypervisor, with a size for each node and obstacles on request."""

import json
import time
from typing import Any

from nova import exception
from nova.compute import power_state
from nova.virt import fake

from placeable_plugin.sandbox.nodes import Node
from placeable_plugin.sandbox.services import devices, hardware
from placeable_plugin.sandbox.services.obstacles import Obstacles, Obstructed


class Driver(fake.FakeDriver):
    capabilities = hardware.CAPABILITIES

    def equip(self, nodes: dict[str, Node], obstacles: Obstacles, guests: Any) -> None:
        """Give the hypervisor its nodes, by uuid, and the guests that it runs."""
        self._by_uuid = nodes
        self._by_name = {node.name: (uuid, node) for uuid, node in nodes.items()}
        self._obstacles = obstacles
        for guest in guests:
            if guest.power_state != power_state.NOSTATE:
                self.instances[guest.uuid] = fake.FakeInstance(
                    guest.name, guest.power_state, guest.uuid
                )

    def init_host(self, host: str) -> None:
        self._host = host
        self._set_nodes(list(self._by_name))

    def get_nodenames_by_uuid(self, refresh: bool = False) -> dict[str, str]:
        return {uuid: node.name for uuid, node in self._by_uuid.items()}

    def get_available_resource(self, nodename: str) -> dict[str, Any]:
        uuid, node = self._by_name[nodename]
        return {
            **hardware.resources(node),
            "uuid": uuid,
            "pci_passthrough_devices": json.dumps(devices.reported(node)),
        }

    def get_host_cpu_stats(self) -> dict[str, int]:
        frequency = max(node.cpu_frequency for node in self._by_uuid.values())
        if not frequency:
            raise NotImplementedError
        # Nova divides by the CPU time that has passed since it last asked.
        times = {"kernel": 0, "user": 0, "iowait": 0, "idle": time.monotonic_ns()}
        return {**times, "frequency": frequency}

    def update_provider_tree(
        self, provider_tree: Any, nodename: str, allocations: Any = None
    ) -> None:
        # What a test does to a provider through Placement's API stays done.
        if not provider_tree.data(nodename).inventory:
            node = self._by_name[nodename][1]
            provider_tree.update_inventory(nodename, hardware.inventories(node))

    def spawn(self, context: Any, instance: Any, *args: Any, **kwargs: Any) -> None:
        self._obstacles.meet("build", instance.uuid)
        self._run(instance, kwargs.get("power_on", True))

    def migrate_disk_and_power_off(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> None:
        try:
            self._obstacles.meet("migrate", instance.uuid)
        except Obstructed as error:
            raise exception.InstanceFaultRollback(error) from error

    def finish_migration(
        self, context: Any, migration: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> None:
        self._run(instance, instance.system_metadata.get("old_vm_state") != "stopped")

    def live_migration(
        self,
        context: Any,
        instance: Any,
        dest: str,
        post_method: Any,
        recover_method: Any,
        block_migration: bool = False,
        migrate_data: Any = None,
    ) -> None:
        try:
            self._obstacles.meet("live_migrate", instance.uuid)
        except Obstructed:
            recover_method(context, instance, dest, migrate_data)
        else:
            post_method(context, instance, dest, block_migration, migrate_data)

    def post_live_migration(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> None:
        self.instances.pop(instance.uuid, None)

    def post_live_migration_at_destination(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> None:
        self._run(instance, power_on=True)

    def _run(self, instance: Any, power_on: bool) -> None:
        state = power_state.RUNNING if power_on else power_state.SHUTDOWN
        guest = fake.FakeInstance(instance.name, state, instance.uuid)
        self.instances[instance.uuid] = guest
