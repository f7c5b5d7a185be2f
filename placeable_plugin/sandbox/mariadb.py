"""A MariaDB server of the sandbox's own."""

import os
import subprocess
from collections.abc import Iterable

import pymysql

from placeable_plugin.sandbox import executables, ini
from placeable_plugin.sandbox.processes import Program
from placeable_plugin.sandbox.site import HOST, Site

PACKAGE = "mariadb-server"
ADMIN = "sandbox"


class MariaDB:
    """Each database has a user of its name, so that one can be cut off alone."""

    def __init__(self, site: Site, name: str = "mariadb") -> None:
        self._site = site
        self.name = name
        self.directory = site.data / name

    def version(self) -> str:
        server = executables.find("mariadbd", PACKAGE)
        return subprocess.check_output([server, "--version"], text=True)

    def url(self, database: str, user: str | None = None) -> str:
        login = f"{user or database}:{self._site.secret}"
        return (
            f"mysql+pymysql://{login}@{HOST}:{self._site.ports[self.name]}/{database}"
        )

    def files(self, databases: Iterable[str]) -> dict[str, str]:
        server = {
            "datadir": self.directory,
            "tmpdir": self._site.run,
            "bind_address": HOST,
            "port": self._site.ports[self.name],
            # Relative to the data, as a socket's path is limited to 107 bytes.
            "socket": "mariadb.sock",
            "pid_file": "mariadb.pid",
            "skip_name_resolve": 1,
            "character_set_server": "utf8mb3",
            "max_connections": 1000,
            "innodb_buffer_pool_size": "1G",
            "innodb_log_file_size": "48M",
            # A commit outlives a killed server, but need not outlive the machine.
            "innodb_flush_log_at_trx_commit": 2,
            "innodb_doublewrite": 0,
            "debug_no_sync": 1,
        }
        if os.geteuid() == 0:
            server["user"] = "root"
        grants = {ADMIN: "*", **{name: name for name in databases}}
        users = [
            f"CREATE OR REPLACE USER {user}@'{HOST}' IDENTIFIED BY "
            f"'{self._site.secret}';\nGRANT ALL ON {database}.* TO {user}@'{HOST}';\n"
            for user, database in grants.items()
        ]
        return {
            f"{self.name}.cnf": ini.render({"mysqld": server}),
            "users.sql": "".join(users),
        }

    def install_job(self) -> Program:
        argv = [executables.find("mariadb-install-db", PACKAGE), self._defaults()]
        return Program("mariadb-install", [*argv, "--skip-test-db"])

    def program(self, *options: str) -> Program:
        argv = [executables.find("mariadbd", PACKAGE), self._defaults()]
        users = f"--init-file={self._site.etc / 'users.sql'}"
        return Program(self.name, [*argv, users, *options], self._answers)

    def create(self, database: str, like: str | None = None) -> None:
        """Make a database if it is missing, with the empty tables of another."""
        with self._connect() as connection, connection.cursor() as cursor:
            if cursor.execute("SHOW DATABASES WHERE `Database` = %s", [database]):
                return
            cursor.execute(f"CREATE DATABASE {database}")
            if like is None:
                return
            cursor.execute(f"USE {database}")
            cursor.execute("SET foreign_key_checks = 0")
            cursor.execute(f"SHOW TABLES FROM {like}")
            for (table,) in cursor.fetchall():
                cursor.execute(f"SHOW CREATE TABLE {like}.`{table}`")
                cursor.execute(cursor.fetchall()[0][1])
            cursor.execute(
                f"INSERT INTO alembic_version SELECT * FROM {like}.alembic_version"
            )

    def set_reachable(self, database: str, reachable: bool) -> None:
        with self._connect() as connection, connection.cursor() as cursor:
            action = "UNLOCK" if reachable else "LOCK"
            cursor.execute(f"ALTER USER %s@%s ACCOUNT {action}", [database, HOST])
            if not reachable:
                cursor.execute("KILL USER %s", [database])

    def _defaults(self) -> str:
        return f"--defaults-file={self._site.etc / self.name}.cnf"

    def _connect(self) -> pymysql.Connection:
        return pymysql.connect(
            host=HOST,
            port=self._site.ports[self.name],
            user=ADMIN,
            password=self._site.secret,
            autocommit=True,
        )

    def _answers(self) -> bool:
        try:
            # A Galera node takes connections before it has joined its cluster.
            with self._connect() as connection, connection.cursor() as cursor:
                cursor.execute("SELECT COUNT(*) FROM mysql.db")
        except pymysql.OperationalError:
            return False
        return True
