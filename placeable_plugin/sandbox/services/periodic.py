"""Runs Nova's periodic tasks for the hosts that share a process."""

import logging
import threading
import time

from nova import context as nova_context

from placeable_plugin.sandbox.services.fleet import Fleet
from placeable_plugin.sandbox.services.host import Host

LOG = logging.getLogger(__name__)
# Between rounds. Each manager knows which of its tasks are due.
PAUSE = 5


def start(fleet: Fleet, rebuilding: threading.Lock) -> None:
    def run_for_ever() -> None:
        while True:
            time.sleep(PAUSE)
            for name in list(fleet.hosts):
                with rebuilding:
                    if (host := fleet.hosts.get(name)) and not host.stopped:
                        _run_due_tasks(host)
                # A waiting rebuild gets its turn at the lock.
                time.sleep(0.01)

    threading.Thread(target=run_for_ever, daemon=True).start()


def _run_due_tasks(host: Host) -> None:
    try:
        with host.working():
            host.wake().periodic_tasks(nova_context.get_admin_context())
    except Exception:
        LOG.exception("Host %s did not run its periodic tasks", host.name)
