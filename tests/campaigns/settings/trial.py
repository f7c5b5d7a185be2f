"""Puts the cases of one start through every check."""

import dataclasses
import functools
from concurrent import futures

from placeable_plugin.sandbox.cloud import Sandbox
from tests.campaigns.settings import holds, landings, layout
from tests.campaigns.settings.case import PLAIN, Case, Start
from tests.campaigns.settings.findings import Findings
from tests.campaigns.settings.landings import Hosts
from tests.campaigns.settings.scene import Scene

#: The seconds in which upkeep promises to move a hold.
UPKEEP_PROMISE = 60


class Trial:
    def __init__(
        self,
        stock: Sandbox,
        plugin: Sandbox,
        seed: int,
        patience: float = UPKEEP_PROMISE,
    ) -> None:
        self._stock, self._plugin = stock, plugin
        self._seed, self._patience = seed, patience
        self._plain_hosts: Hosts | None = None

    def run(self, case: Case) -> Findings:
        findings = Findings()
        with futures.ThreadPoolExecutor(1) as pool:
            idle = pool.submit(lambda: landings.idle(self._on_stock(case)))
            busy = pool.submit(lambda: landings.in_flight(self._on_stock(case)))
            landed = self._land_with_plugin(case, findings)
            with findings.attempt("booked"):
                scene = Scene(self._plugin, case, self._seed)
                holds.check(scene, findings, self._patience)
        for check, hosts in landed.items():
            with findings.attempt(check):
                expected = (idle if check == "idle" else busy).result()
                if case.start.random:
                    expected, hosts = sorted(expected, key=str), sorted(hosts, key=str)
                findings.compare(check, "stock Nova's hosts", expected, hosts)
        with findings.attempt("matters"):
            self._check_that_it_matters(case, idle.result(), findings)
        return findings

    def _check_that_it_matters(
        self, case: Case, hosts: Hosts, findings: Findings
    ) -> None:
        """Stock Nova does what the case says, and not so on a plain scene."""
        if not (case.takes or case.begins):
            plain = self._plain(case.start)
            findings.compare("matters", "no change", _counts(plain), _counts(hosts))
            return
        said = case.takes or case.begins
        findings.compare("matters", "on stock Nova", said, _summary(case, hosts))
        differs = _summary(case, self._plain(case.start)) != said
        findings.compare("matters", "differs from a plain scene", True, differs)

    def _land_with_plugin(self, case: Case, findings: Findings) -> dict[str, Hosts]:
        scene, landed = functools.partial(Scene, self._plugin, case, self._seed), {}
        with findings.attempt("idle"):
            landed["idle"] = landings.idle(scene(), findings)
        with findings.attempt("in flight"):
            landed["in flight"] = landings.in_flight(scene())
        with findings.attempt("beside a claim"):
            claimed = scene()
            landings.book_aside(claimed)
            landed["beside a claim"] = landings.in_flight(claimed)
        return landed

    def _on_stock(self, case: Case) -> Scene:
        return Scene(self._stock, case, self._seed)

    def _plain(self, start: Start) -> Hosts:
        if self._plain_hosts is None:
            plain = dataclasses.replace(PLAIN, start=start)
            self._plain_hosts = landings.idle(self._on_stock(plain))
        return self._plain_hosts


def _counts(hosts: Hosts) -> tuple[int, ...]:
    return tuple(map(hosts.count, layout.HOSTS))


def _summary(case: Case, hosts: Hosts) -> tuple:
    return _counts(hosts) if case.takes else tuple(hosts[: len(case.begins)])
