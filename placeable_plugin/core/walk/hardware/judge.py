"""Admits servers and holds to a node only if its hardware holds stay usable."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Protocol

from placeable_plugin.core.model.claim import Hold
from placeable_plugin.core.model.providers import Providers
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.core.walk.hardware.machine import DEVICES, Want
from placeable_plugin.core.walk.hardware.occupancy import Occupancy, Promise
from placeable_plugin.core.walk.prepared import Applicant

_CELLS = Drop(Stage.sufficient_idle_cpu, "NUMATopologyFilter")
_DEVICES = Drop(Stage.sufficient_idle_cpu, "PciPassthroughFilter")


class Readings(Protocol):
    """The nodes' hardware, which is read only when it is asked for."""

    #: By node: the generation at which it was read.
    generations: dict[str, int]

    def of(self, node: str) -> Occupancy: ...

    def forget(self, node: str) -> None: ...


class Judge:
    """Judges for one request. Each verdict sees what the earlier members have taken."""

    def __init__(
        self,
        providers: Providers,
        readings: Readings,
        *,
        booking: bool = False,
        asking: bool = False,
    ) -> None:
        """
        :param booking: whether members become holds, and not servers
        :param asking: whether the servers are only asked about
        """
        self._asking = asking
        self._providers, self._readings, self._booking = providers, readings, booking
        #: By node: what this request has done there. Most nodes are never read.
        self._steps: dict[str, list[Callable[[Occupancy], Occupancy]]] = (
            collections.defaultdict(list)
        )
        self._now: dict[str, Occupancy] = {}
        self._verdicts: dict[str, dict[object, Drop | None]] = {}
        self._stale: set[str] = set()
        self._new_ids = map(str, itertools.count())

    def concerns(self, applicant: Applicant, node: str) -> bool:
        """Whether a member could spoil a hold on this node, or its own be spoilt."""
        return bool(applicant.shape.needs) and (
            self._must_fit(applicant) or self.has_holds(node)
        )

    def has_holds(self, node: str) -> bool:
        root = self._providers.by_uuid.get(node)
        return node in self._stale or bool(root and root.has_hardware_holds)

    def drop(
        self, applicant: Applicant, node: str, amounts: Amounts, hold: Hold | None
    ) -> Drop | None:
        """Why a member may not have this allocation, in this hold or in none."""
        if not self.concerns(applicant, node) or is_within(applicant, amounts, hold):
            return None
        key = applicant, frozenset(amounts), hold and hold.id
        verdicts = self._verdicts.setdefault(node, {})
        if key not in verdicts:
            want, occupancy = _want(applicant, amounts), self._occupancy(node)
            verdicts[key] = _drop(
                occupancy.harm_of_hold(Promise("new", want))
                if self._must_fit(applicant) and not hold
                else occupancy.harm_of_server(want, _inside(applicant, node, hold))
            )
        return verdicts[key]

    def adopt(self, want: Want, node: str, server: str) -> Drop | None:
        """Book a hold under a running server, or say why it cannot be."""
        promise = Promise(next(self._new_ids), want)
        if not (drop := _drop(self._occupancy(node).harm_of_hold(promise, server))):
            self._take(node, lambda now: now.with_hold(promise, server))
        return drop

    def may_follow(self, hold: Want, server: Want, node: str) -> bool:
        """Whether a hold would be usable on the node to which its server moves."""
        promise = Promise("new", hold, (server,))
        return self._occupancy(node).harm_of_hold(promise) is None

    def could_book(self, node: str, members: Iterable[Applicant]) -> bool:
        """False only if these could not be booked together on the empty node."""
        wants = [_want(one, {}) for one in members if one.shape.needs]
        # Child providers could tie each hold to its own devices.
        if not (self._booking and wants) or len(self._providers.tree(node)) > 1:
            return True
        promises = {str(i): Promise(str(i), want) for i, want in enumerate(wants)}
        return Occupancy(self._readings.of(node).machine, promises, {}).is_sound()

    def spoilt(self, node: str) -> frozenset[str]:
        """The ids of a node's holds that can no longer be promised."""
        return self._occupancy(node).spoilt if self.has_holds(node) else frozenset()

    def charge(
        self, applicant: Applicant, node: str, amounts: Amounts, hold: Hold | None
    ) -> None:
        if not applicant.shape.needs:
            return
        want, inside = _want(applicant, amounts), _inside(applicant, node, hold)
        if self._booking:
            promise = Promise(next(self._new_ids), want)
            self._take(node, lambda now: now.with_hold(promise))
        else:
            self._take(node, lambda now: now.with_server(want, inside))

    def release(self, hold: Hold) -> None:
        self._take(hold.node, lambda now: now.without_hold(hold.id, hold.server_id))

    def generation(self, node: str, *, following: bool) -> int:
        """That of the state on which a node's verdicts rest.

        :param following: whether `may_follow` has allowed the write
        """
        root = self._providers.by_uuid.get(node)
        seen = root.generation if root else 0
        # Otherwise it was admitted unread, because the snapshot shows no holds there.
        was_proved = following or self.has_holds(node)
        return self._readings.generations.get(node, seen) if was_proved else seen

    def forget(self, node: str, *, stale: bool = False) -> None:
        """Read a node anew, after a real write to it.

        :param stale: the guard refused the write, so the node has hardware holds
        """
        self._readings.forget(node)
        for known in (self._steps, self._now, self._verdicts):
            known.pop(node, None)
        if stale:
            self._stale.add(node)

    def _must_fit(self, applicant: Applicant) -> bool:
        """Whether a member's own fit is proved here, and not left to the filters.

        They do not know that a port's function comes from the card with its bandwidth.
        """
        networks = applicant.shape.networks
        return self._booking or bool(
            self._asking and networks.functions and networks.groups
        )

    def _take(self, node: str, step: Callable[[Occupancy], Occupancy]) -> None:
        self._steps[node].append(step)
        self._verdicts.pop(node, None)

    def _occupancy(self, node: str) -> Occupancy:
        start = self._now.get(node) or self._readings.of(node)
        steps = self._steps.pop(node, ())
        self._now[node] = functools.reduce(lambda now, step: step(now), steps, start)
        return self._now[node]


def is_within(applicant: Applicant, amounts: Amounts, hold: Hold | None) -> bool:
    """Whether a member is of a hold's own shape, which needs no proof."""
    return bool(
        hold
        and not hold.overbooked
        and amounts.keys() <= hold.amounts.keys()
        and hold.id in applicant.like_holds
    )


def _want(applicant: Applicant, amounts: Amounts) -> Want:
    assert applicant.shape.needs
    return Want(applicant.shape.needs, amounts)


def _inside(applicant: Applicant, node: str, hold: Hold | None) -> str | None:
    """The hold that a member would be in: the one that it takes, or its own."""
    own = (one.id for one in applicant.own if one.node == node)
    return hold.id if hold else next(own, None)


def _drop(supplies: frozenset[str] | None) -> Drop | None:
    if supplies is None:
        return None
    return _DEVICES if any(s.startswith(DEVICES) for s in supplies) else _CELLS
