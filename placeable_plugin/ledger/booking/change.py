"""Making a claim's holds agree with its shapes."""

import collections

from placeable_plugin.core.model import change, resources
from placeable_plugin.core import errors
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.protocol.ledger_calls import Placed
from placeable_plugin.core.model.shape import Shape, total_size
from placeable_plugin.ledger.db.room import consumers, providers
from placeable_plugin.ledger.guard import following
from placeable_plugin.ledger.db import holds, tables
from placeable_plugin.ledger.db.transaction import Transaction


class Change:
    """What a booking, an update or a rebook does to a claim's holds."""

    def __init__(
        self,
        txn: Transaction,
        call: calls.WriteClaim,
        claim_key: int | None,
        old: list[Shape],
        new: list[Shape],
    ) -> None:
        self._txn = txn
        self._call = call
        self.shapes = new
        current = []
        if claim_key:
            found = holds.of_claims(txn.session, [claim_key])
            current = [stored.hold for stored in found]
        self._displaced: list[Hold] = []
        if call.rebook:
            self._displaced = [hold for hold in current if hold.displaced]
            lost = collections.Counter(hold.entry for hold in self._displaced)
            keep = [(hold, hold.entry) for hold in current]
            self.plan = change.Plan(keep, [], [], [lost[i] for i in range(len(new))])
        else:
            self.plan = change.plan(old, current, new)
        #: By server: its new hold, and the part of it that the server leaves held.
        self.adopted: dict[str, tuple[Placed, resources.Amounts]] = {}
        self._adopt()

    @property
    def grows(self) -> bool:
        return any(self.plan.wanted) or bool(self.adopted)

    def need(self) -> calls.Need | None:
        """What the change lacks, unless the call brings exactly that."""
        if not self.grows:
            return None
        settled = [
            Placed(entry, hold.node, {})
            for hold, entry in self.plan.keep
            if not hold.displaced
        ] + [
            Placed(placed.entry, placed.node, rest)
            for placed, rest in self.adopted.values()
        ]
        if self._call.quota is not None and self._is_placed_beside(settled):
            return None
        dropped = [hold.id for hold in self.plan.drop]
        return calls.Need(self.shapes, self.plan.wanted, dropped, settled)

    @property
    def placed(self) -> list[Placed]:
        """The walk's holds, unless another write has made them needless."""
        return self._call.placed if any(self.plan.wanted) else []

    def gain(self) -> collections.Counter[str]:
        """By class, how much more the claim will hold. It is known before any walk."""
        gain = resources.total(*(rest for _, rest in self.adopted.values()))
        if self.placed:
            # Only a walk knows the classes that Nova tracks devices by.
            gain.update(resources.total(*(placed.amounts for placed in self.placed)))
        else:
            gain.update(total_size(self.shapes, self.plan.wanted))
        gain.subtract(resources.total(*(hold.held for hold in self.plan.drop)))
        return gain

    def apply(self, claim_key: int) -> None:
        txn = self._txn
        holds.drop(txn, self.plan.drop)
        renumbered = collections.defaultdict(list)
        for hold, entry in self.plan.keep:
            if entry != hold.entry:
                renumbered[entry].append(hold)
        for entry, those in renumbered.items():
            holds.update(txn, those, entry=entry)

        new: list[tuple[Placed, str | None]] = [
            (placed, server) for server, (placed, _) in self.adopted.items()
        ]
        if self._displaced:
            pairs = zip(
                sorted(self._displaced, key=lambda hold: hold.entry),
                sorted(self.placed, key=lambda placed: placed.entry),
                strict=True,
            )
            holds.move(txn, [(h, claim_key, to.node, to.amounts) for h, to in pairs])
        else:
            new += [(placed, None) for placed in self.placed]
        if self.adopted:
            holds.unbind(txn, set(self.adopted))
        holds.add(txn, claim_key, self.shapes, new)

    def _is_placed_beside(self, settled: list[Placed]) -> bool:
        brought = collections.Counter(placed.entry for placed in self.placed)
        if brought != collections.Counter(dict(enumerate(self.plan.wanted))):
            return False
        spread = [(p.entry, p.node) for p in self.placed if self.shapes[p.entry].spread]
        return len(spread) == len(set(spread) - {(p.entry, p.node) for p in settled})

    def _adopt(self) -> None:
        if not self.plan.adopt:
            return
        session = self._txn.session
        servers = [server for _, server in self.plan.adopt]
        family = consumers.Family(session, servers)
        touched = set().union(*family.allocations.values())
        known = providers.serving(session, touched)
        dropped = {hold.id for hold in self.plan.drop}
        have_one = {
            stored.hold.server_id
            for stored in holds.load(session, tables.holds.c.server_id.in_(servers))
            if stored.hold.id not in dropped
        }
        spread = {
            (entry, hold.node) for hold, entry in self.plan.keep if not hold.displaced
        }

        for entry, server in self.plan.adopt:
            shape, allocation = self.shapes[entry], family.allocations[server]
            nodes = following.nodes_of(known, allocation)
            if server in have_one:
                raise _conflict("server_has_hold", server, "another hold has it")
            if family.migrations(server) or len(nodes) > 1:
                raise _conflict(
                    "server_moving", server, "it is in mid-move", transient=True
                )
            if not nodes:
                raise _conflict("server_not_running", server, "it is on no node")
            size = resources.without_ports(resources.total(allocation))
            amounts = following.under(known, nodes[0], shape.size, allocation)
            if resources.uncovered(size, by=shape.size):
                raise _conflict(
                    "hold_too_small", server, f"shapes[{entry}] does not cover it"
                )
            if amounts is None:
                raise _conflict(
                    "hold_unplaceable", server, f"its node cannot serve shapes[{entry}]"
                )
            if shape.spread and (entry, nodes[0]) in spread:
                raise _conflict(
                    "hold_affinity",
                    server,
                    f"shapes[{entry}] is spread and has its node",
                )
            spread.add((entry, nodes[0]))
            rest = resources.less(amounts, allocation)
            self.adopted[server] = Placed(entry, nodes[0], amounts), rest
        self._txn.require(touched)


def _conflict(
    reason: str, server: str, why: str, *, transient: bool = False
) -> errors.Error:
    message = f"Server {server} cannot be adopted: {why}."
    return errors.Error(409, reason, message, transient, server_id=server)
