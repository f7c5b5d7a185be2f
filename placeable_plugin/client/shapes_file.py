"""Reads shapes from YAML or JSON."""

import json
import logging
import pathlib
import re
import sys
from typing import Any

import yaml

from placeable_plugin.client import shapes
from placeable_plugin.client.exceptions import InvalidShape

LOG = logging.getLogger(__name__)

#: What PyYAML reports obscurely, or on a later line.
_MISTAKES = {
    r"[^#]*\xa0": "replace the no-break space with an ordinary one",
    r" *\t": "indent with spaces, not tabs",
    r"\s*(//|/\*)": "a comment starts with #",
    r"```": "remove the Markdown fence",
}


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, so that the flavor ``010`` is not 8, nor ``no`` false."""

    yaml_implicit_resolvers = {
        first: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    # Even where a tag such as !!int says otherwise.
    yaml_constructors = yaml.SafeLoader.yaml_constructors | {
        f"tag:yaml.org,2002:{tag}": yaml.SafeLoader.construct_yaml_str
        for tag in ("bool", "int", "float", "timestamp")
    }

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in seen:
                problem = f"{key.value} is given twice; is a '-' missing before it?"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read(path: str) -> list[tuple[str, shapes.Shape]]:
    """Each shape of a file, or of standard input for ``-``, beside where it is."""
    name = "standard input" if path == "-" else path
    try:
        data = (
            sys.stdin.buffer.read() if path == "-" else pathlib.Path(path).read_bytes()
        )
        entries = [e for one in _documents(data) for e in _entries(one, name)]
    except OSError as error:
        raise InvalidShape(f"{name}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        raise InvalidShape(f"{name}, {_syntax_error(error)}") from None
    except yaml.reader.ReaderError as error:
        raise InvalidShape(f"{name}: it is not UTF-8 text ({error.reason})") from None
    except RecursionError:
        raise InvalidShape(f"{name}: it is nested too deeply") from None
    except (ValueError, OverflowError):
        raise InvalidShape(f"{name}: a \\U escape is not a character") from None
    placed = [
        (f"{name}, entry {number}", entry)
        for number, entry in enumerate(entries, 1)
        if entry is not None
    ]
    if not placed:
        raise InvalidShape(f"{name}: it has no shapes")
    return [(where, shapes.from_data(entry, where)) for where, entry in placed]


def _syntax_error(error: Any) -> str:
    mark = error.problem_mark
    for number, line in enumerate(mark.buffer.splitlines()[: mark.line + 1], 1):
        for pattern, advice in _MISTAKES.items():
            if re.match(pattern, line):
                return f"line {number}: {advice}"
    return f"line {mark.line + 1}: {error.problem}"


def _documents(data: bytes) -> list[Any]:
    try:
        # JSON may have tabs and surrogate pairs, which PyYAML does not read.
        return [json.loads(data, object_pairs_hook=_unique, parse_float=str)]
    except ValueError:
        return list(yaml.load_all(data, _Loader))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        # The YAML loader then says which key it is, and on which line.
        raise ValueError("a key is given twice")
    return mapping


def _entries(document: Any, name: str) -> list[Any]:
    """A document is a list of shapes, one shape, or has either under ``shapes``."""
    if isinstance(document, dict):
        keys = {str(key).strip().lower(): key for key in document}
        if "shapes" in keys:
            document = document[keys.pop("shapes")]
            if keys:
                LOG.warning("%s: only shapes is read, not %s", name, ", ".join(keys))
    if document is None:
        return []
    return document if isinstance(document, list) else [document]
