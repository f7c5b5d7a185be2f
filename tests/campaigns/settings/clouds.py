"""The stock cloud and the plugin's, which are kept from one start to the next."""

import dataclasses
import os
import pathlib
from collections.abc import Sequence
from concurrent import futures

from placeable_plugin.sandbox.cloud import Sandbox
from placeable_plugin.sandbox.config import PLUGIN_FILTER
from placeable_plugin.sandbox.site import Settings
from tests.campaigns.settings import layout
from tests.campaigns.settings.case import Case

#: Upkeep is waited for in every case. Its passes cost less than a longer wait.
PLUGIN_OPTIONS = ("placeable.upkeep_interval=2",)
_ENABLED = "filter_scheduler.enabled_filters="


def add_filter(options: Sequence[str], name: str) -> list[str]:
    """Append a filter wherever these options list the enabled ones."""
    return [f"{each},{name}" if _ENABLED in each else each for each in options]


def options_of(cases: Sequence[Case]) -> list[str]:
    """What Nova is started with, for these cases of one start."""
    if whole := cases[0].start.options:
        return list(whole)
    filters = ["ComputeFilter", *(name for case in cases for name in case.filters)]
    return [
        _ENABLED + ",".join(dict.fromkeys(filters)),
        *dict.fromkeys(option for case in cases for option in case.options),
    ]


class Clouds:
    """A context manager. Each cloud has a directory below ``root``."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self._root = pathlib.Path(root)
        self._started: dict[bool, Sandbox] = {}

    def configure(
        self, backend: str, stock: Sequence[str], plugin: Sequence[str]
    ) -> tuple[Sandbox, Sandbox]:
        """The two clouds, with these options from their next reset on."""
        plugin = add_filter(plugin, PLUGIN_FILTER)
        wanted = (
            Settings(backend, True, stock, layout.CELLS),
            Settings(backend, False, (*PLUGIN_OPTIONS, *plugin), layout.CELLS),
        )
        with futures.ThreadPoolExecutor() as pool:
            first, second = pool.map(self._with, wanted)
        return first, second

    def __enter__(self) -> "Clouds":
        return self

    def __exit__(self, *exception: object) -> None:
        while self._started:
            self._started.popitem()[1].down()

    def _with(self, settings: Settings) -> Sandbox:
        sandbox = self._started.get(settings.stock)
        if sandbox and sandbox.site.settings.backend == settings.backend:
            # A reset restarts just the services whose files these settings change.
            dataclasses.replace(sandbox.site, settings=settings).save()
            return Sandbox.attach(sandbox.site.root)
        if sandbox:
            self._started.pop(settings.stock).down()
        name = f"{settings.backend}-{'stock' if settings.stock else 'plugin'}"
        sandbox = Sandbox.up(self._root / name, settings=settings)
        self._started[settings.stock] = sandbox
        return sandbox
