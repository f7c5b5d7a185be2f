"""Runs one role: ``python -m placeable_plugin.sandbox.services DIR ROLE ...``.

Each role imports what it needs when it starts. The services share oslo.config's
global options, and Nova must choose its kind of threads before other imports.
"""

import gc
import importlib
import logging
import os
import pathlib
import sys
import threading
import traceback

from placeable_plugin.sandbox.site import Site


def main() -> None:
    root, role, *args = sys.argv[1:]
    site = Site.load(pathlib.Path(root))
    # Nova parses the command line for itself.
    del sys.argv[1:]
    if role in ("nova", "api", "computes", "hosts"):
        # This chooses what the release's scheduler runs on: eventlet before Nova 33.
        gc.disable()
        importlib.import_module("nova.cmd.scheduler")
    elif role == "compute":
        importlib.import_module("nova.cmd.compute")

    from placeable_plugin.sandbox.services import jobs, roles, sqlite

    sqlite.install()
    # It says that it is deprecated a dozen times for each server.
    logging.getLogger("neutronclient.v2_0.client").setLevel(logging.ERROR)
    if role in jobs.JOBS:
        jobs.JOBS[role](site, *args)
        return

    # Start-up makes millions of objects that live for ever, and no garbage.
    gc.disable()
    try:
        roles.ROLES[role](site, args[0])
    except BaseException:
        # A plain exit would wait for the threads that have already started.
        traceback.print_exc()
        os._exit(1)
    gc.freeze()
    gc.enable()
    (site.run / f"{args[0]}.ready").touch()
    threading.Event().wait()


if __name__ == "__main__":
    main()
