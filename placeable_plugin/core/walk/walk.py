"""The one walk: the chooser's choices, confirmed by the operator's filters."""

import functools
from collections.abc import Collection, Iterable, Iterator

from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.walk.chooser import Chooser
from placeable_plugin.core.walk.hosts import Hosts
from placeable_plugin.core.walk.prepared import PreparedShape, Spot
from placeable_plugin.core.walk.query import Candidate


class Walk:
    """One attempt to place members. It writes nothing, and is then thrown away."""

    def __init__(self, chooser: Chooser, hosts: Hosts) -> None:
        self.chooser, self.room, self.hosts = chooser, chooser.room, hosts
        self._open: dict[PreparedShape, list[str]] = {}
        self._verdicts: dict[tuple[PreparedShape, str], Candidate | Drop] = {}

    def choices(self, prepared: PreparedShape) -> Iterator[Spot]:
        """Yield where the next member could go, best first: holds, then new room."""
        if prepared.ruled_out:
            return
        yield from self._in_holds(prepared, self.chooser.holds(prepared))
        if prepared.holds_only:
            return
        nodes, preference = self.open_nodes(prepared), None
        if prepared.shape.affinity.preferred:
            preference = [self.chooser.preference(prepared, node) for node in nodes]
        passes = functools.partial(self._passes, prepared)
        for node in self.hosts.order(prepared, nodes, preference, passes):
            found = self.verdict(prepared, node)
            assert not isinstance(found, Drop)
            yield Spot(node, found)
        yield from self._in_holds(prepared, prepared.last_resort)

    def judge(
        self, prepared: PreparedShape, node: str, hold: Hold | None = None
    ) -> Candidate | Drop:
        """How a member would go on a node, or the first stage that drops it."""
        if node not in self.hosts.names:
            return Drop(Stage.is_hypervisor, "node")
        if not (candidates := self.fitting(prepared, node, hold)):
            return self._why_full(prepared, node, hold)
        found = self.sift(prepared, node, candidates, hold)
        if broken := self.chooser.rule_against(prepared, node):
            return min(found, broken) if isinstance(found, Drop) else broken
        return found

    def sift(
        self,
        prepared: PreparedShape,
        node: str,
        candidates: list[Candidate],
        hold: Hold | None,
    ) -> Candidate | Drop:
        """The first candidate that passes the filters and spoils no hold's hardware."""
        # The filters come first, since a proof may have to read the node.
        found = self.hosts.sift(prepared, node, candidates, hold)
        if isinstance(found, Drop):
            return found
        if not (harm := self.chooser.harm(prepared, Spot(node, found, hold))):
            return found
        harmless = [
            one
            for one in candidates
            if not self.chooser.harm(prepared, Spot(node, one, hold))
        ]
        return self.hosts.sift(prepared, node, harmless, hold) if harmless else harm

    def verdict(self, prepared: PreparedShape, node: str) -> Candidate | Drop:
        """`judge` with no hold, remembered until the next charge."""
        if (prepared, node) not in self._verdicts:
            self._verdicts[prepared, node] = self.judge(prepared, node)
        return self._verdicts[prepared, node]

    def charge(self, prepared: PreparedShape, spot: Spot) -> None:
        self.chooser.charge(prepared, spot)
        self.hosts.charge(prepared, spot)
        # A node that dropped a shape stays dropped for its later members, as in
        # Nova's multi-create. Any other verdict may have changed.
        dropped = {
            node
            for (judged, node), verdict in self._verdicts.items()
            if judged is prepared and isinstance(verdict, Drop)
        }
        nodes = self._open.get(prepared)
        self._open = {} if nodes is None else {prepared: nodes}
        if nodes and dropped:
            self._open[prepared] = [node for node in nodes if node not in dropped]
        self._verdicts = {}

    def expect(self, shape: Shape, node: str) -> None:
        """Count an available hold as the server that will take it."""
        self.chooser.expect(shape, node)
        self.hosts.expect(shape, node)

    def release(self, hold: Hold) -> None:
        """Give up a hold's room, as the booking under way will."""
        self.chooser.release(hold)
        self.hosts.release(hold)

    def open_nodes(self, prepared: PreparedShape) -> list[str]:
        """The nodes with room that nothing is yet known to drop."""
        if prepared not in self._open:
            self._open[prepared] = self.roomy(prepared)
        return self._open[prepared]

    def roomy(self, prepared: PreparedShape) -> list[str]:
        """The nodes that have a candidate that fits."""
        nodes = self.hosts.names
        return self.chooser.nodes_with_room(prepared, nodes, prepared.candidates)

    def fitting(
        self, prepared: PreparedShape, node: str, hold: Hold | None = None
    ) -> list[Candidate]:
        return self.chooser.room_for(prepared, prepared.candidates.get(node, ()), hold)

    def listed(self, prepared: PreparedShape, nodes: Collection[str]) -> set[str]:
        """Which of these nodes, that pass one by one, also pass among the others."""
        given = set(nodes)
        if not self.hosts.exhaustive:
            return given
        everyone = given.union(self.open_nodes(prepared))
        return given.intersection(
            self.hosts.order(
                prepared,
                [node for node in self.hosts.names if node in everyone],
                None,
                lambda node: node in given or self._passes(prepared, node),
            )
        )

    def unlisted(self, prepared: PreparedShape, node: str) -> Drop:
        """Why a node that passes by itself is not among the choices."""
        stage = Stage.is_hypervisor
        return self.hosts.drop(prepared, node, stage) or Drop(stage, "filters")

    def shortage(
        self, prepared: PreparedShape, node: str, hold: Hold | None = None
    ) -> Drop:
        """Why a node has no candidate that fits, filters aside."""
        drops = [
            self.room.drop(candidate.amounts, hold.held if hold else None)
            for candidate in prepared.candidates.get(node, ())
        ]
        return (
            max(filter(None, drops), default=None)
            or prepared.query.drop(self.room, node)
            or Drop(Stage.is_hypervisor, "placement")
        )

    def _in_holds(
        self, prepared: PreparedShape, offers: Iterable[Offer]
    ) -> Iterator[Spot]:
        for hold in (offer.hold for offer in offers):
            found = self.judge(prepared, hold.node, hold)
            if not isinstance(found, Drop) and self.listed(prepared, [hold.node]):
                yield Spot(hold.node, found, hold)

    def _why_full(self, prepared: PreparedShape, node: str, hold: Hold | None) -> Drop:
        """The shortage, unless a filter of an earlier stage drops the node anyway."""
        short = self.shortage(prepared, node, hold)
        if short.stage is Stage.is_hypervisor:
            return short
        barred = self.hosts.drop(prepared, node, Stage.is_hypervisor)
        if not barred and short.stage > Stage.sufficient_idle_cpu:
            barred = self.hosts.lacks_devices(prepared, node)
        return barred or short

    def _passes(self, prepared: PreparedShape, node: str) -> bool:
        # Our own rules cost far less than the filters.
        return not (
            self.chooser.rule_against(prepared, node)
            or isinstance(self.verdict(prepared, node), Drop)
        )
