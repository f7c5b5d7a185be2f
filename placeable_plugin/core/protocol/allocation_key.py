"""The key that a scheduler adds to an allocation, for the guard to read and remove."""

import msgspec

from placeable_plugin.core.model.hardware import Needs

#: The member of an allocation's body that holds an `AllocationKey`.
KEY = "placeable"
#: The code of the 500 with which the guard answers a fault of its own.
FAULT = "placeable.internal_error"


#: The code of the 409 for a write whose `HardwareKey` is out of date.
STALE = "placeable.stale"
#: A generation that is stale wherever there is a hardware hold.
UNJUDGED = -1


class HardwareKey(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Says what an allocation needs of its node's hardware, and what that rests on."""

    node: str
    needs: Needs
    #: That of the node as it was judged. None for a forced host, which is not.
    generation: int | None
    #: The holds in which it can do no harm, whatever has happened since.
    within: list[str] = []
    #: The server's hardware hold, if that may follow it here.
    brings: str | None = None


class AllocationKey(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True
):
    """Asks the guard to bind an allocation to the first available of these holds.

    A Placement worker that has no guard refuses any key, even one with no holds.
    """

    holds: list[str]
    #: Whether to refuse the allocation if none is.
    required: bool
    hardware: HardwareKey | None = None


#: Binds nothing. It only keeps a worker without the guard from taking the write.
NO_HOLDS = AllocationKey([], required=False)
