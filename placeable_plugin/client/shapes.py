"""Shapes as people write them, turned into the API's.

This settles spelling, units and types. The server alone judges the values.
"""

import difflib
import fractions
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypedDict, cast

from placeable_plugin.client.exceptions import InvalidShape


class Affinity(TypedDict, total=False):
    require_with_tag: list[str]
    require_without_tag: list[str]
    prefer_with_tag: list[str]
    prefer_without_tag: list[str]


class Network(TypedDict, total=False):
    """Either a network, as ``uuid``, or a ``port``. Each is an id or a name."""

    uuid: str
    port: str


class Shape(TypedDict, total=False):
    """What one server needs, and how many. Memory is in MB and disk in GB."""

    flavor: str
    cpus: int
    memory: int
    disk: int
    disk_spec: list[dict[str, int | None]]
    count: int
    availability_zone: str
    image: str
    server_group: str
    boot_from_volume: bool
    tags: list[str]
    affinity: Affinity
    spread: bool
    servers: list[str]
    networks: list[Network]
    #: The id or name of the one server whose resize or unshelve this is.
    for_server: str


_AMOUNT = re.compile(r"\+?([0-9]{1,18}(?:\.[0-9]{1,2})?)\s*(?:([mgt])(?:i?b|i)?)?")
#: A value may be a long list, or through YAML's aliases an endless one.
_shown = reprlib.repr
_MEGABYTES = {"m": 1, "g": 1024, "t": 1024**2}
_FLAGS = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "off", "0"), False
)


def _word(value: Any) -> str:
    return str(value).strip().lower() if isinstance(value, str | int | float) else ""


def _amount(what: str, unit: str | None = None) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        found = _AMOUNT.fullmatch(_word(value))
        if found and (unit or not found[2]):
            amount = fractions.Fraction(found[1])
            if unit and found[2]:
                amount = amount * _MEGABYTES[found[2]] / _MEGABYTES[unit]
            if amount.denominator == 1:
                return int(amount)
        raise ValueError(f"{_shown(value)} is not {what}")

    return read


_number = _amount("a whole number")
_memory = _amount("a whole number of MB, such as 8192 or 8G", "m")
_disk = _amount("a whole number of GB, such as 200 or 2T", "g")


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f"{_shown(value)} is not a name or an id")
    return str(value).strip()


def _name(value: Any) -> str:
    if not (name := _text(value)):
        raise ValueError("it has no value")
    return name


def _flag(value: Any) -> bool:
    if (flag := _FLAGS.get(_word(value))) is None:
        raise ValueError(f"{_shown(value)} is not true or false")
    return flag


def _texts(value: Any) -> list[str]:
    # No tag or id has a comma, so one can only separate them.
    items = value if isinstance(value, list) else [value]
    return [part.strip() for item in items for part in _text(item).split(",") if part]


def _disks(value: Any) -> list[dict[str, int | None]]:
    disks = value if isinstance(value, list) else [value]
    sizes = []
    for disk in disks:
        fields = dict(_fields(disk)) if isinstance(disk, Mapping) else {"size": disk}
        if unknown := fields.keys() - {"size"}:
            raise ValueError(f"a disk has only a size, not {min(unknown)!r}")
        sizes.append(fields.get("size"))
    return [{"size": None if size is None else _disk(size)} for size in sizes]


#: How the API, ``server create --nic`` and Ansible's ``nics`` name a network or port,
#: once ``_ALIASES`` have been applied.
_NETWORK_KEYS = {
    **dict.fromkeys(("uuid", "networks", "net_id", "net_name"), "uuid"),
    **dict.fromkeys(("ports", "port_id", "port_name"), "port"),
}


def _networks(value: Any) -> list[dict[str, str]]:
    networks = []
    for item in value if isinstance(value, list) else [value]:
        fields = _fields(item) if isinstance(item, Mapping) else [("uuid", item)]
        if len(fields) != 1 or fields[0][0] not in _NETWORK_KEYS:
            raise ValueError(f"{_shown(item)} must have just one key, uuid or port")
        networks.append({_NETWORK_KEYS[key]: _name(name) for key, name in fields})
    return networks


def _ports(value: Any) -> list[dict[str, str]]:
    ports = value if isinstance(value, list) else [value]
    return [{"port": _name(port)} for port in ports]


