"""Every compute host of the cloud, behind one RPC server and one heartbeat."""

import collections
import datetime
import logging
import shutil
import threading
import time
from typing import Any

import nova.conf
import oslo_messaging
import sqlalchemy as sa
from nova import context as nova_context
from nova import objects, rpc
from nova.compute import rpcapi, vm_states

from placeable_plugin.sandbox import nodes
from placeable_plugin.sandbox.backends import BACKENDS
from placeable_plugin.sandbox.services import populate, transport, wipe
from placeable_plugin.sandbox.services.host import Host
from placeable_plugin.sandbox.services.schedulers import Schedulers
from placeable_plugin.sandbox.services.tables import Databases, now
from placeable_plugin.sandbox.site import Site

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)
# How long a rebuild waits for work that makes no progress.
SETTLE_TIMEOUT = 5


class Fleet:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._databases = Databases(BACKENDS[site.settings.backend](site))
        self._schedulers = Schedulers(site)
        self._markers = site.data / "awake"
        self._beating = threading.Lock()
        self.hosts: dict[str, Host] = {}

    def start(self) -> None:
        if self._site.nodes_json.exists():
            self._load_hosts(nodes.load(self._site.nodes_json))
        for host in self.hosts.values():
            if host.marker.exists():
                self._recover(host)
        self.beat()
        threading.Thread(target=self._beat_for_ever, daemon=True).start()
        for name in ("RPC_TOPIC", "RPC_TOPIC_ALT"):
            if topic := getattr(rpcapi, name, None):
                target = oslo_messaging.Target(topic=topic, server=transport.ANY_SERVER)
                server = rpc.get_server(target, [])
                server.dispatcher = self
                server.start()

    def _recover(self, host: Host) -> None:
        # As in a real cloud, a host that cannot start leaves the others running.
        try:
            host.start()
        except Exception:
            LOG.exception("Host %s did not start", host.name)

    def dispatch(self, incoming: Any) -> Any:
        """Hand an RPC message to the host that it was addressed to."""
        if isinstance(incoming, transport.Message):
            name = incoming.server
        else:
            key = incoming.message._raw_message.delivery_info["routing_key"]
            name = key.partition(".")[2]
        return self.hosts[str(name)].dispatch(incoming)

    def rebuild(self) -> None:
        for host in self.hosts.values():
            host.obstacles.clear()
        self._settle()
        for host in self.hosts.values():
            host.retire()
        self._schedulers.forget_aggregates()
        wanted = nodes.load(self._site.nodes_json)
        wipe.wipe(self._databases)
        populate.populate(self._databases, wanted)
        shutil.rmtree(self._markers, ignore_errors=True)
        self._load_hosts(wanted)
        # Nova's resource tracker makes the devices' providers, and names them in pools.
        for node in wanted:
            if node.pci_devices and CONF.pci.report_in_placement:
                self.hosts[node.host].wake()
        self._schedulers.report_aggregates()
        self.report_servers()

    def report_servers(self) -> None:
        servers: dict[str, list[str]] = {name: [] for name in self.hosts}
        for cell in self._databases.cells[1:]:
            table = cell.table("instances")
            query = sa.select(table.c.host, table.c.uuid).where(table.c.deleted == 0)
            for host, uuid in cell.execute(query):
                if host in servers:
                    servers[host].append(uuid)
        self._schedulers.report_servers(servers)

    def _load_hosts(self, wanted: list[nodes.Node]) -> None:
        context = nova_context.get_admin_context()
        cells = {cell.name: cell for cell in objects.CellMappingList.get_all(context)}
        providers = self._databases.placement.table("resource_providers")
        query = sa.select(providers.c.name, providers.c.uuid)
        uuids = dict(self._databases.placement.execute(query))
        by_host: dict[str, dict[str, nodes.Node]] = collections.defaultdict(dict)
        cell_of = {node.host: cells[f"cell{node.cell}"] for node in wanted}
        for node in wanted:
            if node.name in uuids:
                by_host[node.host][uuids[node.name]] = node
        self._markers.mkdir(exist_ok=True)
        self.hosts = {
            name: Host(name, members, cell_of[name], self._markers / name)
            for name, members in by_host.items()
        }

    def _settle(self) -> None:
        """Wait for work under way, which would write into the next cloud."""
        seen, deadline = None, 0.0
        while (work := self._work()) and (work != seen or time.monotonic() < deadline):
            if work != seen:
                seen, deadline = work, time.monotonic() + SETTLE_TIMEOUT
            time.sleep(0.03)

    def _work(self) -> set[Any]:
        stopped = {name for name, host in self.hosts.items() if host.stopped}
        work: set[Any] = set(self._databases.api.ids("build_requests", "instance_uuid"))
        for cell in self._databases.cells[1:]:
            c = cell.table("instances").c
            busy = sa.or_(c.task_state.is_not(None), c.vm_state == vm_states.BUILDING)
            query = sa.select(c.host, c.uuid, c.task_state).where(c.deleted == 0, busy)
            work |= {tuple(r) for r in cell.execute(query) if r.host not in stopped}
        return work | {name for name, host in self.hosts.items() if host.jobs}

    def silence(self, host: Host, seconds: float) -> None:
        cell = self._databases.cells[next(iter(host.nodes.values())).cell]
        services = cell.table("services")
        last = now() - datetime.timedelta(seconds=seconds)
        with self._beating:
            host.silent = True
            cell.execute(
                services.update()
                .where(services.c.binary == "nova-compute")
                .where(services.c.host == host.name)
                .values(last_seen_up=last, updated_at=last)
            )

    def beat(self) -> None:
        with self._beating:
            silent = [name for name, host in self.hosts.items() if host.silent]
            for cell in self._databases.cells[1:]:
                try:
                    services = cell.table("services")
                    cell.execute(
                        services.update()
                        .where(services.c.binary == "nova-compute")
                        .where(services.c.deleted == 0, services.c.host.not_in(silent))
                        .values(
                            last_seen_up=now(),
                            updated_at=now(),
                            report_count=services.c.report_count + 1,
                        )
                    )
                except sa.exc.DBAPIError as error:
                    LOG.warning("A cell missed a heartbeat: %s", error.orig)

    def _beat_for_ever(self) -> None:
        while True:
            time.sleep(CONF.report_interval)
            self.beat()
