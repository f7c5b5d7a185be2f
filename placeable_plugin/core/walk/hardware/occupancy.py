"""Who has, and who may yet take, one node's hardware."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from placeable_plugin.core.model.hardware import Arrival, NodeHardware
from placeable_plugin.core.walk.hardware import departures, machine
from placeable_plugin.core.walk.hardware.blocking import Risk
from placeable_plugin.core.walk.hardware.machine import (
    Guest,
    Landing,
    Machine,
    Taking,
    Use,
    Want,
)

#: What a server has been given, or what it wants if its compute has yet to choose.
Server = Taking | Want


@dataclass(frozen=True)
class Promise:
    """A hold, which counts as its servers or as a new one of its shape, never both."""

    id: str
    want: Want
    servers: tuple[Server, ...] = ()
    flagged: bool = False


@dataclass(frozen=True)
class Occupancy:
    """An unchanging value. Each step returns what the node would then be."""

    machine: Machine
    #: By hold id, oldest first.
    promises: dict[str, Promise]
    #: The servers that are in none of those holds, by id.
    others: dict[str, tuple[Server, ...]]

    @classmethod
    def of(cls, on: Machine, ledger: NodeHardware) -> "Occupancy":
        arrivals = {arrival.server_id: arrival for arrival in ledger.arrivals}
        parts = {
            server: _parts(on.uses.get(server), arrivals.get(server))
            for server in (*on.uses, *arrivals)
        }
        promises = {}
        for hold in sorted(ledger.holds, key=lambda hold: hold.serial):
            theirs = parts.get(str(hold.server_id), {})
            its_own = [part for part in theirs if hold.part in (part, "both")]
            servers = tuple(theirs.pop(part) for part in its_own)
            want = Want(hold.needs, hold.amounts)
            promises[hold.id] = Promise(hold.id, want, servers, hold.flagged)
        others = {server: tuple(rest.values()) for server, rest in parts.items()}
        return cls(on, promises, others)

    def with_server(self, want: Want, hold_id: str | None) -> "Occupancy":
        if promise := self.promises.get(str(hold_id)):
            return self.with_hold(
                dataclasses.replace(promise, servers=(*promise.servers, want))
            )
        others = self.others | {"": (*self.others.get("", ()), want)}
        return Occupancy(self.machine, self.promises, others)

    def with_hold(self, promise: Promise, adopts: str | None = None) -> "Occupancy":
        others = dict(self.others)
        if adopts:
            promise = dataclasses.replace(promise, servers=others.pop(adopts, ()))
        return Occupancy(self.machine, self.promises | {promise.id: promise}, others)

    def without_hold(self, hold_id: str, server_id: str | None) -> "Occupancy":
        """Its servers stay, and may be adopted by this id."""
        promises = dict(self.promises)
        if not (gone := promises.pop(hold_id, None)):
            return self
        key = server_id or ""
        others = self.others | {key: (*self.others.get(key, ()), *gone.servers)}
        return Occupancy(self.machine, promises, others)

    def harm_of_server(self, want: Want, hold_id: str | None) -> frozenset[str] | None:
        """The supplies in which a new server could spoil a hold, or None if it cannot.

        :param hold_id: the hold that it would be in
        """
        proof = _Proof(self.with_server(want, hold_id))
        landings, inside = proof.guest(want).landings, self.promises.get(str(hold_id))
        others = [other for other in self.promises.values() if other is not inside]
        if inside and inside.flagged:
            # Its own claim to the hardware is weaker than that of any sound hold.
            others = [other for other in others if not other.flagged]
        elif (
            inside
            and not inside.servers
            and landings <= proof.guest(inside.want).landings
        ):
            return None
        return proof.harm(landings, others)

    def harm_of_hold(
        self, promise: Promise, adopts: str | None = None
    ) -> frozenset[str] | None:
        """The supplies in which a new hold could be spoilt, or spoil another."""
        after = self.with_hold(promise, adopts)
        proof = _Proof(after)
        if own := next(proof.risks(promise), None):
            return own.supplies
        return proof.harm(proof.landings[promise.id], self.promises.values())

    @functools.cached_property
    def spoilt(self) -> frozenset[str]:
        """The ids of the newest holds, without which no other could be spoilt."""
        if self.is_sound():
            return frozenset()
        kept = self
        for hold_id in self.promises:
            kept = kept.without_hold(hold_id, hold_id)
        # A consumed hold cannot move, so it comes before any that can.
        for promise in sorted(self.promises.values(), key=lambda p: not p.servers):
            if (more := kept.with_hold(promise, adopts=promise.id)).is_sound():
                kept = more
        return frozenset(self.promises.keys() - kept.promises.keys())

    def is_sound(self) -> bool:
        """Whether no hold can be shown to be at risk."""
        proof = _Proof(self)
        risks = (
            r
            for promise in proof.distinct(self.promises.values())
            for r in proof.risks(promise)
        )
        return not any(risk.proven for risk in risks)


def _parts(use: Use | None, arrival: Arrival | None) -> dict[str, Server]:
    """A server's old and new sizes on a node. Outside a move it has only the new."""
    want = arrival and Want(arrival.needs, arrival.amounts)
    if not use:
        return {"new": want} if want else {}
    if not (arrival and want):
        return {"old": use.settled, "new": use.incoming or machine.NOTHING}
    # A compute records a server's devices after it has recorded its cells.
    wanted = sum(devices.count for devices in arrival.needs.devices)
    is_whole = use.devices_so_far is None or use.devices_so_far >= wanted
    if use.incoming is not None:
        return {"old": use.settled, "new": use.incoming if is_whole else want}
    if arrival.in_place and use.preparing:
        return {"old": use.settled, "new": want}
    return {"new": use.settled if is_whole else want}


