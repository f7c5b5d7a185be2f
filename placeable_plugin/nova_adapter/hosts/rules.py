"""Tells Nova's own filters and weighers, whose reads are known, from anyone else's."""

from typing import Any

_KNOWN = ("nova.scheduler.", "placeable_plugin.scheduler.")


def known_name(rule: Any) -> str | None:
    """The name of a filter or weigher, if it is one of Nova's own or ours."""
    kind = type(rule)
    return kind.__name__ if kind.__module__.startswith(_KNOWN) else None
