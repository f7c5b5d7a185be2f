"""The ``servers`` backend, with uWSGI, Neutron, Cinder and a file for each service."""

from placeable_plugin.sandbox import ini, installed, logins
from placeable_plugin.sandbox import nodes as node_list
from placeable_plugin.sandbox.clients import Caller
from placeable_plugin.sandbox.deployed import cinder, manuals, neutron, uwsgi
from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.processes import Processes, Program, python
from placeable_plugin.sandbox.servers import Servers
from placeable_plugin.sandbox.site import kind_of

WORKERS = 2
PACKAGES = ("neutron", "cinder")


class Deployed(Servers):
    ports = (*Servers.ports, "block-storage")
    further_databases = PACKAGES
    # Each nova-compute takes seconds to start, and about 200 MB.
    max_compute_processes = 8

    def check(self) -> None:
        self.template_version()
        super().check()
        uwsgi.check()
        if self.site.settings.cells > 1:
            raise SandboxError("several cells need another backend than deployed")

    # Files

    def files(self) -> dict[str, str]:
        return {
            **super().files(),
            **neutron.files(self.site, self.database_url("neutron"), self.broker),
            **cinder.files(self.site, self.database_url("cinder"), self.broker),
        }

    def wsgi_server(self, endpoint: str) -> ini.Sections:
        return uwsgi.sections(self.site, endpoint, WORKERS)

    def nova_options(self) -> ini.Sections:
        login = logins.service(self.site)
        return {
            "conductor": {"workers": WORKERS},
            "scheduler": {"workers": WORKERS},
            "cinder": {**login, "catalog_info": "block-storage::publicURL"},
            "service_user": {**login, "send_service_user_token": True},
            # No agent plugs a port, so Neutron would never say that one is up.
            "compute": {"live_migration_wait_for_vif_plug": False},
        }

    def own_options(self, service: str, shared: ini.Sections) -> ini.Sections:
        own = manuals.select(shared, kind_of(service))
        if service == "computes" and not self.site.compute_processes:
            # Hosts that share a process go to the databases themselves.
            own |= {name: shared[name] for name in ("database", "api_database")}
        return own

    # Databases

    def template_version(self) -> str:
        versions = installed.versions(PACKAGES, "deployed")
        return super().template_version() + repr(versions)

    def schema_jobs(self) -> list[Program]:
        further = [neutron.schema_job(self.site), cinder.schema_job(self.site)]
        return [*further, *super().schema_jobs()]

    # Processes

    def programs(self) -> list[Program]:
        return [
            *super().programs(),
            *neutron.programs(self.site, self.broker),
            *cinder.programs(self.site, self.broker),
        ]

    def placement_program(self, name: str) -> Program:
        needs = ["mariadb", "ledger-schema"]
        return uwsgi.program(self.site, name, "placement-uwsgi.ini", needs, {})

    def api_program(self, name: str) -> Program:
        env = {"OS_NOVA_CONFIG_FILES": f"api-paste.ini;{name}.conf"}
        return uwsgi.program(self.site, name, "nova-api-uwsgi.ini", ["mariadb"], env)

    def compute_programs(self) -> list[Program]:
        if not self.site.compute_processes:
            return super().compute_programs()
        path = self.site.nodes_json
        nodes = node_list.load(path) if path.exists() else []
        hosts = dict.fromkeys(node.host for node in nodes)
        return [self._compute(number, host) for number, host in enumerate(hosts, 1)]

    def _compute(self, number: int, host: str) -> Program:
        site = self.site
        config = f"--config-file={site.etc / 'computes.conf'}"
        return Program(
            f"computes-{number}",
            python(site, "compute", "nova-compute", config),
            lambda: self.broker.has_consumer(f"compute.{host}"),
            ["rabbitmq", "conductor", *site.settings.placement_workers],
            {
                "OS_DEFAULT__HOST": host,
                "OS_DEFAULT__STATE_PATH": str(site.host_state(host)),
            },
        )

    # Contents

    def add_network(self, admin: Caller) -> None:
        neutron.add_network(admin)

    def end_hosts(self, processes: Processes) -> None:
        if self.site.compute_processes:
            processes.kill(program.name for program in self.compute_programs())
            self.site.nodes_json.unlink(missing_ok=True)

    def start_hosts(self, processes: Processes) -> None:
        agents = Program("agents", python(self.site, "agents"))
        if self.site.compute_processes:
            # This makes the nodes' providers, under which Neutron puts its own.
            processes.start([Program("hosts", python(self.site, "hosts"))])
            processes.start([agents, *self.compute_programs()])
        else:
            processes.start([agents])
            super().start_hosts(processes)
