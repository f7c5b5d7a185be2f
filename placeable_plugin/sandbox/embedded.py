"""The backend that needs only Python packages: SQLite, and Nova in one process."""

import pathlib
import shutil

from placeable_plugin.sandbox import overrides, templates
from placeable_plugin.sandbox.backend import Backend, sqlite_url
from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.processes import (
    Processes,
    Program,
    Progress,
    python_service,
)
from placeable_plugin.sandbox.site import UNREACHABLE_SUFFIX, cell_database


class Embedded(Backend):
    aliases = dict.fromkeys(("api", "conductor", "scheduler", "computes"), "nova")

    def check(self) -> None:
        if self.site.settings.apis > 1 or self.site.settings.schedulers > 1:
            raise SandboxError("several APIs or schedulers need the servers backend")
        for name in self.site.settings.nova_services:
            if overrides.own(self.site.settings, name):
                raise SandboxError(
                    f"an option for {name} alone needs the servers backend: "
                    "the embedded one runs all of Nova in one process"
                )

    def transport_url(self) -> str:
        return "fake:/"

    def control_plane_url(self, database: str) -> str:
        return sqlite_url(self._path(database))

    def start_databases(self, processes: Processes, progress: Progress) -> None:
        templates.fill(
            self.site.data / "sqlite",
            lambda: processes.start(self.schema_jobs()),
            progress,
        )
        first = self._path(cell_database(1))
        for path in map(self._path, self.site.settings.cell_databases):
            if path != first:
                shutil.copy(first, path)

    def nova_programs(self) -> list[Program]:
        return [python_service(self.site, "nova", "nova")]

    def set_reachable(self, database: str, reachable: bool) -> None:
        marker = self._path(database).with_suffix(UNREACHABLE_SUFFIX)
        if reachable:
            marker.unlink(missing_ok=True)
        else:
            marker.touch()

    def _path(self, database: str) -> pathlib.Path:
        return self.site.data / "sqlite" / f"{database}.db"
