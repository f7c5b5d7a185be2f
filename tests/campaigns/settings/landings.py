"""Where unheld creates land. Each run is made alike on both clouds."""

import itertools

from tests.campaigns.settings import dry_runs, layout, waiting
from tests.campaigns.settings.findings import Findings
from tests.campaigns.settings.scene import Scene

#: Each server's host in turn, or None for one that is refused.
Hosts = list[str | None]
UNCLAIMED = 2


def idle(scene: Scene, findings: Findings | None = None) -> Hosts:
    """Fill the cloud, one finished build after another.

    :param findings: on the plugin's cloud, where to record its dry runs and stages
    """
    case, request, created = scene.case, scene.request, []
    if not case.builds:
        scene.stop_hosts()
    if case.migrates:
        first = scene.create("tenant-a", request, build=True)
        created += [first, scene.servers.migrate(first)]
    if findings and request == request.as_shape():
        created += dry_runs.fill(scene, "tenant-a", request, findings)
    else:
        created += scene.fill("tenant-a", request, case.builds)
    if findings:
        findings.compare("stage", "the refused create", case.stage, created[-1].stage)
    return [server.host for server in created]


def in_flight(scene: Scene) -> Hosts:
    """Create a server that stays in its hypervisor, then some that no host claims."""
    computes, hosts = scene.sandbox.computes, []
    # Filters count a claimed build, so a host drawn at random would change the rest.
    if scene.case.builds and not scene.case.start.random:
        for host in layout.HOSTS:
            computes.pause(host)
        first = scene.create("tenant-a", scene.request, build=False)
        hosts.append(first.host)
        if first.host:
            waiting.until(lambda: first.id in computes.paused(first.host))
    scene.stop_hosts()
    rest = scene.fill("tenant-a", scene.request, build=False)
    # Where hosts are drawn at random, only full clouds can be compared.
    most = None if scene.case.start.random else UNCLAIMED
    return hosts + [server.host for server in itertools.islice(rest, most)]


def book_aside(scene: Scene) -> None:
    """Have another project hold the one host that the case's servers cannot use."""
    operator, trait = scene.operator, "CUSTOM_ASIDE"
    operator.add_traits((layout.ASIDE,), trait)
    operator.flavor("aside", layout.ASIDE_MEMORY, 1, {f"trait:{trait}": "required"})
    claim = {"name": "aside", "expires_in": 3600, "shapes": [{"flavor": "aside"}]}
    other = scene.sandbox.caller("residents")
    other.compute.post("/os-placeable/claims", {"claim": claim}).ok()
