"""What one allocation write does to holds: binds, hands over, moves or spends them."""

import sqlalchemy as sa
from oslo_log import log as logging

from placeable_plugin.core.model import resources
from placeable_plugin.core.protocol.allocation_key import AllocationKey
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import events, holds, tables
from placeable_plugin.ledger.db.room import consumers, floors
from placeable_plugin.ledger.db.transaction import Transaction
from placeable_plugin.ledger.guard import following
from placeable_plugin.ledger.guard.allocation_write import AllocationWrite

LOG = logging.getLogger(__name__)

_holds, _handovers = tables.holds, tables.handovers
_CONSUMERS: sa.BindParameter[list[str]] = sa.bindparam("consumers", expanding=True)

# Most writes are a new server's first, and need to know only that.
_PROBE = sa.select(
    sa.or_(
        *(
            sa.exists().where(column.in_(_CONSUMERS))
            for column in (
                private.allocations.c.consumer_id,
                _holds.c.server_id,
                _holds.c.drains,
                _handovers.c.server_id,
                _handovers.c.migration_id,
            )
        )
    ),
    floors.EXIST,
)


class Bindings:
    def __init__(self, txn: Transaction, write: AllocationWrite) -> None:
        """Read what the write's consumers have, and lock wherever it could lead."""
        self._txn = txn
        self._write = write
        session, named = txn.session, list(write.allocations)
        known, self.floors_exist = session.execute(_PROBE, {"consumers": named}).one()
        self.family = consumers.Family(session if known else None, named)
        handovers = self.family.handovers
        self._consumers = {*named, *handovers.values(), *self.family.apart}
        found = []
        if known:
            found = holds.load(
                session,
                sa.or_(
                    _holds.c.server_id.in_(self._consumers), _holds.c.drains.in_(named)
                ),
            )
        #: By server, or by the migration that keeps a hold for itself.
        self.bound = {
            s.hold.migration_id or s.hold.server_id: s
            for s in found
            if s.hold.server_id
        }
        self._drains = [stored for stored in found if stored.drains]
        #: Whether the ledger or Placement has any record of the write's consumers.
        self.is_known = bool(known)
        providers = write.providers.union(
            holds.providers_of(stored.hold for stored in found),
            *self.family.allocations.values(),
        )
        txn.require(providers, cloud=bool(self.floors_exist))

    def erase_ended(self) -> None:
        if self.is_known:
            holds.unbind(self._txn, self._consumers - self.bound.keys())

    @property
    def key(self) -> AllocationKey | None:
        """The write's key, unless its server has a hold and is not in mid-move."""
        keeps_its_hold = all(
            server in self.bound and not self.family.sharing(server)
            for server in self._write.allocations
        )
        return None if keeps_its_hold else self._write.key

    def choose(self, key: AllocationKey) -> holds.Stored | None:
        """The first listed hold that is available to the write's server."""
        (server,) = self._write.allocations
        found = holds.by_id(self._txn.session, key.holds)
        for stored in (found[id_] for id_ in key.holds if id_ in found):
            if not (why := self._bar(stored, server)):
                return stored
            LOG.debug("The guard passes over hold %s: %s", stored.hold.id, why)
        return None

    def _bar(self, stored: holds.Stored, server: str) -> str | None:
        if stored.project_id != self._write.projects[server]:
            return "it is another project's"
        if stored.hold.state != "available":
            return f"it is {stored.hold.state}"
        if stored.hold.node not in self._write.allocations[server]:
            return "it is on another node"
        if stored.for_server not in (None, server):
            return "it is for another server"
        return "it is for a drain" if stored.drains else None

    def bind(self, stored: holds.Stored) -> None:
        (server,) = self._write.allocations
        if migrations := self.family.sharing(server):
            self._part_from(server, migrations)
        holds.update(self._txn, [stored.hold], server_id=server)
        events.record(self._txn.session, [stored.event("consumed", server)])

    def settle(self) -> None:
        """Bring bound holds and drain holds into line with the write."""
        before = self.family.allocations.copy()
        self.family.allocations.update(self._write.allocations)
        self._end_resizes()
        self._record_handovers(before)
        for stored in self._drains:
            if stored.hold.node in self.family.allocations[str(stored.drains)]:
                holds.drop(self._txn, [stored.hold])
                events.record(
                    self._txn.session, [stored.event("consumed", stored.drains)]
                )
        for server, stored in self.bound.items():
            places = [
                self.family.allocations[consumer]
                for consumer in (*self.family.sharing(server), server)
            ]
            if any(stored.hold.node in allocation for allocation in places):
                continue
            if not following.follow(self._txn, stored, places):
                following.displace_if_short(self._txn, stored, places)

    def is_plain_move(self, consumer: str) -> bool:
        """Whether the write only carries over what this server has elsewhere."""
        asked, had = (
            self._write.allocations[consumer],
            self.family.allocations[consumer],
        )
        if had and had.keys() < asked.keys() and not resources.less(had, asked):
            return True  # An evacuation adds its destination.
        if not (migrations := self.family.migrations(consumer)):
            return False
        # An earlier migration may be of a size that the server has since given up.
        source = self.family.allocations[migrations[-1]]
        return not resources.uncovered(
            resources.dimensions(resources.total(asked)),
            by=resources.dimensions(resources.total(source)),
        )

    def _part_from(self, server: str, migrations: list[str]) -> None:
        """Leave a resizing server's hold, if it has one, with its migration."""
        self._txn.session.execute(
            _handovers.update()
            .where(_handovers.c.migration_id.in_(migrations))
            .values(apart=True)
        )
        self.family.apart.update(migrations)
        if old := self.bound.pop(server, None):
            allocations = self.family.allocations
            keepers = [m for m in migrations if old.hold.node in allocations[m]]
            holds.update(self._txn, [old.hold], server_id=next(iter(keepers), None))

    def _end_resizes(self) -> None:
        """After a resize into a hold, a confirm frees the old and a revert the new."""
        written = self._write.allocations
        for migration in self.family.apart & written.keys():
            if written[migration]:
                continue
            old, server = (
                self.bound.pop(migration, None),
                self.family.handovers[migration],
            )
            reverts = bool(written.get(server))
            if reverts and (new := self.bound.pop(server, None)):
                holds.update(self._txn, [new.hold], server_id=None)
            if old:
                holds.update(
                    self._txn, [old.hold], server_id=server if reverts else None
                )

    def _record_handovers(self, before: dict[str, resources.Amounts]) -> None:
        written, handovers = self._write.allocations, self.family.handovers
        emptied = [consumer for consumer, amounts in written.items() if not amounts]
        for giver in emptied:
            if giver in handovers:  # A confirm or a revert.
                self._forget(giver)
                continue
            for taker, amounts in written.items():
                if amounts and amounts == before[giver] and not before[taker]:
                    if taker in handovers:
                        self._forget(taker)
                    handovers[taker] = giver
                    self._txn.session.execute(
                        _handovers.insert().values(migration_id=taker, server_id=giver)
                    )
                    break

    def _forget(self, migration: str) -> None:
        del self.family.handovers[migration]
        self._txn.session.execute(
            _handovers.delete().where(_handovers.c.migration_id == migration)
        )
