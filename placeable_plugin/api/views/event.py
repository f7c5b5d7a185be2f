"""An event as the API lists it, which is also how a notification carries it."""

from typing import Any

from placeable_plugin.core.model.event import Event


def render(event: Event) -> dict[str, Any]:
    return event.to_dict()
