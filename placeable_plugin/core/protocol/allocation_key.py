"""The key that a scheduler adds to an allocation, for the guard to read and remove."""

import msgspec

#: The member of an allocation's body that holds an `AllocationKey`.
KEY = "placeable"
#: The code of the 500 with which the guard answers a fault of its own.
FAULT = "placeable.internal_error"


class AllocationKey(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Asks the guard to bind an allocation to the first available of these holds.

    A Placement worker that has no guard refuses any key, even one with no holds.
    """

    holds: list[str]
    #: Whether to refuse the allocation if none is.
    required: bool


#: Binds nothing. It only keeps a worker without the guard from taking the write.
NO_HOLDS = AllocationKey([], required=False)
