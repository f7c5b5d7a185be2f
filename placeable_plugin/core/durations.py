"""Durations as people type them."""

import re

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = r"\s*(\d{1,9}(?:\.\d+)?)\s*(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week)s?"


def parse(text: str) -> int:
    """Return the seconds in ``90``, ``90m``, ``1h30m`` or ``2 days``."""
    spelt = text.strip().lower()
    spelt += "s" if spelt.isdecimal() else ""
    seconds = 0
    if re.fullmatch(f"(?:{_PART})+", spelt) and not re.search(r"\d\s*ms", spelt):
        parts = re.findall(_PART + r"(?![a-z])", spelt)
        seconds = round(sum(float(n) * _SECONDS[unit[0]] for n, unit in parts))
    if seconds < 1:
        raise ValueError(f"{text!r} is not a duration such as 45s, 90m, 4h or 2d")
    return seconds


def spell(seconds: float) -> str:
    """Return the two largest units of a duration, such as ``3h59m``."""
    left = max(round(seconds), 0)
    parts: list[str] = []
    for unit in "dhms":
        count, left = divmod(left, _SECONDS[unit])
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
