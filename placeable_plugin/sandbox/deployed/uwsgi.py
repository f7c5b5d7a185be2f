"""Serves a WSGI module with the system's uWSGI."""

import pathlib
import sys
import sysconfig
from collections.abc import Mapping, Sequence

import placeable_plugin
from placeable_plugin.sandbox import executables, ini
from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.processes import Program
from placeable_plugin.sandbox.site import HOST, Site

PACKAGE = "uwsgi-plugin-python3"
# The plugin embeds the system's Python, which must be able to load our packages.
PLUGIN = pathlib.Path(
    "/usr/lib/uwsgi/plugins/python{}{}_plugin.so".format(*sys.version_info)
)


def check() -> None:
    executables.find("uwsgi", PACKAGE)
    if not PLUGIN.exists():
        raise SandboxError(
            f"the deployed backend needs {PLUGIN}, from the package {PACKAGE}. "
            "Install that, and run the sandbox on the system's version of Python"
        )


def sections(site: Site, endpoint: str, workers: int) -> ini.Sections:
    """All of a server's configuration but its module."""
    checkout = pathlib.Path(placeable_plugin.__file__).parents[1]
    libraries = [sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    return {
        "uwsgi": {
            "plugins": PLUGIN,
            "pythonpath": list(dict.fromkeys([*libraries, str(checkout)])),
            "http-socket": f"{HOST}:{site.ports[endpoint]}",
            "reuse-port": "true",
            "master": "true",
            "processes": workers,
            "threads": 8,
            "lazy-apps": "true",
            "need-app": "true",
            "die-on-term": "true",
            "thunder-lock": "true",
            "buffer-size": 65535,
            "add-header": "Connection: close",
        }
    }


def program(
    site: Site, name: str, file: str, needs: Sequence[str], env: Mapping[str, str]
) -> Program:
    """A server that reads ``etc/FILE``, and then its own file if it has one."""
    files = dict.fromkeys([site.etc / file, site.etc / f"{name}-uwsgi.ini"])
    ready = site.run / f"{name}.ready"
    argv = [
        executables.find("uwsgi", PACKAGE),
        *(f"--ini={path}" for path in files if path.exists()),
        f"--hook-accepting1=write:{ready} ready",
    ]
    # Neutron leaves files in the temporary directory.
    return Program(name, argv, ready.exists, needs, {"TMPDIR": str(site.run), **env})
