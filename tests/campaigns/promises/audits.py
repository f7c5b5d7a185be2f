"""Runs the periodic task in which each compute counts its resources again.

Until it has run, Nova's tracker does not know a server that has moved, and deleting
that server frees none of its hardware. The sandbox runs no periodic task by itself.
"""

import concurrent.futures
import contextlib
import itertools
import threading


class Audits:
    def __init__(self, sandbox, hosts, period):
        """:param period: in seconds, or None for an audit after each move"""
        self._computes, self._hosts, self._period = sandbox.computes, hosts, period
        #: Whether a server may be deleted before its host has counted it.
        self.may_lag = bool(period)

    def after_a_move(self, hosts):
        for host in () if self._period else hosts:
            self._audit(host)

    @contextlib.contextmanager
    def running(self):
        """Audit the hosts in turn meanwhile, if there is a period."""
        stop = threading.Event()

        def audit_in_turn():
            hosts = itertools.cycle(self._hosts)
            while self._period and not stop.wait(self._period / len(self._hosts)):
                self._audit(next(hosts))

        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            auditor = pool.submit(audit_in_turn)
            try:
                yield
            finally:
                stop.set()
        auditor.result()

    def _audit(self, host):
        self._computes.run_periodic(host, "update_available_resource")
