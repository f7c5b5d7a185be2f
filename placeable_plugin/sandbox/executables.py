"""Finds the system's programs."""

import os
import shutil

from placeable_plugin.sandbox.errors import SandboxError

# Debian's rabbitmq-server on the PATH is a wrapper that runs the system's own
# broker as its own user, so the real script comes first.
_FIRST = "/usr/lib/rabbitmq/bin"
_LAST = "/usr/sbin"


def find(name: str, package: str) -> str:
    search = os.pathsep.join([_FIRST, *os.get_exec_path(), _LAST])
    path = shutil.which(name, path=search)
    if path is None:
        raise SandboxError(
            f"this backend needs {name}, from the package {package}. On Debian or "
            "Ubuntu, this installs all that the servers and deployed backends need: "
            "apt-get install mariadb-server rabbitmq-server uwsgi-plugin-python3"
        )
    return path
