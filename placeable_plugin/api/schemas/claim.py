"""The bodies that book and change a claim, and the query of their list."""

from placeable_plugin.api.schemas.field import (
    PAGE,
    PROJECT,
    TAGS,
    TEXT,
    UUID,
    Schema,
    list_of,
    number,
    object_of,
    or_null,
)
from placeable_plugin.api.schemas.shape import CLAIM_SHAPE

_MATCH: Schema = {
    "if": {"type": "object"},
    "then": object_of(
        user_id=TEXT,
        tags=TAGS | {"minItems": 1},
        metadata={
            "type": "object",
            "propertyNames": TEXT,
            "additionalProperties": {"type": "string", "maxLength": 255},
            "minProperties": 1,
            "maxProperties": 128,
        },
    )
    | {"minProperties": 1},
    "else": {"enum": ["any", "explicit"]},
}
_CHANGEABLE = {
    "name": TEXT,
    "shapes": list_of(CLAIM_SHAPE),
    "match": _MATCH,
    "limits": or_null(object_of(cpus=number(), memory=number(), disk=number(0)))
    | {"minProperties": 1},
    "expires_in": number(),
    "expires_at": {"type": "string", "format": "date-time"},
}
CREATE_CLAIM = object_of(
    "claim",
    claim=object_of(
        "name", id=UUID, project_id=PROJECT, drain_host=TEXT, **_CHANGEABLE
    ),
)
UPDATE_CLAIM = object_of("claim", claim=object_of(**_CHANGEABLE) | {"minProperties": 1})

LIST_CLAIMS = object_of(name=TEXT, state={"enum": ["active", "expired", "all"]}, **PAGE)
