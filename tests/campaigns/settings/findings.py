"""The comparisons that were made for one case, and those that failed."""

import collections
import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

from placeable_plugin.sandbox.errors import SandboxError

CHECKS = {
    "matters": "the setting changes what stock Nova does, as its case says",
    "fits": "a dry run fits exactly when the creates succeed",
    "stage": "a dry run is refused at the stage at which the create is",
    "idle": "creates land where stock Nova's do",
    "in flight": "and so they do while earlier builds are in flight",
    "beside a claim": "and so they do beside an unrelated claim",
    "booked": "what is booked can be created on a full cloud",
    "headroom": "headroom is what real creates take",
    "upkeep": "upkeep moves a hold off a disabled host",
}


@dataclasses.dataclass(frozen=True)
class Failure:
    check: str
    text: str
    #: The comparison could not be made, as when a request is answered with a 500.
    error: bool = False


class Findings:
    def __init__(self) -> None:
        self.made: collections.Counter[str] = collections.Counter()
        self.failures: list[Failure] = []

    def compare(self, check: str, what: str, expected: Any, got: Any) -> None:
        self.made[check] += 1
        if got != expected:
            text = f"{what}: expected {expected}, got {got}"
            self.failures.append(Failure(check, text))

    @contextlib.contextmanager
    def attempt(self, check: str) -> Iterator[None]:
        """Count an error inside as a failure of this check, and carry on after it."""
        try:
            yield
        except (SandboxError, TimeoutError) as error:
            self.made[check] += 1
            self.failures.append(Failure(check, str(error), error=True))
