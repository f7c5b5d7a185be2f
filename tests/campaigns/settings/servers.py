"""Creates servers, and says where each went or at which stage it was refused.

It polls the databases, which takes nothing from the services under test.
"""

import dataclasses
import re
from typing import Any

from placeable_plugin.sandbox.clients import Caller
from placeable_plugin.sandbox.cloud import Sandbox
from placeable_plugin.sandbox.errors import SandboxError
from tests.campaigns.settings import waiting

# A build's event ends only after its host has told the scheduler of the server.
_STATE = """SELECT i.vm_state, i.task_state, i.host,
    (SELECT COUNT(*) FROM instance_actions a
        JOIN instance_actions_events e ON e.action_id = a.id
        WHERE a.instance_uuid = i.uuid AND e.finish_time IS NULL
        AND e.event = 'compute__do_build_and_run_instance') AS unfinished
    FROM instances i WHERE i.uuid = :id AND NOT i.hidden"""
_ALLOCATED = """SELECT DISTINCT p.name FROM allocations a
    JOIN resource_providers p ON p.id = a.resource_provider_id
    WHERE a.consumer_id = :id"""


@dataclasses.dataclass(frozen=True)
class Outcome:
    id: str
    host: str | None = None
    fault: str = ""

    @property
    def stage(self) -> str | None:
        found = re.search(r"stage=(\w+)", self.fault)
        return found[1] if found else None


class Servers:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    def build(self, caller: Caller, body: dict[str, Any]) -> Outcome:
        """Create a server, and wait until it runs or has failed."""
        server = self.schedule(caller, body)
        if not server.host:
            return server
        state = waiting.until(lambda: self._at_rest(server.id))
        if state.vm_state == "error":
            return self._failed(server.id)
        return Outcome(server.id, state.host)

    def schedule(self, caller: Caller, body: dict[str, Any]) -> Outcome:
        """Create a server, and wait only for the scheduler's choice."""
        server = caller.compute.post("/servers", body).ok()["server"]["id"]
        waiting.until(lambda: self._state(server))
        allocated = self._sandbox.sql("placement", _ALLOCATED, id=server)
        return Outcome(server, allocated[0].name) if allocated else self._failed(server)

    def migrate(self, server: Outcome) -> Outcome:
        """Cold-migrate a server, and leave the move unconfirmed."""
        compute = self._sandbox.caller("admin").compute
        path = f"/servers/{server.id}"
        compute.post(f"{path}/action", {"migrate": None}).ok()
        waiting.until(
            lambda: compute.get(path).ok()["server"]["status"] == "VERIFY_RESIZE"
        )
        moved = compute.get(path).ok()["server"]
        return Outcome(server.id, moved["OS-EXT-SRV-ATTR:host"])

    def abandon(self) -> None:
        """Forget the builds that no host has begun, or a reset would wait for them."""
        statement = "UPDATE instances SET deleted = id WHERE host IS NULL"
        for cell in self._sandbox.reachable_cell_databases():
            self._sandbox.sql(cell, statement)

    def _state(self, server: str) -> Any:
        for cell in self._sandbox.reachable_cell_databases():
            if rows := self._sandbox.sql(cell, _STATE, id=server):
                return rows[0]
        return None

    def _at_rest(self, server: str) -> Any:
        state = self._state(server)
        if not state or state.vm_state == "building":
            return None
        return None if state.task_state or state.unfinished else state

    def _failed(self, server: str) -> Outcome:
        compute = self._sandbox.caller("admin").compute
        path = f"/servers/{server}"
        fault = waiting.until(lambda: compute.get(path).ok()["server"].get("fault"))
        return Outcome(server, fault=fault["message"])


def refused_for_lack_of_a_host(server: Outcome) -> bool:
    """False if the server has a host. Any other failure is an error."""
    if not server.host and not server.fault.startswith("No valid host was found."):
        raise SandboxError(f"server {server.id} failed: {server.fault}")
    return not server.host
