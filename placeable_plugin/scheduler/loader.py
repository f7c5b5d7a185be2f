"""The function to name in ``[filter_scheduler] available_filters``."""

from typing import Any

from stevedore import extension


def all_filters() -> list[type]:
    def fail(manager: Any, entry_point: Any, error: BaseException) -> None:
        raise error

    found = extension.ExtensionManager(
        "placeable.scheduler.filters", on_load_failure_callback=fail
    )
    return [entry.plugin for entry in found]