_AFFINITY = tuple(Affinity.__annotations__)
_READERS: dict[str, Callable[[Any], Any]] = {
    "for_server": _name,
    "flavor": _text,
    "cpus": _number,
    "memory": _memory,
    "disk": _disk,
    "disk_spec": _disks,
    "count": _number,
    "availability_zone": _text,
    "image": _text,
    "server_group": _text,
    "boot_from_volume": _flag,
    "tags": _texts,
    "spread": _flag,
    "servers": _texts,
    "networks": _networks,
    "ports": _ports,
    **dict.fromkeys(_AFFINITY, _texts),
}
#: The names that Nova, its client and the singular give to the same things.
_ALIASES = {
    "cpu": "cpus",
    "vcpus": "cpus",
    "ram": "memory",
    "flavour": "flavor",
    "zone": "availability_zone",
    "tag": "tags",
    "server": "servers",
    "network": "networks",
    "nics": "networks",
    "port": "ports",
}
#: A template that leaves one of these empty must not quietly ask for something else.
_NEVER_EMPTY = ("count", "cpus", "memory", "disk", "for_server")


def _fields(mapping: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    return [(_key(key), value) for key, value in mapping.items()]


def _key(written: Any) -> str:
    words = re.sub("(?<=[a-z])(?=[A-Z][a-z])", "_", str(written).strip())
    key = re.sub(r"[-\s]+", "_", words).lower()
    return _ALIASES.get(key, key)


def _read(fields: Iterable[tuple[str, Any]], where: str) -> Shape:
    shape: dict[str, Any] = {}
    for key, value in fields:
        if key not in _READERS:
            close = difflib.get_close_matches(key, _READERS, 1)
            hint = (
                f"did you mean {close[0]}?" if close else f"use {', '.join(_READERS)}"
            )
            raise InvalidShape(f"{where}: {key!r} is not a field of a shape; {hint}")
        if value is None and key in _NEVER_EMPTY:
            raise InvalidShape(f"{where}, {key}: it has no value")
        if value is None:
            continue
        try:
            value = _READERS[key](value)
        except ValueError as error:
            raise InvalidShape(f"{where}, {key}: {error}") from None
        key = "networks" if key == "ports" else key
        owner = shape.setdefault("affinity", {}) if key in _AFFINITY else shape
        if key in owner and not isinstance(value, list):
            raise InvalidShape(f"{where}, {key}: it is given twice")
        owner[key] = owner[key] + value if key in owner else value
    return cast(Shape, shape)


def from_text(text: str, where: str) -> Shape:
    """Read ``flavor=m1.large,count=3,spread,tag=web,tag=blue``."""
    fields = []
    for item in filter(str.strip, text.split(",")):
        name, equals, value = item.partition("=")
        if not equals and _READERS.get(_key(name)) is not _flag:
            raise InvalidShape(
                f"{where}: {item.strip()!r} is not key=value, as in "
                "flavor=m1.large,count=3,tag=web,tag=blue"
            )
        fields.append((_key(name), value if equals else True))
    return _read(fields, where)


def from_data(entry: Any, where: str) -> Shape:
    """Read one entry of a shapes file or of a playbook's list."""
    if isinstance(entry, str):
        return from_text(entry, where)
    if not isinstance(entry, Mapping):
        raise InvalidShape(
            f"{where}: {_shown(entry)} is not a shape, such as 'flavor: m1.large'"
        )
    fields = []
    for key, value in _fields(entry):
        if key != "affinity":
            fields.append((key, value))
        elif isinstance(value, Mapping) and dict(_fields(value)).keys() <= {*_AFFINITY}:
            fields += _fields(value)
        elif value is not None:
            raise InvalidShape(
                f"{where}, affinity: {_shown(value)} is not a mapping of "
                f"{', '.join(_AFFINITY)}"
            )
    return _read(fields, where)


def to_text(shape: Shape) -> str:
    """The inverse of ``from_text``."""
    fields: dict[str, Any] = {**shape, **shape.get("affinity", {})}
    fields["disk_spec"] = [
        d["size"] for d in shape.get("disk_spec", ()) if d.get("size")
    ]
    return ",".join(
        _pair(key, item)
        for key in _READERS
        if key in fields
        for item in (fields[key] if isinstance(fields[key], list) else [fields[key]])
    )


def _pair(key: str, item: Any) -> str:
    if key == "networks":
        return f"port={item['port']}" if "port" in item else f"network={item['uuid']}"
    return f"{key}={str(item).lower() if isinstance(item, bool) else item}"
