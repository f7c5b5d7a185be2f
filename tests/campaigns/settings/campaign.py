"""Runs cases start by start."""

import contextlib
import os
from collections.abc import Iterator, Sequence

from tests.campaigns.settings import clouds, cyborg, sabotage, trial
from tests.campaigns.settings.case import Case
from tests.campaigns.settings.findings import Findings


class Campaign:
    """A context manager, whose clouds last from one ``run`` to the next."""

    def __init__(self, root: str | os.PathLike[str], seed: int) -> None:
        self._root, self._seed = root, seed

    def __enter__(self) -> "Campaign":
        with contextlib.ExitStack() as stack:
            self._cyborg = stack.enter_context(cyborg.serve())
            self._clouds = stack.enter_context(clouds.Clouds(self._root))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def run(
        self, cases: Sequence[Case], sabotaged: bool = False
    ) -> Iterator[tuple[Case, Findings]]:
        starts = dict.fromkeys(case.start for case in cases)
        for start in sorted(starts, key=lambda start: start.backend):
            together = [case for case in cases if case.start == start]
            options = [*clouds.options_of(together), self._cyborg]
            ours = sabotage.spoil(options) if sabotaged else options
            stock, plugin = self._clouds.configure(start.backend, options, ours)
            patience = sabotage.PATIENCE if sabotaged else trial.UPKEEP_PROMISE
            checks = trial.Trial(stock, plugin, self._seed, patience)
            for case in together:
                yield case, checks.run(case)
