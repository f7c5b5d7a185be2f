"""Checks a request against its schema, and says which field is wrong."""

import re
import unicodedata
from typing import Any

import jsonschema
from oslo_utils import strutils, timeutils

from placeable_plugin.api.schemas.field import MAX_INT, Schema
from placeable_plugin.core import errors
from placeable_plugin.core.model import hints
from placeable_plugin.core.uuids import is_uuid

_DIGITS = re.compile("-?[0-9]{1,18}")
_SHOWN = 200


def _text(value: str) -> bool:
    return bool(value.strip()) and not any(
        unicodedata.category(c) in ("Cc", "Cs") for c in value
    )


def _time(value: str) -> bool:
    try:
        timeutils.normalize_time(timeutils.parse_isotime(value))
    except (ValueError, OverflowError):
        return False
    return True


_FORMATS = {
    "text": (_text, "it must not be blank, or contain control characters"),
    "tag": (
        lambda value: _text(value) and not {",", "/"} & set(value),
        "a tag must not be blank, or contain a comma, a slash or control characters",
    ),
    "uuid": (is_uuid, "it must be a UUID"),
    "hold": (
        lambda value: is_uuid(value) or value.lower() == hints.NONE,
        f"it must be a hold's id, or {hints.NONE!r}",
    ),
    "project-id": (
        re.compile("[A-Za-z0-9_.-]{1,255}").fullmatch,
        "it must be a project's id",
    ),
    "date-time": (_time, "it must be an ISO 8601 time, such as 2030-01-31T12:00:00Z"),
    "flag": (
        lambda value: not value or strutils.is_valid_boolstr(value),
        "it must be true or false",
    ),
}
_CHECKER = jsonschema.FormatChecker(formats=())
for _name, (_check, _) in _FORMATS.items():
    _CHECKER.checks(_name)(
        lambda v, check=_check: not isinstance(v, str) or bool(check(v))
    )


def validate(value: Any, schema: Schema, what: str = "request") -> Any:
    """Return the value with numbers as numbers and UUIDs in lower case."""
    value = _normalised(value, schema)
    validator = jsonschema.Draft202012Validator(schema, format_checker=_CHECKER)
    try:
        error = next(validator.iter_errors(value), None)
    except RecursionError as exc:  # An error's message quotes the value.
        raise errors.invalid(f"Invalid {what}: it is nested too deeply.") from exc
    if error:
        field = error.json_path.removeprefix("$").removeprefix(".") or what
        raise errors.invalid(f"Invalid {field[:_SHOWN]}: {_cause(error)}.")
    return value


def check_shapes(shapes: list[dict[str, Any]], field: str) -> None:
    """The rules between a shape's keys, which a schema cannot put into words."""
    adopted: set[str] = set()
    stepping: set[str] = set()
    for index, shape in enumerate(shapes):
        raw = [key for key in ("cpus", "memory", "disk", "disk_spec") if key in shape]
        missing = [key for key in ("cpus", "memory") if key not in shape]
        servers = shape.get("servers", [])
        problem = None
        if "for_server" in shape:
            if extra := shape.keys() - {"for_server", "flavor"}:
                problem = f"for_server takes no other key but flavor, not {min(extra)}"
            elif shape["for_server"] in stepping:
                problem = "for_server names a server that is named already"
            stepping.add(shape["for_server"])
        elif "flavor" in shape and raw:
            problem = f"give either flavor or {raw[0]}, not both"
        elif "flavor" not in shape and missing:
            problem = f"give a flavor, or cpus and memory ({missing[0]} is missing)"
        elif "disk" in shape and "disk_spec" in shape:
            problem = "give either disk or disk_spec, not both"
        elif disk_of(shape) > MAX_INT:
            problem = f"disk_spec adds up to more than {MAX_INT}"
        elif len(servers) > shape.get("count", 1):
            problem = "it lists more servers than its count"
        elif len(set(servers) - adopted) < len(servers):
            problem = "servers lists a server that is listed already"
        if problem:
            raise errors.invalid(f"Invalid {field}[{index}]: {problem}.")
        check_affinity(shape.get("affinity", {}), f"{field}[{index}].affinity")
        adopted.update(servers)


def check_affinity(affinity: dict[str, Any], field: str) -> None:
    both = set(affinity.get("require_with_tag", ())) & set(
        affinity.get("require_without_tag", ())
    )
    if both:
        raise errors.invalid(
            f"Invalid {field}: {min(both)!r} is both required and forbidden."
        )


def flag(query: dict[str, str], name: str, *, default: bool) -> bool:
    """A validated flag of a query. As in Nova, one with no value is true."""
    return strutils.bool_from_string(query[name] or "yes") if name in query else default


def disk_of(shape: dict[str, Any]) -> int:
    return shape.get("disk", 0) + sum(
        disk.get("size") or 0 for disk in shape.get("disk_spec", ())
    )


def _normalised(value: Any, schema: Schema) -> Any:
    if isinstance(value, dict) and "properties" in schema:
        known = schema["properties"]
        return {
            key: _normalised(item, known.get(key, {})) for key, item in value.items()
        }
    if isinstance(value, list) and "items" in schema:
        return [_normalised(item, schema["items"]) for item in value]
    if "minimum" in schema and (
        (isinstance(value, str) and _DIGITS.fullmatch(value))
        or (isinstance(value, float) and value.is_integer())
    ):
        return int(value)
    if isinstance(value, str) and schema.get("format") == "uuid":
        return value.lower()
    return value


def _cause(error: jsonschema.ValidationError) -> str:
    if error.validator == "format":
        return _FORMATS[str(error.validator_value)][1]
    if error.validator == "additionalProperties":
        known = error.schema["properties"]
        unknown = next(key for key in error.instance if key not in known)
        return f"{unknown[:_SHOWN]!r} is not one of {', '.join(known)}"
    if error.validator in ("minProperties", "maxProperties") and (
        error.schema.get("maxProperties") == 1
    ):
        return f"give exactly one of {', '.join(error.schema['properties'])}"
    if str(error.validator).startswith("max") and error.validator != "maximum":
        return f"it is longer than {error.validator_value}"
    # The message starts with the value, which may be huge.
    return (
        error.message
        if len(error.message) <= _SHOWN
        else f"...{error.message[-_SHOWN:]}"
    )
