"""Configuration files in oslo.config's dialect, where an option may repeat."""

import pathlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from oslo_config import cfg

from placeable_plugin.sandbox.errors import SandboxError

Sections = dict[str, dict[str, Any]]

_OVERRIDE = re.compile(r"([\w:-]+)\.(\w+)\s*=([^\r\n]*)", re.ASCII)


def parse_overrides(options: Iterable[str]) -> Sections:
    """Read ``section.option=value`` texts into each option's list of values."""
    sections: Sections = {}
    for option in options:
        match = _OVERRIDE.fullmatch(option)
        if not match:
            raise SandboxError(
                f"option {option!r}: expected SECTION.OPTION=VALUE on one line, "
                "such as DEFAULT.debug=true"
            )
        section = "DEFAULT" if match[1].upper() == "DEFAULT" else match[1].lower()
        values = sections.setdefault(section, {}).setdefault(match[2], [])
        values.append(match[3].strip())
    return sections


def merge(base: Sections, overrides: Sections) -> Sections:
    return {
        name: {**base.get(name, {}), **overrides.get(name, {})}
        for name in {**base, **overrides}
    }


def render(sections: Mapping[str, Mapping[str, Any]]) -> str:
    lines = []
    for name, options in sections.items():
        lines.append(f"[{name}]")
        for option, value in options.items():
            values = value if isinstance(value, list) else [value]
            lines += [f"{option} = {each}" for each in values]
        lines.append("")
    return "\n".join(lines)


def read(path: pathlib.Path) -> Sections:
    sections: Sections = {}
    cfg.ConfigParser(str(path), sections).parse()
    return sections
