"""Polling with a deadline."""

import time
from collections.abc import Callable
from typing import Any


def until(condition: Callable[[], Any], seconds: float = 120) -> Any:
    """Poll until the condition is true and return its value, or raise TimeoutError."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {condition.__qualname__}")
        time.sleep(pause)
        pause = min(pause * 1.1, 0.5)
    return value
