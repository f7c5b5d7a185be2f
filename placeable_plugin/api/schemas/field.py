"""The kinds of field that requests are made of."""

from typing import Any

MAX_INT = 2**31 - 1
Schema = dict[str, Any]


def object_of(required: str = "", /, **properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": required.split(),
        "additionalProperties": False,
    }


def number(minimum: int = 1) -> Schema:
    return {"type": "integer", "minimum": minimum, "maximum": MAX_INT}


def list_of(items: Schema, **more: Any) -> Schema:
    return {"type": "array", "items": items, **more}


def or_null(schema: Schema) -> Schema:
    return schema | {"type": [schema["type"], "null"]}


TEXT: Schema = {"type": "string", "minLength": 1, "maxLength": 255, "format": "text"}
UUID: Schema = {"type": "string", "format": "uuid"}
BOOLEAN: Schema = {"type": "boolean"}
FLAG: Schema = {"type": "string", "format": "flag"}
PROJECT: Schema = {"type": "string", "format": "project-id"}
#: Nova's own bounds on a server's tags.
TAGS = list_of(TEXT | {"maxLength": 60, "format": "tag"}, maxItems=50)
#: What every list takes.
PAGE = {
    "limit": number(0),
    "marker": UUID,
    "all_projects": FLAG,
    "project_id": PROJECT,
}
