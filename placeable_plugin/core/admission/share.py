"""The part of the cloud that one project may hold and not use."""

import math
from collections.abc import Mapping


def exceeded(
    held: Mapping[str, int], capacity: Mapping[str, int], percent: int
) -> str | None:
    """The first class in which a project would hold too much of the cloud."""
    for name, amount in held.items():
        if amount > math.ceil(capacity.get(name, 0) * percent / 100):
            return name
    return None
