"""The ``placeable:`` scheduler hints of a create."""

from placeable_plugin.api.schemas.field import TEXT, list_of, object_of
from placeable_plugin.api.schemas.shape import AFFINITY
from placeable_plugin.core.model import hints

#: With each value as a list, which is how Nova stores them.
HINTS = object_of(
    **{
        hints.PREFIX + name: schema
        for name, schema in {
            "hold": list_of(
                {"type": "string", "format": "hold"}, minItems=1, maxItems=1
            ),
            "claim": list_of(TEXT, minItems=1, maxItems=1),
            **AFFINITY,
        }.items()
    }
)
