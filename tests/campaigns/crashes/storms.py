"""Faults that come while the workload runs, on a cloud with room for all of it."""

import concurrent.futures
import dataclasses
import pathlib
import threading
import time

from tests.campaigns.crashes import aftermath
from tests.campaigns.load.workload import Workload

MIX = {
    "book": 20,
    "reshape": 20,
    "renew": 10,
    "release": 12,
    "expire": 8,
    "ask": 12,
    "create_held": 9,
    "delete": 8,
    "move": 1,
}
_THREADS = 8
#: The seconds of load before a fault, under one that lasts, and after it.
_SPELL = 4
_SKEW = 3600
_SKEWED = pathlib.Path(__file__).with_name("skewed")


class Storms:
    def __init__(self, sandbox, proxy, findings, seed):
        self._sandbox, self._proxy, self._findings = sandbox, proxy, findings
        self._workload = Workload(
            sandbox,
            findings,
            ["4x512:1048576:9000"],
            projects=8,
            seed=seed,
            outages=True,
        )

    def weather(self, name, subject):
        """Run the workload through the method of this name."""
        over, workload = threading.Event(), self._workload
        before = workload.done
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            load = pool.submit(workload.run, MIX, _THREADS, over.is_set)
            try:
                time.sleep(_SPELL)
                getattr(self, name)(subject)
                time.sleep(_SPELL)
            finally:
                over.set()
            load.result()
        return workload.done - before

    def clear_away(self):
        aftermath.delete_servers(self._sandbox, self._findings)
        self._workload.check_holds_are_back()

    def kill(self, service):
        self._sandbox.kill(service)
        aftermath.restart(self._sandbox, service)

    def restart(self, service):
        self._sandbox.stop(service)
        aftermath.restart(self._sandbox, service)

    def lose(self, share):
        """Lose some of Placement's replies to Nova."""
        self._proxy.loss = share
        time.sleep(4 * _SPELL)
        self._proxy.loss = 0
        self._findings.say(f"{self._proxy.lost} replies were lost")

    def skew(self, service):
        """Run a service with its clock an hour fast, and then an hour slow."""
        sandbox = self._sandbox
        programs = [p for p in sandbox.backend.programs() if p.name.startswith(service)]
        for seconds in (_SKEW, -_SKEW):
            env = {"PYTHONPATH": str(_SKEWED), "CLOCK_SKEW": str(seconds)}
            sandbox.kill(service)
            sandbox.processes.start(
                dataclasses.replace(p, env={**p.env, **env}) for p in programs
            )
            time.sleep(_SPELL)
        self.kill(service)
