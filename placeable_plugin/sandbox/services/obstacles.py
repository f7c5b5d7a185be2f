"""Failures and pauses that a test puts in the way of one compute host."""

import threading

from placeable_plugin.sandbox.errors import SandboxError

STEPS = ("build", "migrate", "live_migrate", "claim", "free")


class Obstructed(Exception):
    """The host was told to fail."""


class Obstacles:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._actions: dict[str, str | None] = {}
        self.paused: list[str] = []

    def set(self, step: str, action: str | None) -> None:
        if step not in STEPS:
            raise SandboxError(f"there is no step {step}, only {', '.join(STEPS)}")
        with self._changed:
            self._actions[step] = action
            self._changed.notify_all()

    def clear(self) -> None:
        for step in STEPS:
            self.set(step, None)

    def meet(self, step: str, server: str) -> None:
        with self._changed:
            self.paused.append(server)
            self._changed.wait_for(lambda: self._actions.get(step) != "pause")
            self.paused.remove(server)
            if self._actions.get(step) == "fail":
                raise Obstructed(f"the sandbox was told to fail this {step}")
