"""The sandbox's hypervisor, for a cloud with a real Neutron."""

from typing import Any

from placeable_plugin.sandbox.services import driver


class Driver(driver.Driver):
    def spawn(self, context: Any, instance: Any, *args: Any, **kwargs: Any) -> None:
        # Nova binds the ports in another thread. Reading them waits for that, and
        # raises what went wrong.
        list(kwargs.get("network_info") or ())
        super().spawn(context, instance, *args, **kwargs)

    def detach_interface(self, context: Any, instance: Any, vif: Any) -> None:
        # Nova's would refuse a port that the server was built or moved with.
        self._interfaces.pop(vif["id"], None)
