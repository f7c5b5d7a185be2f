"""The ordinary creates and deletes that run throughout an upgrade."""

import concurrent.futures
import contextlib
import threading
import time

from tests.campaigns.load.timing import until
from tests.campaigns.upgrade.rules import UpgradeRule

_THREADS = 2
_REST = 0.5


class Traffic:
    def __init__(self, servers, findings, caller, flavor):
        self._servers, self._findings = servers, findings
        self._caller, self._flavor = caller, flavor
        #: Each thread holds its own while it has a server.
        self._locks = [threading.Lock() for _ in range(_THREADS)]
        self._threads = []
        self._over = threading.Event()
        self.seconds_paused = 0

    @property
    def creates(self):
        return self._findings.checked[UpgradeRule.CREATE]

    @contextlib.contextmanager
    def running(self):
        with concurrent.futures.ThreadPoolExecutor(_THREADS) as pool:
            self._threads = [pool.submit(self._work, lock) for lock in self._locks]
            try:
                yield
            finally:
                self._over.set()
        self._raise_failures()

    @contextlib.contextmanager
    def paused(self):
        """Let the creates and deletes that are under way end, and begin no more."""
        with contextlib.ExitStack() as held:
            for lock in self._locks:
                held.enter_context(lock)
            began = time.monotonic()
            yield
            self.seconds_paused += time.monotonic() - began

    def wait_for(self, creates):
        """Wait until this many creates have settled, in all."""
        while not until(lambda: self.creates >= creates, 1):
            self._raise_failures()

    def _raise_failures(self):
        for thread in self._threads:
            if thread.done():
                thread.result()

    def _work(self, lock):
        while not self._over.wait(_REST):
            with lock, self._servers.temporary(self._caller, self._flavor) as made:
                server_id, server = made
                built = server.state == "active"
                self._findings.check(UpgradeRule.CREATE, built, f"{server_id} {server}")
