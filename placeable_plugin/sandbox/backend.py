"""What every backend provides, and the part that they share.

Keystone and Glance are not under test, so they always use SQLite.
"""

import abc
import base64
import pathlib
import secrets
import uuid

import sqlalchemy as sa

from placeable_plugin.sandbox import accounts, ini, templates
from placeable_plugin.sandbox.clients import Caller
from placeable_plugin.sandbox.computes import Computes
from placeable_plugin.sandbox.processes import (
    Processes,
    Program,
    Progress,
    python,
    python_service,
)
from placeable_plugin.sandbox.site import ENDPOINTS, Site

SUPPORT_DATABASES = ("keystone", "glance")
QUOTAS = ("instances", "cores", "ram", "server_groups", "server_group_members")
CELL0_UUID = str(uuid.UUID(int=0))


class Backend(abc.ABC):
    # The names of the ports that the backend needs.
    ports: tuple[str, ...] = (
        *(s for s in ENDPOINTS if s != "block-storage"),
        "computes",
    )
    # Services that run inside a program of another name.
    aliases: dict[str, str] = {}
    # A cloud that starts with more hosts than this keeps them all in one process.
    max_compute_processes: int | None = None

    def __init__(self, site: Site) -> None:
        self.site = site
        self._engines: dict[str, sa.Engine] = {}

    @abc.abstractmethod
    def check(self) -> None:
        """Say what is missing or unsupported, before anything is written."""

    @abc.abstractmethod
    def transport_url(self) -> str: ...

    @abc.abstractmethod
    def control_plane_url(self, database: str) -> str:
        """The URL of one of Nova's and Placement's databases."""

    @abc.abstractmethod
    def start_databases(self, processes: Processes, progress: Progress) -> None:
        """Bring up Nova's and Placement's databases, with their stock schemas."""

    @abc.abstractmethod
    def nova_programs(self) -> list[Program]: ...

    @abc.abstractmethod
    def set_reachable(self, database: str, reachable: bool) -> None:
        """Make every use of a database fail, or work again."""

    def files(self) -> dict[str, str]:
        """Further files for ``etc/``."""
        return {}

    def wsgi_server(self, endpoint: str) -> ini.Sections:
        """The options of the server of Nova's API or Placement, but for its module."""
        return {}

    def nova_options(self) -> ini.Sections:
        """The part of ``nova.conf`` that differs from one backend to another."""
        ceilings = {"placeable": {"max_held_percent": 100}}
        return {
            "conductor": {"workers": 1},
            "scheduler": {"workers": 1},
            "quota": dict.fromkeys(QUOTAS, -1),
            **({} if self.site.settings.stock else ceilings),
        }

    def own_options(self, service: str, shared: ini.Sections) -> ini.Sections:
        """What a service's own file has to repeat of ``nova.conf``."""
        return {}

    def add_network(self, admin: Caller) -> None:  # noqa: B027
        """Make the network ``sandbox``, which the stand-in for Neutron has already."""

    def end_hosts(self, processes: Processes) -> None:  # noqa: B027
        """End the processes that belong to the present nodes."""

    def start_hosts(self, processes: Processes) -> None:
        """Empty the cloud, and give it the nodes that are on file."""
        Computes(self.site).rebuild()

    def placement_program(self, name: str) -> Program:
        needs = ["mariadb", "ledger-schema"]
        return python_service(self.site, name, "placement", needs)

    def infrastructure(self) -> list[Program]:
        """The database servers and the broker."""
        return []

    def programs(self) -> list[Program]:
        site = self.site
        return [
            *self.infrastructure(),
            python_service(site, "keystone", "keystone"),
            python_service(site, "glance", "glance"),
            *map(self.placement_program, site.settings.placement_workers),
            *self.nova_programs(),
        ]

    def database_url(self, database: str) -> str:
        if database in SUPPORT_DATABASES:
            return sqlite_url(self.site.data / "support" / f"{database}.db")
        return self.control_plane_url(database)

    def engine(self, database: str) -> sa.Engine:
        if database not in self._engines:
            url = self.database_url(database)
            self._engines[database] = sa.create_engine(url, pool_pre_ping=True)
        return self._engines[database]

    def close(self) -> None:
        while self._engines:
            self._engines.popitem()[1].dispose()

    def manage(self, script: str, config: str, *args: str) -> list[str]:
        """The command that runs a console script with a file of ``etc/``."""
        path = str(self.site.etc / config)
        return python(self.site, "script", script, "--config-file", path, *args)

    def schema_jobs(self) -> list[Program]:
        """Jobs that make the schemas of Placement, Nova's API and the first cell."""
        nova = self.manage("nova-manage", "nova.conf")
        placement = self.manage("placement-manage", "placement.conf")
        return [
            Program("cell-schema", [*nova, "db", "sync", "--local_cell"]),
            Program("api-schema", [*nova, "api_db", "sync"]),
            Program("placement-schema", [*placement, "db", "sync"]),
        ]

    def create_databases(self, processes: Processes, progress: Progress) -> None:
        keys = self.site.data / "keys"
        keys.mkdir(0o700)
        (keys / "0").write_bytes(base64.urlsafe_b64encode(secrets.token_bytes(32)))
        templates.fill(
            self.site.data / "support",
            lambda: processes.start(self._support_jobs()),
            progress,
            version=repr((accounts.ACCOUNTS, ENDPOINTS)),
        )
        self._point_catalog()
        self.start_databases(processes, progress)
        self._map_cells()

    def _support_jobs(self) -> list[Program]:
        keystone = self.manage("keystone-manage", "keystone.conf", "db_sync")
        glance = self.manage("glance-manage", "glance-api.conf", "db", "sync")
        return [
            Program("keystone-schema", keystone),
            Program("glance-schema", glance),
            Program(
                "accounts", python(self.site, "accounts"), needs=["keystone-schema"]
            ),
        ]

    def _point_catalog(self) -> None:
        point = sa.text("UPDATE endpoint SET url = :url WHERE service_id = :id")
        drop_endpoints = sa.text("DELETE FROM endpoint WHERE service_id = :id")
        drop_service = sa.text("DELETE FROM service WHERE id = :id")
        with self.engine("keystone").begin() as connection:
            for service in ENDPOINTS:
                key = {"id": accounts.fixed_id("service", service)}
                if service in self.ports:
                    connection.execute(point, {**key, "url": self.site.url(service)})
                else:
                    connection.execute(drop_endpoints, key)
                    connection.execute(drop_service, key)

    def _map_cells(self) -> None:
        with self.engine("nova_api").begin() as connection:
            connection.execute(
                sa.text(
                    "INSERT INTO cell_mappings (uuid, name, database_connection,"
                    " transport_url, disabled, created_at)"
                    " VALUES (:uuid, :name, :database, :broker, 0, CURRENT_TIMESTAMP)"
                ),
                [
                    {
                        "uuid": str(uuid.uuid4()) if cell else CELL0_UUID,
                        "name": f"cell{cell}",
                        "database": self.database_url(database),
                        "broker": self.transport_url() if cell else "none:///",
                    }
                    for cell, database in enumerate(self.site.settings.cell_databases)
                ],
            )


def sqlite_url(path: pathlib.Path) -> str:
    return f"sqlite:///{path}?timeout=30"
