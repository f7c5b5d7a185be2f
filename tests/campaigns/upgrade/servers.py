"""Plain creates and deletes, which know nothing of the plugin."""

import contextlib
import time

from placeable_plugin.sandbox.site import IMAGE_ID
from tests.campaigns.load.records import Records, Server
from tests.campaigns.load.timing import until
from tests.campaigns.upgrade.rules import UpgradeRule

#: The seconds that Nova gets for one operation.
_PATIENCE = 120


class Servers:
    def __init__(self, sandbox, findings):
        self._records, self._findings = Records(sandbox), findings

    def create(self, caller, flavor):
        """Return a new server's id, or None if Nova refuses it, and how it settles."""
        server = {"name": "s", "imageRef": IMAGE_ID, "networks": "none"}
        body = {"server": {**server, "flavorRef": flavor}}
        response = caller.compute.post("/servers", body)
        if response.status != 202:
            return None, Server("refused", fault=f"{response.status} {response.text}")
        server_id, deadline = response.json["server"]["id"], time.time() + _PATIENCE
        settled = self._records.settle(server_id, lambda: time.time() > deadline)
        return server_id, settled

    def delete(self, caller, server_id):
        def is_gone():
            deleted = self._records.server(server_id).deleted
            return deleted and not self._records.allocated_on(server_id)

        response = caller.compute.delete(f"/servers/{server_id}")
        gone = response.status == 204 and until(is_gone, _PATIENCE)
        self._findings.check(UpgradeRule.DELETE, gone, f"{server_id}: {response}")

    @contextlib.contextmanager
    def temporary(self, caller, flavor):
        """Give what ``create`` does, and delete the server afterwards."""
        server_id, settled = self.create(caller, flavor)
        yield server_id, settled
        if server_id:
            self.delete(caller, server_id)
