"""The hypervisor of a host that runs Nova's own nova-compute."""

import json
import sys
from typing import ClassVar

from nova import context as nova_context
from nova import objects

from placeable_plugin.sandbox import nodes
from placeable_plugin.sandbox.services import networked
from placeable_plugin.sandbox.services.obstacles import Obstacles
from placeable_plugin.sandbox.site import UUIDS_FILE, Site


def install(site: Site) -> None:
    Driver.site = site
    # Nova loads drivers only from below nova.virt.
    sys.modules["nova.virt.sandbox"] = sys.modules[__name__]


class Driver(networked.Driver):
    site: ClassVar[Site]

    def init_host(self, host: str) -> None:
        path = self.site.host_state(host) / UUIDS_FILE
        uuids = json.loads(path.read_text())
        own = [node for node in nodes.load(self.site.nodes_json) if node.host == host]
        context = nova_context.get_admin_context()
        guests = objects.InstanceList.get_by_host(context, host, expected_attrs=[])
        self.equip({uuids[node.name]: node for node in own}, Obstacles(), guests)
        super().init_host(host)
