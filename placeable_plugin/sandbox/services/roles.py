"""What each long-running process starts, given the site and its own name."""

import os
import pathlib
import pkgutil
import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from cheroot import wsgi

from placeable_plugin.sandbox import ini, ports
from placeable_plugin.sandbox.clients import Caller
from placeable_plugin.sandbox.services import network
from placeable_plugin.sandbox.site import HOST, Site

THREADS = 32


def _serve(site: Site, service: str, application: Any) -> None:
    server = wsgi.Server(
        (HOST, site.ports[service]),
        application,
        numthreads=THREADS,
        request_queue_size=1024,
        # A client that reuses a connection just as it is closed sees an error.
        timeout=24 * 3600,
        reuse_port=True,
    )
    server.keep_alive_conn_limit = sys.maxsize
    server.prepare()
    threading.Thread(target=server.serve, daemon=True).start()


def _configured_application(site: Site, name: str, shared: str) -> Any:
    own = site.etc / f"{name}-uwsgi.ini"
    sections = ini.read(own if own.exists() else site.etc / shared)
    return pkgutil.resolve_name(sections["uwsgi"]["module"][-1])


def _wait_for(site: Site, *services: str) -> None:
    while not all(ports.is_open(site.ports[service]) for service in services):
        time.sleep(0.05)


def keystone(site: Site, name: str) -> None:
    _serve(site, "identity", pkgutil.resolve_name("keystone.wsgi.api:application"))
    # Keystone loads its policy at the first check, and refuses any that overlap it.
    caller = Caller(site, "nova", "service")
    caller.identity.get("/auth/tokens", headers={"X-Subject-Token": caller.token})


def glance(site: Site, name: str) -> None:
    if not site.settings.deployed:
        _serve(site, "network", network.application)
    _serve(site, "image", pkgutil.resolve_name("glance.wsgi.api:application"))


def placement(site: Site, name: str) -> None:
    application = _configured_application(site, name, "placement-uwsgi.ini")
    _serve(site, "placement", application)


def api(site: Site, name: str) -> None:
    files = ["api-paste.ini", *(path.name for path in site.nova_files(name))]
    os.environ["OS_NOVA_CONFIG_FILES"] = ";".join(files)
    _serve(site, "compute", _configured_application(site, name, "nova-api-uwsgi.ini"))


def configure_nova(files: Iterable[pathlib.Path]) -> None:
    from nova import config, objects
    from oslo_log import log

    objects.register_all()
    config.parse_args(["nova-compute"], list(map(str, files)))
    log.setup(config.CONF, "nova")


def computes(site: Site, name: str) -> None:
    configure_nova(site.nova_files(name))

    from placeable_plugin.sandbox.services import controls

    controls.serve(site)


def nova(site: Site, name: str) -> None:
    """All of Nova, with its messages passed in memory."""
    from placeable_plugin.sandbox.services import transport

    transport.install()
    application = _configured_application(site, name, "nova-api-uwsgi.ini")

    from nova import service

    from placeable_plugin.sandbox.services import controls

    _wait_for(site, "identity", "placement")
    (scheduler,) = site.settings.scheduler_hosts
    for host, binary in (("conductor", "conductor"), (scheduler, "scheduler")):
        service.Service.create(host=host, binary=f"nova-{binary}").start()
    controls.serve(site)
    _serve(site, "compute", application)


ROLES: dict[str, Callable[[Site, str], None]] = {
    role.__name__: role for role in (keystone, glance, placement, api, computes, nova)
}
