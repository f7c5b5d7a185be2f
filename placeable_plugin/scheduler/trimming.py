"""Finds the projects whose use has pushed their available holds over quota."""

import random
import threading
from typing import Any

from oslo_log import log as logging

from placeable_plugin.compute import ledger, quota
from placeable_plugin.core import errors
from placeable_plugin.core import ledger_calls as calls

LOG = logging.getLogger(__name__)

#: Projects whose quota a pass checks in turn, besides those that it is watching.
_ROUTINE_CHECKS = 2
#: Nova counts a new server only some time after scheduling it.
_PASSES_WATCHED = 3


class Trimming:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watched: dict[str, int] = {}
        # Workers start at different places, and so share the round between them.
        self._turn = random.getrandbits(32)

    def watch(self, project_id: str) -> None:
        """Check a project in the next passes, without waiting for its turn."""
        with self._lock:
            self._watched[project_id] = _PASSES_WATCHED

    def run(self, context: Any, swept: calls.Swept) -> None:
        for project_id in self._due(swept.projects):
            try:
                if figures := quota.read(context, project_id, swept.classes):
                    ledger.call(context, calls.Trim(project_id, figures))
            except errors.Error as error:
                LOG.warning("Cannot check the quota of %s: %s", project_id, error)

    def _due(self, projects: list[str]) -> set[str]:
        with self._lock:
            due = self._watched.keys() & projects
            self._watched = {
                project: left - 1 for project, left in self._watched.items() if left > 1
            }
        for _ in projects[:_ROUTINE_CHECKS]:
            self._turn += 1
            due.add(projects[self._turn % len(projects)])
        return due
