"""The files under ``etc/``. They alone switch the plugin on."""

import functools
import importlib.metadata
import json
import re
import subprocess
import sys

import yaml

from placeable_plugin.sandbox import accounts, ini, installed, logins, overrides
from placeable_plugin.sandbox.backend import Backend
from placeable_plugin.sandbox.site import (
    HOST,
    PCI_DEVICE,
    PHYSICAL_NETWORK,
    VIRTUAL_FUNCTION,
    Site,
    cell_database,
    kind_of,
)

CLOUDS = ("admin", "tenant-a", "tenant-b")
TOKEN_LIFETIME = 30 * 24 * 3600
NOVA_FILTERS = "nova.scheduler.filters.all_filters"
PLUGIN_FILTERS = "placeable_plugin.scheduler.loader.all_filters"
PLUGIN_FILTER = "PlaceableFilter"


def write(backend: Backend) -> set[str]:
    """Put ``etc/`` in its first state, and name the files that this changed."""
    etc = backend.site.etc
    wanted = _files(backend)
    found = {
        str(path.relative_to(etc)): path.read_text()
        for path in etc.rglob("*")
        if path.is_file()
    }
    changed = {name for name, _ in found.items() ^ wanted.items()}
    for name in changed:
        if name in wanted:
            (etc / name).write_text(wanted[name])
        else:
            (etc / name).unlink()
    return changed


def _files(backend: Backend) -> dict[str, str]:
    stock = backend.site.settings.stock
    placement = "placement.wsgi.api" if stock else "placeable_plugin.ledger.wsgi"
    nova = _nova(backend)
    sections = {
        "keystone.conf": _keystone(backend),
        "glance-api.conf": _glance(backend),
        "placement.conf": _placement(backend),
        "placement-uwsgi.ini": _wsgi(backend, "placement", placement),
        "nova.conf": nova,
        "nova-api-uwsgi.ini": _wsgi(backend, "compute", "nova.wsgi.osapi_compute"),
        **_own_files(backend, nova),
    }
    paste = installed.etc_file("nova", "api-paste.ini")
    if not stock:
        paste = re.sub(r"(?m)^(\w+ *=.* keystonecontext) ", r"\1 placeable ", paste)
        paste += "\n[filter:placeable]\nuse = egg:placeable-plugin#placeable\n"
    return {
        **{name: ini.render(each) for name, each in sections.items()},
        "api-paste.ini": paste,
        "glance-api-paste.ini": installed.etc_file("glance", "glance-api-paste.ini"),
        **backend.files(),
    }


def _own_files(backend: Backend, nova: ini.Sections) -> dict[str, ini.Sections]:
    """The files that only one service reads."""
    settings = backend.site.settings
    files = {}
    for name in (*settings.nova_services, *settings.placement_workers):
        sections = overrides.own(settings, name)
        if "uwsgi" in sections:
            files[f"{name}-uwsgi.ini"] = {"uwsgi": sections.pop("uwsgi")}
        if name in settings.nova_services and kind_of(name) not in backend.aliases:
            files[f"{name}.conf"] = ini.merge(backend.own_options(name, nova), sections)
    return files


def clouds_yaml(site: Site) -> str:
    clouds = {
        name: {"auth": logins.user(site, name), "region_name": accounts.REGION}
        for name in CLOUDS
    }
    return yaml.safe_dump({"clouds": clouds})


@functools.cache
def _default_filters() -> str:
    # Running just this file spares the caller the import of Nova.
    path = importlib.metadata.distribution("nova").locate_file("nova/conf/scheduler.py")
    script = (
        "import runpy, sys;"
        "options = runpy.run_path(sys.argv[1])['filter_scheduler_opts'];"
        "print(*next(o.default for o in options if o.name == 'enabled_filters'))"
    )
    names = subprocess.check_output([sys.executable, "-c", script, str(path)])
    return ",".join(names.decode().split())


