"""What the databases say, read with SQL that shares nothing with the plugin's."""

import math
import time
from typing import NamedTuple

import sqlalchemy as sa

from tests.campaigns.load.timing import until

ACTIVE = "k.ended_at IS NULL AND k.expires_at > UTC_TIMESTAMP(6)"
#: How long a read waits for a database that is being restarted.
_PATIENCE = 120

_HOLDS = f"""
    SELECT h.uuid AS id, p.name AS node, h.displaced_at IS NOT NULL AS displaced,
        IF(EXISTS(
            SELECT 1 FROM allocations a
            LEFT JOIN placeable_handovers v ON v.migration_id = a.consumer_id
            WHERE a.resource_provider_id = p.id
                AND COALESCE(v.server_id, a.consumer_id) = h.server_id
        ), h.server_id, NULL) AS server
    FROM placeable_claims k JOIN placeable_holds h ON h.claim_id = k.id
    LEFT JOIN resource_providers p ON p.uuid = h.node
    WHERE k.uuid = :claim AND {ACTIVE}"""
_SERVER = """
    SELECT vm_state, task_state, host, deleted > 0,
        (SELECT message FROM instance_faults WHERE instance_uuid = i.uuid
         ORDER BY id DESC LIMIT 1),
        (SELECT status FROM migrations WHERE instance_uuid = i.uuid
         ORDER BY id DESC LIMIT 1)
    FROM instances i WHERE uuid = :server"""
_ALLOCATED_ON = """
    SELECT DISTINCT p.name FROM allocations a
    JOIN resource_providers p ON p.id = a.resource_provider_id
    WHERE a.consumer_id = :server"""
_MOVE_ENDS = (None, "finished", "confirmed", "reverted", "completed", "error", "failed")


class Server(NamedTuple):
    state: str = "building"
    task: str | None = None
    host: str | None = None
    deleted: bool = False
    fault: str | None = None
    #: The status of its latest migration.
    move: str | None = None

    @property
    def settled(self):
        confirming = (self.state, self.move) == ("resized", "confirmed")
        busy = self.state == "building" or self.task or confirming
        return not busy and self.move in _MOVE_ENDS


class Records:
    def __init__(self, sandbox):
        self._sandbox = sandbox

    def read(self, database, *queries, **parameters):
        """The rows of each query, all from one instant."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                with self._sandbox.backend.engine(database).connect() as connection:
                    if not connection.info.get("waits"):  # For the rest of a cluster.
                        connection.exec_driver_sql("SET SESSION wsrep_sync_wait = 1")
                        connection.info["waits"] = True
                    connection.exec_driver_sql(
                        "START TRANSACTION WITH CONSISTENT SNAPSHOT"
                    )
                    return [
                        connection.execute(sa.text(query), parameters).all()
                        for query in queries
                    ]
            except (sa.exc.OperationalError, sa.exc.InterfaceError):
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def rows(self, query, **parameters):
        return self.read("placement", query, **parameters)[0]

    def holds(self, claim):
        """A claim's holds. It has none unless it is active."""
        return self.rows(_HOLDS, claim=claim)

    def events(self, claim, *types):
        query = "SELECT type, server_id FROM placeable_events WHERE claim_id = :claim"
        return [row for row in self.rows(query, claim=claim) if row.type in types]

    def allocated_on(self, server):
        return [row.name for row in self.rows(_ALLOCATED_ON, server=server)]

    def server(self, server):
        for cell in ("nova_cell1", "nova_cell0"):
            for row in self.read(cell, _SERVER, server=server)[0]:
                return Server(*row)
        return Server()

    def settle(self, server, is_late):
        """Wait until nothing is being done to a server, or it is too late."""
        until(lambda: self.server(server).settled or is_late(), math.inf)
        found = self.server(server)
        if "error" in (found.state, found.move):  # Nova writes the fault last.
            until(lambda: self.server(server).fault, 2)
        return self.server(server)
