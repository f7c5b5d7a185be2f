"""What requests may contain. One shape serves dry runs, claims and create hints."""

import dataclasses
from typing import Any

from placeable_plugin.core.model import hints
from placeable_plugin.core.model.affinity import Affinity

MAX_INT = 2**31 - 1
Schema = dict[str, Any]


def _object(required: str = "", /, **properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": required.split(),
        "additionalProperties": False,
    }


def _number(minimum: int = 1) -> Schema:
    return {"type": "integer", "minimum": minimum, "maximum": MAX_INT}


def _list(items: Schema, **more: Any) -> Schema:
    return {"type": "array", "items": items, **more}


def _or_null(schema: Schema) -> Schema:
    return schema | {"type": [schema["type"], "null"]}


TEXT: Schema = {"type": "string", "minLength": 1, "maxLength": 255, "format": "text"}
UUID: Schema = {"type": "string", "format": "uuid"}
BOOLEAN: Schema = {"type": "boolean"}
FLAG: Schema = {"type": "string", "format": "flag"}
PROJECT: Schema = {"type": "string", "format": "project-id"}
#: Nova's own bounds on a server's tags.
TAGS = _list(TEXT | {"maxLength": 60, "format": "tag"}, maxItems=50)
AFFINITY = {field.name: TAGS for field in dataclasses.fields(Affinity)}

SHAPE = _object(
    flavor=TEXT,
    cpus=_number(),
    memory=_number(),
    disk=_number(0),
    disk_spec=_list(_object(size=_or_null(_number())), maxItems=256),
    count=_number(),
    availability_zone=TEXT,
    image=TEXT,
    server_group=TEXT,
    boot_from_volume=BOOLEAN,
    tags=TAGS,
    affinity=_object(**AFFINITY),
    spread=BOOLEAN,
)
CLAIM_SHAPE = _object(**SHAPE["properties"], servers=_list(UUID))

DRY_RUN = _object(
    shapes=_list(SHAPE, minItems=1),
    use_holds=BOOLEAN,
    claim=TEXT,
    project_id=PROJECT,
    exclude_hosts=_list(TEXT),
    drain_host=TEXT,
)

_MATCH: Schema = {
    "if": {"type": "object"},
    "then": _object(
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
    "shapes": _list(CLAIM_SHAPE),
    "match": _MATCH,
    "limits": _or_null(_object(cpus=_number(), memory=_number(), disk=_number(0)))
    | {"minProperties": 1},
    "expires_in": _number(),
    "expires_at": {"type": "string", "format": "date-time"},
}
CREATE_CLAIM = _object(
    "claim",
    claim=_object("name", id=UUID, project_id=PROJECT, drain_host=TEXT, **_CHANGEABLE),
)
UPDATE_CLAIM = _object("claim", claim=_object(**_CHANGEABLE) | {"minProperties": 1})

_LISTING = {
    "limit": _number(0),
    "marker": UUID,
    "all_projects": FLAG,
    "project_id": PROJECT,
}
LIST_CLAIMS = _object(
    name=TEXT, state={"enum": ["active", "expired", "all"]}, **_LISTING
)
LIST_EVENTS = _object(claim_id=UUID, server_id=UUID, **_LISTING)

RESOURCES = _object()
HEADROOM = _object(project_id=PROJECT)
METRICS = _object(headroom=FLAG)

#: With each value as a list, which is how Nova stores them.
HINTS = _object(
    **{
        hints.PREFIX + name: schema
        for name, schema in {
            "hold": _list({"type": "string", "format": "hold"}, minItems=1, maxItems=1),
            "claim": _list(TEXT, minItems=1, maxItems=1),
            **AFFINITY,
        }.items()
    }
)
