"""Ends a sandbox when the process that owns it dies, however it dies."""

import pathlib
import subprocess
import sys

from placeable_plugin.sandbox.processes import Processes
from placeable_plugin.sandbox.site import Site


class Watchdog:
    """A child that waits on a pipe, which the kernel closes with its owner."""

    def __init__(self, site: Site) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-m", __name__, str(site.root)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def dismiss(self) -> None:
        self._child.kill()
        self._child.communicate()


if __name__ == "__main__":
    processes = Processes(Site.load(pathlib.Path(sys.argv[1])))
    sys.stdin.read()
    processes.kill(processes.running())
