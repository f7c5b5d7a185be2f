"""One case, freshly laid out on one cloud, and the requests that are made of it."""

from collections.abc import Iterator
from typing import Any

from placeable_plugin.sandbox.cloud import Sandbox
from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.site import IMAGE_ID
from tests.campaigns.settings import layout, servers
from tests.campaigns.settings.case import Case, Request
from tests.campaigns.settings.operator import Operator

FLAVOR = "asked"
ACCELERATED_FLAVOR = "accelerated"
#: More servers than any case has room for.
TOO_MANY = 9


class Scene:
    def __init__(self, sandbox: Sandbox, case: Case, seed: int) -> None:
        self.sandbox, self.case = sandbox, case
        self.servers = servers.Servers(sandbox)
        self.operator = Operator(sandbox)
        sizes = layout.Layout(seed, case)
        self.servers.abandon()
        sandbox.reset(sizes.nodes)
        self.request = request = case.arrange(self.operator)
        size = sizes.memory, request.disk
        self.operator.flavor(FLAVOR, *size, request.extra_specs)
        if request.device_profile:
            specs = {"accel:device_profile": request.device_profile}
            self.operator.flavor(ACCELERATED_FLAVOR, *size, specs)

    def shape(self, request: Request, count: int) -> dict[str, Any]:
        keys = {
            "image": request.image,
            "availability_zone": request.zone,
            "server_group": request.group,
        }
        given = {key: value for key, value in keys.items() if value}
        return {"flavor": FLAVOR, "count": count, **given}

    def create(self, user: str, request: Request, build: bool) -> servers.Outcome:
        """Create one server. Unless it is to ``build``, do not wait for its host."""
        caller = self.sandbox.caller(user)
        server = {
            "name": "server",
            "flavorRef": ACCELERATED_FLAVOR if request.device_profile else FLAVOR,
            "imageRef": request.image or IMAGE_ID,
            "networks": request.networks(caller) if request.networks else "none",
        }
        if request.zone:
            server["availability_zone"] = request.zone
        hints = {**(request.hints or {})}
        if request.group:
            hints["group"] = request.group
        body = {"server": server, "os:scheduler_hints": hints}
        return (self.servers.build if build else self.servers.schedule)(caller, body)

    def fill(
        self, user: str, request: Request, build: bool = True
    ) -> Iterator[servers.Outcome]:
        """Create servers one by one, up to and including the first that is refused."""
        for _ in range(TOO_MANY):
            server = self.create(user, request, build)
            full = servers.refused_for_lack_of_a_host(server)
            yield server
            if full:
                return
        raise SandboxError(f"the cloud took {TOO_MANY} servers, and has room for fewer")

    def stop_hosts(self) -> None:
        """Make builds wait before any host has claimed them. The hosts stay up."""
        for host in layout.HOSTS:
            self.sandbox.computes.stop(host, silent_for=0)
