"""Nova's resource tracker, with an obstacle before each claim."""

from typing import Any

from nova import exception
from nova.compute import resource_tracker

from placeable_plugin.sandbox.services.obstacles import Obstacles, Obstructed


class Tracker(resource_tracker.ResourceTracker):
    """Waits outside the tracker's lock, which all the hosts of a process share."""

    obstacles: Obstacles

    def instance_claim(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> Any:
        self._meet(instance)
        return super().instance_claim(context, instance, *args, **kwargs)

    def rebuild_claim(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> Any:
        self._meet(instance)
        return super().rebuild_claim(context, instance, *args, **kwargs)

    def resize_claim(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> Any:
        self._meet(instance)
        return super().resize_claim(context, instance, *args, **kwargs)

    def _meet(self, instance: Any) -> None:
        try:
            self.obstacles.meet("claim", instance.uuid)
        except Obstructed as error:
            raise exception.ComputeResourcesUnavailable(reason=error) from error
