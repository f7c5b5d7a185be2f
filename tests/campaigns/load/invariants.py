"""What must be true of the ledger at every instant."""

import contextlib
import threading

from tests.campaigns.load.findings import Rule
from tests.campaigns.load.records import ACTIVE, Records

_INTERVAL = 0.2
_ROOM = f"""
    SELECT p.name AS node, c.name AS resource, i.total,
        (SELECT COALESCE(SUM(a.used), 0) FROM allocations a
         WHERE a.resource_provider_id = p.id AND a.resource_class_id = c.id) AS used,
        (SELECT COALESCE(SUM(GREATEST(0, m.amount - IF(h.server_id IS NULL, 0, (
            SELECT COALESCE(SUM(a.used), 0) FROM allocations a
            LEFT JOIN placeable_handovers v ON v.migration_id = a.consumer_id
            WHERE a.resource_provider_id = p.id AND a.resource_class_id = c.id
                AND COALESCE(v.server_id, a.consumer_id) = h.server_id)))), 0)
         FROM placeable_amounts m JOIN placeable_holds h ON h.id = m.hold_id
         JOIN placeable_claims k ON k.id = h.claim_id
         WHERE m.provider = p.uuid AND m.resource_class = c.name AND {ACTIVE}) AS held
    FROM inventories i JOIN resource_providers p ON p.id = i.resource_provider_id
    JOIN resource_classes c ON c.id = i.resource_class_id"""


def _declared(field):
    return f"JSON_VALUE(k.shapes, CONCAT('$[', h.entry, '].{field}'))"


#: Each row is a claim, and what is wrong with it.
_DEFECTS = f"""
    SELECT k.uuid, 'a shape has more or fewer holds than it declares'
    FROM placeable_claims k JOIN placeable_holds h ON h.claim_id = k.id
    WHERE {ACTIVE} GROUP BY k.id, h.entry HAVING COUNT(*) <> MAX({_declared("count")})
    UNION SELECT k.uuid, 'two spread holds share a node'
    FROM placeable_claims k JOIN placeable_holds h ON h.claim_id = k.id
    WHERE {ACTIVE} AND h.displaced_at IS NULL AND {_declared("spread")} IN ('1', 'true')
    GROUP BY k.id, h.entry, h.node HAVING COUNT(*) > 1
    UNION SELECT k.uuid, 'a hold books more or less than its shape on its node'
    FROM placeable_claims k JOIN placeable_holds h ON h.claim_id = k.id
    WHERE {ACTIVE} AND IF(h.displaced_at IS NULL, {_declared("size.VCPU")}, 0) <> (
        SELECT COALESCE(SUM(IF(m.provider = h.node, m.amount, 1000)), 0)
        FROM placeable_amounts m WHERE m.hold_id = h.id AND m.resource_class = 'VCPU')
    UNION SELECT k.uuid, 'it has ended, but still books room'
    FROM placeable_amounts m STRAIGHT_JOIN placeable_claims k ON k.id = m.claim_id
    WHERE k.ended_at IS NOT NULL"""


class Invariants:
    def __init__(self, sandbox, findings):
        self._sandbox, self._findings = sandbox, findings
        self._records = Records(sandbox)
        #: At each look, the share of the cloud's vCPUs that was used or held.
        self.fullness = []

    def look(self):
        check = self._findings.check
        room, defects = self._records.read("placement", _ROOM, _DEFECTS)
        oversold = [row for row in room if row.used + row.held > row.total]
        check(Rule.ROOM, not oversold, f"capacity, used and held are {oversold}")
        check(Rule.WHOLE, not defects, f"{defects}")
        if cpus := [row for row in room if row.resource == "VCPU"]:
            taken = sum(row.used + row.held for row in cpus)
            self.fullness.append(int(taken) / sum(row.total for row in cpus))

    @contextlib.contextmanager
    def watching(self, pool, also=lambda: None):
        """Keep looking, and making one more check, in a thread of this pool."""
        stop = threading.Event()

        def watch():
            while not stop.wait(_INTERVAL):
                self.look()
                also()

        self.look()
        watcher = pool.submit(watch)
        try:
            yield
        finally:
            stop.set()
            watcher.result()
        self.look()

    def audit(self):
        done = self._sandbox.placeable_manage("audit")
        clean = not done.returncode and "0 faults, 0 warnings" in done.stdout
        self._findings.check(Rule.AUDIT, clean, done.stdout + done.stderr)
