"""The filter to name in ``[filter_scheduler] enabled_filters``."""

from placeable_plugin.nova_adapter.scheduling import hook
from placeable_plugin.scheduler.worker import Worker


class PlaceableFilter(hook.SteeredFilter):
    """Drops hosts for held room and hard affinity. Enabling it starts the plugin."""

    def __init__(self) -> None:
        super().__init__()
        hook.attach(Worker)
