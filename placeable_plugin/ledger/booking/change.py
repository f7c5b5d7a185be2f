"""Makes a claim's holds agree with its shapes."""

import collections

from placeable_plugin.core import errors
from placeable_plugin.core.model import change, messages, refusal, resources
from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.model.shape import Shape, total_size
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol.allocation_key import UNJUDGED
from placeable_plugin.core.protocol.ledger_calls import Placed
from placeable_plugin.ledger.booking import adoption
from placeable_plugin.ledger.db import holds, tables
from placeable_plugin.ledger.db.room import arrivals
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
        self._old, self.shapes = old, new
        current = []
        concerns_holds = call.shapes is not None or call.rebook
        if claim_key and concerns_holds:
            found = holds.of_claims(txn.session, [claim_key])
            current = [stored.hold for stored in found]
        self._displaced: list[Hold] = []
        if call.rebook:
            self._displaced = [
                hold
                for hold in current
                if hold.displaced and not hold.displaced.is_final
            ]
            lost = collections.Counter(hold.entry for hold in self._displaced)
            keep = [(hold, hold.entry) for hold in current]
            self.plan = change.Plan(keep, [], [], [lost[i] for i in range(len(new))])
        elif concerns_holds:
            self.plan = change.plan(old, current, new)
        else:
            self.plan = change.Plan([], [], [], [0] * len(new))
        self.adopted = adoption.adopt(txn, self.plan, new)

    @property
    def grows(self) -> bool:
        return any(self.plan.wanted) or bool(self.adopted)

    def missing(self) -> calls.MissingHolds | None:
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
        unproven = {
            server: placed
            for server, (placed, _) in self.adopted.items()
            if self.shapes[placed.entry].needs
        }
        is_judged = all(one.node in self._call.judged for one in unproven.values())
        if (
            self._call.quota is not None
            and is_judged
            and self._is_placed_beside(settled)
        ):
            return None
        dropped = [hold.id for hold in self.plan.drop]
        return calls.MissingHolds(
            self.shapes, self.plan.wanted, dropped, settled, adopted=unproven
        )

    @property
    def placed(self) -> list[Placed]:
        """The walk's holds, unless another write has made them needless."""
        return self._call.placed if any(self.plan.wanted) else []

    def gain(self) -> collections.Counter[str]:
        """By class, how much more the claim will hold. It is known before any walk."""
        gain = resources.total(*self.added)
        if not self.placed:
            # After a walk its amounts count, for only they have the devices' classes.
            gain.update(total_size(self.shapes, self.plan.wanted))
        gain.subtract(resources.total(*(hold.held for hold in self.plan.drop)))
        return gain

    @property
    def added(self) -> list[resources.Amounts]:
        """The room that it newly holds: the walk's holds, then the adoptions' rests."""
        rests = (rest for _, rest in self.adopted.values())
        return [*(placed.amounts for placed in self.placed), *rests]

    def require_room(self) -> None:
        """Once the holds are written, refuse the change if it overbooks a provider."""
        if lacking := holds.lacking(self._txn.session, self.added):
            index, name = lacking
            entry = [*self.placed, *(p for p, _ in self.adopted.values())][index].entry
            # Only a walk can be tried again. An adopted server is where it is.
            raise self._refusal(entry, name, lost_race=index < len(self.placed))

    def apply(self, claim_key: int) -> None:
        txn = self._txn
        self._require_current()
        # Upkeep looks again at the nodes whose providers have changed.
        txn.touch(
            holds.providers_of(
                hold
                for hold, entry in self.plan.keep
                if self._old[hold.entry].identity != self.shapes[entry].identity
            )
        )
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
        for placed in self.placed:
            if server := self.shapes[placed.entry].for_server:
                self._require_only_hold(server)

    def _require_current(self) -> None:
        """Refuse hardware holds on nodes that have changed since the walk read them."""
        new = [*self.placed, *(placed for placed, _ in self.adopted.values())]
        entries = {one.node: one.entry for one in new if self.shapes[one.entry].needs}
        judged = {node: self._call.judged.get(node, UNJUDGED) for node in entries}
        for node in arrivals.stale(self._txn.session, judged, booking=True):
            raise self._refusal(entries[node], "hardware", lost_race=True)

    def _require_only_hold(self, server: str) -> None:
        """Each would cost the quota of the same one step, which may be none."""
        found = holds.load(self._txn.session, tables.holds.c.for_server == server)
        if sum(stored.hold.state == "available" for stored in found) > 1:
            message = f"Server {server} has a hold for its next step already."
            raise errors.Error(409, "server_has_hold", message, server_id=server)

    def _refusal(self, entry: int, check: str, *, lost_race: bool) -> errors.Error:
        first = sum(shape.count for shape in self.shapes[:entry])
        error = messages.about_shape(refusal.by_guard(check, entry, first), self.shapes)
        if lost_race:
            error.fields["lost_race"] = True
        return error

    def _is_placed_beside(self, settled: list[Placed]) -> bool:
        brought = collections.Counter(placed.entry for placed in self.placed)
        if brought != collections.Counter(dict(enumerate(self.plan.wanted))):
            return False
        spread = [(p.entry, p.node) for p in self.placed if self.shapes[p.entry].spread]
        return len(spread) == len(set(spread) - {(p.entry, p.node) for p in settled})
