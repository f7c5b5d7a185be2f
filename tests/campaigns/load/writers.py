"""Allocations written straight to Placement, as other services and forced moves do.

They reach the guard with no scheduler to keep them off held room, and cost little.
"""

import collections
import uuid

from placeable_plugin.core.protocol.allocation_key import KEY

#: How many of these allocations exist at a time.
_KEPT = 6
_SIZE = {"resources": {"VCPU": 1, "MEMORY_MB": 1024}}


class Writers:
    def __init__(self, service, records, findings):
        self._placement, self._records = service.placement, records
        self._findings = findings
        self._nodes = dict(records.rows("SELECT name, uuid FROM resource_providers"))
        self._consumers = collections.deque()

    def write(self, rng, project_id, claim):
        """Take a hold of the claim, or else any room. Then perhaps move."""
        consumer, node, key = str(uuid.uuid4()), rng.choice(list(self._nodes)), {}
        if holds := claim and self._records.holds(claim.id):
            node = rng.choice(holds).node
            key = {KEY: {"holds": [hold.id for hold in holds], "required": False}}
        status = self._put(consumer, self._part(project_id, node) | key)
        self._findings.count("(direct) allocate", status)
        if status == 204:
            if rng.random() < 0.5:
                self._move(consumer, project_id, node, rng.choice(list(self._nodes)))
            self._consumers.append(consumer)
        if len(self._consumers) > _KEPT:
            self._placement.delete(f"/allocations/{self._consumers.popleft()}")

    def delete_all(self):
        while self._consumers:
            self._placement.delete(f"/allocations/{self._consumers.pop()}")

    def _move(self, consumer, project_id, source, destination):
        """Make the writes that Nova makes for a migration."""
        migration = str(uuid.uuid4())
        self._hand_over(consumer, migration, project_id, source)
        status = self._put(consumer, self._part(project_id, destination))
        self._findings.count("(direct) move", status)
        if status == 204:
            self._put(migration, self._part(project_id, None, 1))
        else:
            self._hand_over(migration, consumer, project_id, source)

    def _hand_over(self, giver, taker, project_id, node):
        parts = {
            giver: self._part(project_id, None, 1),
            taker: self._part(project_id, node),
        }
        self._placement.post("/allocations", parts).ok()

    def _put(self, consumer, body):
        return self._placement.put(f"/allocations/{consumer}", body).status

    def _part(self, project_id, node, generation=None):
        return {
            "allocations": {self._nodes[node]: _SIZE} if node else {},
            "project_id": project_id,
            "user_id": "writer",
            "consumer_generation": generation,
            "consumer_type": "WRITER",
        }
