"""Starts the compute hosts, and serves the calls of ``sandbox.computes``."""

import logging
import socketserver
import threading
import xmlrpc.client
import xmlrpc.server
from typing import Any

import nova.conf
from nova import context as nova_context

from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.services import host as host_module
from placeable_plugin.sandbox.services import periodic
from placeable_plugin.sandbox.services.fleet import Fleet
from placeable_plugin.sandbox.services.host import Host
from placeable_plugin.sandbox.site import HOST, Site

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)


class Controls:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.rebuilding = threading.Lock()
        self.report_servers = fleet.report_servers

    def rebuild(self) -> None:
        with self.rebuilding:
            self._fleet.rebuild()

    def stop(self, host: str, silent_for: float | None) -> None:
        self._host(host).stop()
        self.silence(host, silent_for)

    def silence(self, host: str, silent_for: float | None) -> None:
        seconds = CONF.service_down_time + 1 if silent_for is None else silent_for
        self._fleet.silence(self._host(host), seconds)

    def start(self, host: str) -> None:
        self._host(host).start()
        self._fleet.beat()

    def obstruct(self, host: str, step: str, action: str | None) -> None:
        self._host(host).obstacles.set(step, action)

    def paused(self, host: str) -> list[str]:
        return self._host(host).obstacles.paused

    def run_periodic(self, host: str, task: str) -> None:
        with self._host(host).working():
            getattr(self._host(host).wake(), task)(nova_context.get_admin_context())

    def _host(self, name: str) -> Host:
        if name not in self._fleet.hosts:
            raise SandboxError(f"there is no host {name}")
        return self._fleet.hosts[name]

    def _dispatch(self, method: str, arguments: Any) -> Any:
        try:
            return xmlrpc.server.resolve_dotted_attribute(self, method)(*arguments)
        except Exception as error:
            LOG.exception("The control %s failed", method)
            raise xmlrpc.client.Fault(1, f"{method}: {error}") from error


class _Server(socketserver.ThreadingMixIn, xmlrpc.server.SimpleXMLRPCServer):
    daemon_threads = True


def serve(site: Site) -> None:
    host_module.install(site)
    fleet = Fleet(site)
    fleet.start()
    controls = Controls(fleet)
    if site.settings.deployed:
        periodic.start(fleet, controls.rebuilding)

    class Handler(xmlrpc.server.SimpleXMLRPCRequestHandler):
        rpc_paths = (f"/{site.secret}",)

    address = (HOST, site.ports["computes"])
    server = _Server(address, Handler, logRequests=False, allow_none=True)
    server.register_instance(controls)
    threading.Thread(target=server.serve_forever, daemon=True).start()
