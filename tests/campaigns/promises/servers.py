"""The projects' operations on real servers, each of which waits for its outcome."""

import dataclasses
import time

from tests.campaigns.load import records
from tests.campaigns.load.findings import Rule
from tests.campaigns.load.tenant import Tenant
from tests.campaigns.load.timing import until
from tests.campaigns.promises.hardware import FLAVORS, random_flavor
from tests.campaigns.promises.pool import Pool

#: The seconds that Nova gets for one operation.
_PATIENCE = 180
NO_HOLD = {"placeable:hold": "none"}


class _Records(records.Records):
    def read(self, database, *queries, **parameters):
        """The rows of each query. SQLite has no snapshot to read them in."""
        return [self._sandbox.sql(database, query, **parameters) for query in queries]


@dataclasses.dataclass(eq=False)
class Server:
    id: str
    tenant: Tenant
    #: As it was when its latest operation ended.
    found: records.Server
    #: The host that its latest move began on.
    source: str | None = None

    @property
    def is_active(self):
        return self.found.state == "active"

    @property
    def is_moving(self):
        """Whether a resize or migration waits to be confirmed."""
        return self.found.state == "resized"


class Servers:
    def __init__(self, sandbox, findings, tenants, audits):
        self._findings, self._tenants = findings, tenants
        self._admin, self._records = sandbox.caller("admin"), _Records(sandbox)
        self._audits = audits
        self.pool = Pool()

    def create(self, tenant, flavor, zone, hints):
        """Returns the server, unless the API refused it, and what went wrong."""
        fields = {"availability_zone": zone} if zone else {}
        response = tenant.create(flavor.name, hints, **fields)
        if response.status != 202:
            return None, f"{response.status} {response.text}"
        server = Server(response.json["server"]["id"], tenant, records.Server())
        self._settle(server)
        fault = f"{server.found.state}: {server.found.fault}"
        return server, None if server.is_active else fault

    def create_unheld(self, rng):
        tenant, flavor = rng.choice(self._tenants), random_flavor(rng)
        self._create_and_keep("create outside holds", tenant, flavor, None, NO_HOLD)

    def create_smaller(self, rng, hold):
        """Create a server that leaves part of a hold unused."""
        tenant = next(t for t in self._tenants if t.project_id == hold.project)
        if smaller := [f for f in FLAVORS.values() if f.is_smaller_than(hold.flavor)]:
            hints = rng.choice(({}, {"placeable:hold": hold.id}))
            kind = "create smaller than a hold"
            self._create_and_keep(kind, tenant, rng.choice(smaller), hold.zone, hints)

    def resize(self, rng):
        flavor = random_flavor(rng).name
        self._move(rng, "resize", {"resize": {"flavorRef": flavor}})

    def migrate(self, rng):
        self._move(rng, "migration", {"migrate": None}, self._admin)

    def finish_move(self, rng):
        if server := self.pool.take(rng, lambda server: server.is_moving):
            self._finish_move(rng, server)

    def delete(self, rng):
        # Nova confirms the move of a server that is deleted, with no audit after it.
        may_lag = self._audits.may_lag
        if server := self.pool.take(rng, lambda server: server.is_active or may_lag):
            self.remove(server)

    def empty(self, rng, host):
        """Finish every move, and then delete the servers of a host."""
        while server := self.pool.take(rng, lambda server: server.is_moving):
            self._finish_move(rng, server)
        while server := self.pool.take(rng, lambda server: server.found.host == host):
            self.remove(server)

    def keep(self, server):
        """Leave a server to later operations, or delete it if it is of no use."""
        if server.is_active or server.is_moving:
            self.pool.put(server)
        else:
            self.remove(server)

    def remove(self, server):
        def is_gone():
            return self._records.server(server.id).deleted and not (
                self._records.allocated_on(server.id)
            )

        status = server.tenant.nova("DELETE", f"/servers/{server.id}").status
        gone = status == 204 and until(is_gone, _PATIENCE)
        self._findings.check(Rule.SETTLES, gone, f"{server.id} stays after a {status}")
        self._findings.count("server deleted", status)

    def _create_and_keep(self, kind, tenant, flavor, zone, hints):
        server, fault = self.create(tenant, flavor, zone, hints)
        self._findings.count(kind, "refused" if fault else "built")
        if server:
            self.keep(server)

    def _move(self, rng, kind, action, caller=None):
        if not (server := self.pool.take(rng, lambda server: server.is_active)):
            return
        server.source = server.found.host
        self._act(server, action, caller)
        self._findings.count(kind, "moved" if server.is_moving else "refused")
        # The others keep room on two nodes, perhaps through the next check.
        if server.is_moving and rng.random() < 0.5:
            self._finish_move(rng, server)
        else:
            self.keep(server)

    def _finish_move(self, rng, server):
        hosts = {server.source, server.found.host}
        self._act(server, {rng.choice(("confirmResize", "revertResize")): None})
        self._audits.after_a_move(hosts)
        self._findings.count("end of a move", server.found.move)
        self.keep(server)

    def _act(self, server, action, caller=None):
        path = f"/servers/{server.id}/action"
        server.tenant.nova("POST", path, action, caller=caller)
        self._settle(server)

    def _settle(self, server):
        deadline = time.monotonic() + _PATIENCE
        found = self._records.settle(server.id, lambda: time.monotonic() > deadline)
        self._findings.check(Rule.SETTLES, found.settled, f"{server.id}: {found}")
        server.found = found
