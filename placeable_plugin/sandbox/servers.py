"""The backend with MariaDB, RabbitMQ and a process for each of Nova's services."""

from placeable_plugin.sandbox import installed, templates
from placeable_plugin.sandbox.backend import Backend
from placeable_plugin.sandbox.mariadb import MariaDB
from placeable_plugin.sandbox.processes import (
    Processes,
    Program,
    Progress,
    python_service,
)
from placeable_plugin.sandbox.rabbitmq import RabbitMQ
from placeable_plugin.sandbox.site import Site, cell_database, numbered


class Servers(Backend):
    ports = (*Backend.ports, "mariadb", "rabbitmq", "epmd", "erlang")
    # Beside Nova's and Placement's.
    further_databases: tuple[str, ...] = ()

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.database = MariaDB(site)
        self.broker = RabbitMQ(site)

    def check(self) -> None:
        self.infrastructure()

    def transport_url(self) -> str:
        return self.broker.url()

    def control_plane_url(self, database: str) -> str:
        return self.database.url(database)

    def files(self) -> dict[str, str]:
        databases = [*self.site.settings.databases, *self.further_databases]
        return {**self.database.files(databases), **self.broker.files()}

    def infrastructure(self) -> list[Program]:
        return [self.database.program(), *self.broker.programs()]

    def start_databases(self, processes: Processes, progress: Progress) -> None:
        templates.fill(
            self.database.directory,
            lambda: self._build_template(processes),
            progress,
            version=self.template_version(),
        )
        self.serve_databases(processes)
        for name in self.site.settings.cell_databases:
            self.database.create(name, like=cell_database(1))

    def template_version(self) -> str:
        return self.database.version()

    def serve_databases(self, processes: Processes) -> None:
        processes.start([self.database.program()])

    def _build_template(self, processes: Processes) -> None:
        processes.start([self.database.install_job()])
        processes.start([self.database.program()])
        for name in (
            "placement",
            "nova_api",
            cell_database(1),
            *self.further_databases,
        ):
            self.database.create(name)
        processes.start(self.schema_jobs())
        self.database.create(cell_database(0), like=cell_database(1))
        processes.stop(["mariadb"])

    def nova_programs(self) -> list[Program]:
        site = self.site
        needs = ["mariadb", "rabbitmq", "keystone"]
        needs += site.settings.placement_workers
        return [
            *map(self.api_program, numbered("api", site.settings.apis)),
            self._daemon("conductor", "conductor", needs),
            *(
                self._daemon(host, "scheduler", needs)
                for host in site.settings.scheduler_hosts
            ),
            *self.compute_programs(),
        ]

    def api_program(self, name: str) -> Program:
        return python_service(self.site, name, "api", ["mariadb"])

    def compute_programs(self) -> list[Program]:
        needs = ["mariadb", "rabbitmq"]
        return [python_service(self.site, "computes", "computes", needs)]

    def set_reachable(self, database: str, reachable: bool) -> None:
        self.database.set_reachable(database, reachable)

    def _daemon(self, host: str, topic: str, needs: list[str]) -> Program:
        script = installed.script(f"nova-{topic}")
        return Program(
            host,
            [script, *(f"--config-file={f}" for f in self.site.nova_files(host))],
            lambda: self.broker.has_consumer(f"{topic}.{host}"),
            needs,
            env={"OS_DEFAULT__HOST": host},
        )
