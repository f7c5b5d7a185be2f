"""Tells an id from a name. oslo.utils would also take a UUID without hyphens."""

import re

_UUID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def is_uuid(text: str) -> bool:
    return bool(_UUID.fullmatch(text))