def _wsgi(backend: Backend, endpoint: str, module: str) -> ini.Sections:
    application = {"uwsgi": {"module": f"{module}:application"}}
    return ini.merge(backend.wsgi_server(endpoint), application)


def _database(backend: Backend, name: str) -> dict[str, object]:
    return {"connection": backend.database_url(name), "retry_interval": 1}


def _keystone(backend: Backend) -> ini.Sections:
    keys = {"key_repository": backend.site.data / "keys"}
    return {
        "database": _database(backend, "keystone"),
        "cache": {"enabled": True, "backend": "oslo_cache.dict"},
        "identity": {"password_hash_rounds": 4},
        "token": {"expiration": TOKEN_LIFETIME},
        "fernet_tokens": keys,
        "fernet_receipts": keys,
        "credential": keys,
    }


def _glance(backend: Backend) -> ini.Sections:
    site = backend.site
    stores = ("file", "os_glance_staging_store", "os_glance_tasks_store")
    return {
        "DEFAULT": {"enabled_backends": "file:file"},
        "database": _database(backend, "glance"),
        "keystone_authtoken": logins.authtoken(site),
        "paste_deploy": {
            "flavor": "keystone",
            "config_file": site.etc / "glance-api-paste.ini",
        },
        "glance_store": {"default_backend": "file"},
        **{s: {"filesystem_store_datadir": site.data / "images" / s} for s in stores},
    }


def _placement(backend: Backend) -> ini.Sections:
    return {
        "placement_database": _database(backend, "placement"),
        "keystone_authtoken": logins.authtoken(backend.site),
    }


def _nova(backend: Backend) -> ini.Sections:
    site = backend.site
    login = logins.service(site)
    sections: ini.Sections = {
        "DEFAULT": {
            "host": "controller",
            "my_ip": HOST,
            "state_path": site.data,
            "transport_url": backend.transport_url(),
            "compute_driver": "sandbox.Driver",
            "allow_resize_to_same_host": True,
            "initial_cpu_allocation_ratio": 1.0,
            "initial_ram_allocation_ratio": 1.0,
            "initial_disk_allocation_ratio": 1.0,
            "reserved_host_memory_mb": 0,
            # Hosts that share a process share these limits too.
            "max_concurrent_builds": 64,
            "max_concurrent_snapshots": 64,
            "max_concurrent_live_migrations": 8,
        },
        "api_database": _database(backend, "nova_api"),
        "database": _database(backend, cell_database(1)),
        "keystone_authtoken": logins.authtoken(site),
        "placement": login,
        "neutron": login,
        "oslo_limit": {
            **{k: v for k, v in login.items() if not k.startswith("project_")},
            "system_scope": "all",
            "endpoint_id": accounts.fixed_id("endpoint", "compute/public"),
        },
        "oslo_concurrency": {"lock_path": site.run},
        "oslo_messaging_notifications": {"driver": "noop"},
        "vnc": {"enabled": False},
        "pci": {
            "device_spec": [
                json.dumps(PCI_DEVICE),
                json.dumps({**VIRTUAL_FUNCTION, "physical_network": PHYSICAL_NETWORK}),
            ],
            "alias": json.dumps(
                {"name": "device", "device_type": "type-PCI", **PCI_DEVICE}
            ),
        },
    }
    sections = ini.merge(sections, backend.nova_options())
    sections = ini.merge(sections, overrides.shared(site.settings))
    _add_filters(sections.setdefault("filter_scheduler", {}), site.settings.stock)
    return sections


def _add_filters(section: dict[str, list[str]], stock: bool) -> None:
    available = [NOVA_FILTERS] if stock else [NOVA_FILTERS, PLUGIN_FILTERS]
    available += section.get("available_filters", [])
    section["available_filters"] = list(dict.fromkeys(available))
    chosen = section.get("enabled_filters") or [_default_filters()]
    enabled = chosen[-1].replace(",", " ").split()
    if not stock and PLUGIN_FILTER not in enabled:
        enabled.append(PLUGIN_FILTER)
    section["enabled_filters"] = [",".join(enabled)]