class _Proof:
    """An occupancy in numbers."""

    def __init__(self, occupancy: Occupancy) -> None:
        promises = occupancy.promises.values()
        others = list(itertools.chain(*occupancy.others.values()))
        everyone = [*others, *(s for p in promises for s in (p.want, *p.servers))]
        wants = [one for one in everyone if isinstance(one, Want)]
        self._guests = dict(
            zip(map(id, wants), occupancy.machine.guests(wants), strict=True)
        )
        #: By hold id: all that it could take, through its servers or a new one.
        self.landings = {
            promise.id: self.guest(promise.want).landings | self._sum(promise.servers)
            for promise in promises
        }
        self._rivals = collections.Counter(self.landings.values())
        self._rivals.update(
            self.guest(one).landings for one in others if isinstance(one, Want)
        )
        self._landed = machine.taking(
            *(one for p in promises for one in p.servers if not isinstance(one, Want))
        )
        settled = [one for one in others if not isinstance(one, Want)]
        self._residents = collections.Counter(filter(None, settled))
        taken = ((supply, -amount) for one in settled for supply, amount in one)
        self._free = machine.taking(occupancy.machine.total, taken)

    def guest(self, want: Want) -> Guest:
        return self._guests[id(want)]

    def risks(self, promise: Promise) -> Iterator[Risk]:
        """How a new server of a hold's shape could find no room."""
        others = self._rivals - collections.Counter([self.landings[promise.id]])
        rivals = frozenset(others.items())
        for ways in self.guest(promise.want).variants:
            if risk := departures.risk(
                self._free, self._residents, ways, rivals, self._landed
            ):
                yield risk

    def harm(
        self, landings: frozenset[Landing], to: Iterable[Promise]
    ) -> frozenset[str] | None:
        """The supplies that a newcomer takes, and in which some hold is at risk."""
        taken = {supply for one in landings for supply, _ in one.takes}
        risks = (risk for promise in self.distinct(to) for risk in self.risks(promise))
        return next(filter(None, (risk.supplies & taken for risk in risks)), None)

    def distinct(self, promises: Iterable[Promise]) -> Iterable[Promise]:
        """One of each set of holds that run the same risks."""
        return {(self.guest(p.want), self.landings[p.id]): p for p in promises}.values()

    def _sum(self, servers: tuple[Server, ...]) -> frozenset[Landing]:
        """What a hold's servers could take. Any of them may leave first."""
        each = [
            (Landing(), *self.guest(one).landings)
            if isinstance(one, Want)
            else (Landing(), Landing(one, one))
            for one in servers
        ]
        return frozenset(
            Landing(
                machine.taking(*(part.takes for part in parts)),
                machine.taking(*(part.requires for part in parts)),
            )
            for parts in itertools.product(*each)
        ) - {Landing()}
