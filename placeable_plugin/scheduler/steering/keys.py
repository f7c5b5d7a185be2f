"""Makes the keys that tell the guard which holds and hardware an allocation is for."""

import contextlib

from placeable_plugin.core import errors
from placeable_plugin.core.model.claim import Booked
from placeable_plugin.core.model.hardware import NO_NEEDS
from placeable_plugin.core.model.resources import Amounts
from placeable_plugin.core.protocol.allocation_key import (
    NO_HOLDS,
    UNJUDGED,
    AllocationKey,
    HardwareKey,
)
from placeable_plugin.core.walk.best_fit import Offer
from placeable_plugin.core.walk.hardware.judge import Judge, is_within
from placeable_plugin.core.walk.hardware.machine import Want
from placeable_plugin.core.walk.prepared import Applicant
from placeable_plugin.nova_adapter.scheduling.request import SchedulingRequest


def unjudged(request: SchedulingRequest, node: str) -> AllocationKey:
    """For stock scheduling. It keeps hardware servers off nodes with hardware holds."""
    if not (needs := request.needs):
        return NO_HOLDS
    generation = None if request.is_forced else UNJUDGED
    return AllocationKey([], False, HardwareKey(node, needs, generation))


class Keys:
    def __init__(
        self,
        applicant: Applicant,
        own: list[Booked],
        judge: Judge,
        *,
        forced: bool,
        has_claims: bool,
    ) -> None:
        """
        :param own: a moving server's holds
        :param has_claims: whether any project has one
        """
        self._applicant, self._own, self._judge = applicant, own, judge
        self._forced, self._has_claims = forced, has_claims

    def make(
        self, node: str, amounts: Amounts, offers: list[Offer], *, required: bool
    ) -> AllocationKey | None:
        """:param offers: the holds of which the guard is to bind one"""
        hardware = self._hardware(node, amounts, offers)
        if not (offers or required or hardware or self._has_claims):
            return None
        return AllocationKey([offer.hold.id for offer in offers], required, hardware)

    def _hardware(
        self, node: str, amounts: Amounts, offers: list[Offer]
    ) -> HardwareKey | None:
        applicant = self._applicant
        server = Want(applicant.shape.needs or NO_NEEDS, amounts)
        brings = None if offers else self._following(node, server)
        if not (server.needs or brings):
            return None
        is_judged = brings or not self._forced
        return HardwareKey(
            node,
            server.needs,
            self._judge.generation(node, following=bool(brings)) if is_judged else None,
            [o.hold.id for o in offers if is_within(applicant, amounts, o.hold)],
            brings,
        )

    def _following(self, node: str, server: Want) -> str | None:
        """The id of the server's hardware hold, if it could be promised on a node."""
        for item in self._own:
            if (needs := item.shape.needs) and item.hold.node != node:
                # A hold that stays behind is still sound, so the move need not fail.
                with contextlib.suppress(errors.Error):
                    if self._judge.may_follow(
                        Want(needs, server.amounts), server, node
                    ):
                        return item.hold.id
        return None
