"""The controls of the compute hosts, which live in another process."""

import xmlrpc.client
from typing import Any

from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.site import Site


class Computes:
    def __init__(self, site: Site) -> None:
        self._site = site

    def stop(self, host: str, silent_for: float | None = None) -> None:
        """Stop a host's compute service and heartbeat. Its messages wait for it.

        Its last heartbeat is put ``silent_for`` seconds back: by default, just
        far enough for Nova to call it down.
        """
        self._call("stop", host, silent_for)

    def silence(self, host: str, silent_for: float | None = None) -> None:
        """Stop only the heartbeat: the host still does what it is told."""
        self._call("silence", host, silent_for)

    def start(self, host: str) -> None:
        """Start a host again, with Nova's own recovery, as after an evacuation."""
        self._call("start", host)

    def fail(self, host: str, step: str = "build") -> None:
        """Make one of the steps of ``pause`` fail.

        A failed ``claim`` is one that found no room. A failed ``free`` leaves the
        server in ``ERROR``, with its allocation.
        """
        self._call("obstruct", host, step, "fail")

    def pause(self, host: str, step: str = "build") -> None:
        """Make a step wait until ``resume`` or ``fail``.

        ``claim``
            A build, unshelve, evacuation, resize or cold migration to the host,
            before the resource tracker claims it. It has its allocation, and is not
            in the host's NUMA usage or PCI pools.
        ``build``
            A build, unshelve or evacuation to the host, once it is claimed.
        ``migrate``, ``live_migrate``
            A move away from the host. ``migrate`` is also a resize.
        ``free``
            A delete, once the guest is destroyed and before the tracker and
            Placement hear of it. The API shows and lists the server with the status
            ``DELETED``, which clients take for gone. It answers 404 only after the
            compute has freed the allocation.
        """
        self._call("obstruct", host, step, "pause")

    def resume(self, host: str, step: str = "build") -> None:
        """Undo ``fail`` or ``pause``."""
        self._call("obstruct", host, step, None)

    def paused(self, host: str) -> list[str]:
        """The ids of the servers that are waiting in a paused step."""
        return list(self._call("paused", host))

    def run_periodic(self, host: str, task: str) -> None:
        """Run a periodic task of Nova's, such as ``_reclaim_queued_deletes``."""
        self._call("run_periodic", host, task)

    def report_servers(self) -> None:
        """Tell the schedulers what runs where, as hosts do every two minutes."""
        self._call("report_servers")

    def rebuild(self) -> None:
        """Empty the cloud, and give it the nodes that are on file."""
        self._call("rebuild")

    def _call(self, method: str, *args: Any) -> Any:
        if self._site.compute_processes:
            raise SandboxError(
                "each host runs its own nova-compute, which has no controls: stop or "
                "kill it as a service, such as computes-1"
            )
        url = f"{self._site.url('computes')}/{self._site.secret}"
        try:
            with xmlrpc.client.ServerProxy(url, allow_none=True) as proxy:
                return getattr(proxy, method)(*args)
        except xmlrpc.client.Fault as fault:
            raise SandboxError(fault.faultString) from None
