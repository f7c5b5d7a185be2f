"""The body of a dry run."""

from placeable_plugin.api.schemas.field import (
    BOOLEAN,
    PROJECT,
    TEXT,
    list_of,
    object_of,
)
from placeable_plugin.api.schemas.shape import SHAPE

DRY_RUN = object_of(
    shapes=list_of(SHAPE, minItems=1),
    use_holds=BOOLEAN,
    claim=TEXT,
    project_id=PROJECT,
    exclude_hosts=list_of(TEXT),
    drain_host=TEXT,
)
