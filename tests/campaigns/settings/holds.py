"""A claim's life: booked, moved by upkeep, grown, and used on a full cloud."""

import contextlib
from typing import Any

from tests.campaigns.settings import dry_runs, layout, waiting
from tests.campaigns.settings.findings import Findings
from tests.campaigns.settings.scene import FLAVOR, Scene

BOOKED = 2


def check(scene: Scene, findings: Findings, patience: float) -> None:
    """:param patience: the seconds that upkeep has to move the hold"""
    claim = _Claim(scene)
    with findings.attempt("upkeep"):
        _disable_its_host(scene, claim, findings, patience)
    claim.grow(BOOKED)
    _fill_the_rest(scene, findings)
    if scene.case.sheds_load:
        for host in layout.HOSTS:
            scene.operator.audit(host)
    request = scene.request.as_shape()
    held = sorted(hold["host"] or "" for hold in claim.holds())
    created = [scene.create("tenant-a", request, build=True) for _ in range(BOOKED)]
    got = sorted(server.host or server.fault for server in created)
    findings.compare("booked", "the hosts of the booked servers", held, got)
    users = {hold["server_id"] for hold in claim.holds()}
    findings.compare("booked", "the holds' servers", {s.id for s in created}, users)


def _disable_its_host(
    scene: Scene, claim: "_Claim", findings: Findings, patience: float
) -> None:
    host = claim.holds()[0]["host"]
    scene.operator.update_service(host, status="disabled")
    with contextlib.suppress(TimeoutError):
        waiting.until(lambda: claim.holds()[0]["host"] != host, patience)
    (hold,) = claim.holds()
    scene.operator.update_service(host, status="enabled")
    got = hold["state"], hold["host"] != host
    findings.compare("upkeep", f"(state, has left {host})", ("available", True), got)


def _fill_the_rest(scene: Scene, findings: Findings) -> None:
    """Another project creates the flavor until it is refused, as headroom foretold."""
    path = f"/os-placeable/headroom?project_id={scene.operator.project('tenant-b')}"
    answer = scene.operator.admin.compute.get(path)
    created = dry_runs.fill(scene, "tenant-b", scene.request.flavor_only(), findings)
    with findings.attempt("headroom"):
        fits = {flavor["id"]: flavor["fits"] for flavor in answer.ok()["flavors"]}
        findings.compare("headroom", "servers", len(created) - 1, fits.get(FLAVOR))


class _Claim:
    """One of tenant-a's, for one server of the case until it grows."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._compute = scene.sandbox.caller("tenant-a").compute
        claim = {"name": "booked", "expires_in": 3600, **self._shapes(1)}
        made = self._compute.post("/os-placeable/claims", {"claim": claim}).ok()
        self._path = f"/os-placeable/claims/{made['claim']['id']}"

    def grow(self, count: int) -> None:
        self._compute.put(self._path, {"claim": self._shapes(count)}).ok()

    def holds(self) -> list[dict[str, Any]]:
        return self._scene.operator.admin.compute.get(self._path).ok()["claim"]["holds"]

    def _shapes(self, count: int) -> dict[str, Any]:
        return {"shapes": [self._scene.shape(self._scene.request, count)]}
