"""The ``servers`` backend on a three-node Galera cluster.

Placement's workers take the nodes in turn, so three workers write on all three.
Nova uses the first. A node that has been stopped cannot join again.
"""

import dataclasses
import itertools
import pathlib
import shutil
import uuid

from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.mariadb import MariaDB
from placeable_plugin.sandbox.processes import Processes, Program
from placeable_plugin.sandbox.servers import Servers
from placeable_plugin.sandbox.site import HOST, Site

PROVIDER = pathlib.Path("/usr/lib/galera/libgalera_smm.so")
MEMBERS = ("mariadb", "mariadb-2", "mariadb-3")


class Galera(Servers):
    ports = (
        *Servers.ports,
        *MEMBERS[1:],
        *(f"{name}-{use}" for name in MEMBERS for use in ("group", "ist", "sst")),
    )

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.members = [self.database, *(MariaDB(site, name) for name in MEMBERS[1:])]

    def check(self) -> None:
        super().check()
        if not PROVIDER.exists():
            raise SandboxError(
                f"the galera backend needs {PROVIDER}, from Debian's package galera-4"
            )

    def files(self) -> dict[str, str]:
        files = super().files()
        for member in self.members:
            files |= member.files(self.site.settings.databases)
        # Each node makes the users for itself, before it has joined.
        return files | {"users.sql": f"SET wsrep_on = OFF;\n{files['users.sql']}"}

    def infrastructure(self) -> list[Program]:
        return [*self._cluster(), *self.broker.programs()]

    def serve_databases(self, processes: Processes) -> None:
        for member in self.members[1:]:
            shutil.copytree(self.database.directory, member.directory)
        # Each finds the files of a cluster that stopped all at once, in one state.
        # So they form it again as equals, and none needs a state transfer.
        cluster, *ids = (uuid.uuid4() for _ in range(1 + len(MEMBERS)))
        view = "".join(f"member: {id_} 0\n" for id_ in ids)
        for member, id_ in zip(self.members, ids, strict=True):
            (member.directory / "grastate.dat").write_text(
                f"version: 2.1\nuuid: {cluster}\nseqno: 0\nsafe_to_bootstrap: 0\n"
            )
            (member.directory / "gvwstate.dat").write_text(
                f"my_uuid: {id_}\n#vwbeg\nview_id: 3 {ids[0]} 1\nbootstrap: 0\n"
                f"{view}#vwend\n"
            )
        processes.start(self._cluster())

    def programs(self) -> list[Program]:
        workers = self.site.settings.placement_workers
        env = {
            worker: {"OS_PLACEMENT_DATABASE__CONNECTION": member.url("placement")}
            for worker, member in zip(workers, itertools.cycle(self.members))
        }
        return [
            dataclasses.replace(program, env=env.get(program.name, program.env))
            for program in super().programs()
        ]

    def _cluster(self) -> list[Program]:
        return [member.program(*self._options(member.name)) for member in self.members]

    def _options(self, name: str) -> list[str]:
        def address(use: str, of: str = name) -> str:
            return f"{HOST}:{self.site.ports[f'{of}-{use}']}"

        provider_options = {
            "gmcast.listen_addr": f"tcp://{address('group')}",
            "ist.recv_addr": address("ist"),
            "ist.recv_bind": address("ist"),
            "gcache.size": "32M",
            # A busy machine must not split the cluster.
            "evs.suspect_timeout": "PT30S",
            "evs.inactive_timeout": "PT60S",
        }
        peers = ",".join(address("group", member) for member in MEMBERS)
        return [
            "--wsrep-on=ON",
            f"--wsrep-provider={PROVIDER}",
            "--wsrep-provider-options="
            + ";".join(f"{key}={value}" for key, value in provider_options.items()),
            f"--wsrep-cluster-address=gcomm://{peers}",
            f"--wsrep-node-name={name}",
            f"--wsrep-node-address={address('group')}",
            f"--wsrep-sst-receive-address={address('sst')}",
            "--wsrep-sst-method=skip",
            "--binlog-format=ROW",
            "--innodb-autoinc-lock-mode=2",
        ]
