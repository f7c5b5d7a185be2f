"""Trying again while a refusal is transient. The server never queues."""

import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from placeable_plugin.client.exceptions import CapacityError
from placeable_plugin.client.resources import DryRun

T = TypeVar("T")

#: Between dry runs, whose answers have no Retry-After.
POLL = 15


class Pause(NamedTuple):
    """Why the client is about to sleep, for how long, and how much wait is left."""

    message: str
    seconds: float
    left: float


Progress = Callable[[Pause], None]


def retry(attempt: Callable[[], T], wait: float, progress: Progress | None) -> T:
    """Return or raise the last outcome. No attempt starts later than ``wait``."""
    deadline = time.monotonic() + wait
    while True:
        try:
            result = attempt()
        except CapacityError as error:
            left = deadline - time.monotonic()
            if error.retry_after is None or error.retry_after >= left:
                raise
            pause = Pause(error.message, error.retry_after, left)
        else:
            left = deadline - time.monotonic()
            if not (isinstance(result, DryRun) and result.transient and left > 0):
                return result
            pause = Pause(str(result.message), min(POLL, left), left)
        if progress:
            progress(pause)
        time.sleep(pause.seconds)
