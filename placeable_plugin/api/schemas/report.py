"""The queries of the operators' reports."""

from placeable_plugin.api.schemas.field import FLAG, PROJECT, object_of

RESOURCES = object_of()
HEADROOM = object_of(project_id=PROJECT)
METRICS = object_of(headroom=FLAG)
