"""A running sandbox, and all that can be done to it."""

import contextlib
import os
import pathlib
import secrets
import subprocess
from collections.abc import Iterable
from typing import Any, Self

import sqlalchemy as sa

from placeable_plugin.sandbox import (
    accounts,
    config,
    directory,
    ini,
    overrides,
    ports,
    templates,
)
from placeable_plugin.sandbox import nodes as node_list
from placeable_plugin.sandbox.backends import BACKENDS
from placeable_plugin.sandbox.clients import Caller
from placeable_plugin.sandbox.computes import Computes
from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.nodes import Node
from placeable_plugin.sandbox.processes import Processes, Program, Progress, environment
from placeable_plugin.sandbox.site import IMAGE_ID, Settings, Site, cell_database
from placeable_plugin.sandbox.watchdog import Watchdog


class Sandbox:
    """Make one with ``up`` or ``attach``. As a context manager it ends with ``down``.

    A service is named as its log is. A name without its number, such as
    ``scheduler``, means all of that kind.
    """

    def __init__(self, site: Site, progress: Progress = lambda message: None) -> None:
        self.site = site
        self.backend = BACKENDS[site.settings.backend](site)
        self.computes = Computes(site)
        self.processes = Processes(site, progress)
        self._owned = contextlib.ExitStack()
        self._callers: dict[str, Caller] = {}
        self._cell_of: dict[str, int] = {}
        self._reachable: dict[str, bool] = {}

    @classmethod
    def up(
        cls,
        root: str | os.PathLike[str],
        nodes: Iterable[str | Node] = (),
        settings: Settings | None = None,
        progress: Progress = lambda message: None,
    ) -> Self:
        """Start a cloud, which dies with this process unless it is detached."""
        settings = settings or Settings()
        nodes = node_list.expand(nodes)
        node_list.check(nodes, settings.cells)
        overrides.check(settings)
        templates.package_versions()
        with contextlib.ExitStack() as owned:
            numbers = {
                name: owned.enter_context(ports.reserve()).getsockname()[1]
                for name in BACKENDS[settings.backend].ports
            }
            path = pathlib.Path(root).resolve()
            most = BACKENDS[settings.backend].max_compute_processes
            few = most is not None and len({node.host for node in nodes}) <= most
            site = Site(path, settings, numbers, "s" + secrets.token_hex(16), few)
            sandbox = cls(site, progress)
            sandbox.backend.check()
            directory.claim(site)
            owned.callback(Watchdog(site).dismiss)
            sandbox._owned = owned.pop_all()
        try:
            sandbox._boot(nodes, progress)
        except BaseException:
            sandbox.down()
            raise
        return sandbox

    @classmethod
    def attach(cls, root: str | os.PathLike[str]) -> Self:
        """The sandbox that another process started."""
        return cls(Site.load(pathlib.Path(root).resolve()))

    def _boot(self, nodes: list[Node], progress: Progress) -> None:
        config.write(self.backend)
        self.backend.create_databases(self.processes, progress)
        programs = self._stopped()
        if not self.site.settings.stock:
            sync = self.backend.manage("placeable-manage", "placement.conf")
            programs.insert(0, Program("ledger-schema", [*sync, "db", "sync"]))
        self.processes.start(programs)
        self._upload_image()
        self.backend.add_network(self.caller("admin"))
        progress(f"adding {len(nodes):,} nodes")
        self.reset(nodes)
        self.site.clouds_yaml.write_text(config.clouds_yaml(self.site))

    def detach(self) -> None:
        """Let the cloud outlive this process."""
        self._owned.close()

    def down(self) -> None:
        """End every process. The logs and data stay."""
        self.processes.kill(self.processes.running())
        self.backend.close()
        self._owned.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.down()

    def reset(self, nodes: Iterable[str | Node] = ()) -> list[Node]:
        """Make the cloud as new, with just these nodes.

        Edited files are put back and stopped services started. Keystone's users
        and Glance's images stay, as do a real Neutron's ports and Cinder's volumes.
        No uuid or row id is used again.
        """
        nodes = node_list.expand(nodes)
        node_list.check(nodes, self.site.settings.cells)
        self.backend.end_hosts(self.processes)
        self.processes.kill(self._readers(config.write(self.backend)))
        # A scheduler remembers each host's cell for as long as it runs.
        if any(self._cell_of.get(n.host, n.cell) != n.cell for n in nodes):
            self.kill("scheduler")
            self._cell_of.clear()
        self._cell_of.update({node.host: node.cell for node in nodes})
        self.processes.start(self._stopped(self.backend.infrastructure()))
        for cell in range(self.site.settings.cells + 1):
            self.set_cell_reachable(cell, True)
        self.processes.start(self._stopped())
        node_list.save(nodes, self.site.nodes_json)
        self.backend.start_hosts(self.processes)
        return nodes

    def caller(self, user: str) -> Caller:
        """One of the built-in users, signed in."""
        if user not in self._callers:
            project = accounts.ACCOUNTS[user].project
            self._callers[user] = Caller(self.site, user, project)
        return self._callers[user]

    def sql(self, database: str, statement: str, **parameters: Any) -> list[Any]:
        """Run and commit a statement with ``:name`` parameters, and return its rows."""
        with self.backend.engine(database).begin() as connection:
            result = connection.execute(sa.text(statement), parameters)
            return list(result) if result.returns_rows else []

    def set_cell_reachable(self, cell: int, reachable: bool) -> None:
        database = cell_database(cell)
        self.backend.set_reachable(database, reachable)
        self._reachable[database] = reachable

    def reachable_cell_databases(self) -> list[str]:
        cells = self.site.settings.cell_databases
        return [cell for cell in cells if self._reachable.get(cell, True)]

    def nova_manage(self, *args: str) -> subprocess.CompletedProcess[str]:
        return self.run("nova-manage", "nova.conf", *args)

    def placeable_manage(self, *args: str) -> subprocess.CompletedProcess[str]:
        return self.run("placeable-manage", "placement.conf", *args)

    def run(
        self, script: str, file: str, *args: str
    ) -> subprocess.CompletedProcess[str]:
        """Run a console script with ``--config-file etc/FILE``."""
        argv = self.backend.manage(script, file, *args)
        env = environment(self.site)
        return subprocess.run(argv, env=env, capture_output=True, text=True)

    def configure(self, file: str, *options: str) -> None:
        """Set ``section.option=value`` in ``etc/FILE``, for the next restart."""
        path = self.site.etc / file
        merged = ini.merge(ini.read(path), ini.parse_overrides(options))
        path.write_text(ini.render(merged))

    def log_files(self, service: str) -> list[pathlib.Path]:
        return [self.site.log / f"{name}.log" for name in self._names(service)]

    def stop(self, service: str) -> None:
        """End a service with SIGTERM."""
        self.processes.stop(self._names(service))

    def kill(self, service: str) -> None:
        """End a service with SIGKILL."""
        self.processes.kill(self._names(service))

    def start(self, service: str) -> None:
        """Start a service from its files as they now are, and wait until it serves."""
        self.processes.start(self._stopped(self._programs(service)))

    def restart(self, service: str) -> None:
        self.stop(service)
        self.start(service)

    def _programs(self, service: str) -> list[Program]:
        programs = self.backend.programs()
        name = self.backend.aliases.get(service, service)
        chosen = [p for p in programs if name in (p.name, p.name.rpartition("-")[0])]
        if not chosen:
            known = ", ".join(program.name for program in programs)
            raise SandboxError(f"there is no service {service}, only {known}")
        return chosen

    def _names(self, service: str) -> list[str]:
        return [program.name for program in self._programs(service)]

    def _stopped(self, programs: list[Program] | None = None) -> list[Program]:
        programs = self.backend.programs() if programs is None else programs
        return [p for p in programs if not self.processes.find(p.name)]

    def _readers(self, files: set[str]) -> list[str]:
        """The services that have to restart for a change to these files."""
        own = [f"{name}.conf" for name in self.site.settings.nova_services]
        if files <= {"nova.conf", "api-paste.ini", "nova-api-uwsgi.ini", *own}:
            return [program.name for program in self.backend.nova_programs() if files]
        return self.processes.running()

    def _upload_image(self) -> None:
        glance = self.caller("admin").image
        image = {"id": IMAGE_ID, "name": "sandbox", "visibility": "public"}
        formats = {"disk_format": "raw", "container_format": "bare"}
        glance.post("/v2/images", {**image, **formats}).ok()
        binary = {"Content-Type": "application/octet-stream"}
        glance.put(f"/v2/images/{IMAGE_ID}/file", bytes(1024), binary).ok()
