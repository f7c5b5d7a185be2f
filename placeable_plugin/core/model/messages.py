"""Puts refusals into words: for an answer, an error or a server's fault."""

from collections.abc import Sequence

from placeable_plugin.core import errors
from placeable_plugin.core.model.refusal import ROOM_STAGES, Refusal, Stage
from placeable_plugin.core.model.shape import Shape

_NOUNS = {
    "VCPU": "vCPUs",
    "PCPU": "dedicated CPUs",
    "MEMORY_MB": "memory",
    "DISK_GB": "disk",
    "NUMATopologyFilter": "NUMA cells",
    "PciPassthroughFilter": "PCI devices",
}

_BY_STAGE = {
    Stage.pre_schedule: "the project has no node to schedule on; ask the operator",
    Stage.is_hypervisor: (
        "no node in service meets its constraints ({check}); "
        "change its zone, flavor or image, or ask the operator"
    ),
    Stage.cpu_max_per_instance: (
        "no node takes one server with that many vCPUs; ask for fewer"
    ),
    Stage.affinity_constraints: (
        "no node with room satisfies {check}; relax that rule or ask for fewer"
    ),
    Stage.queue_state: (
        "every node with room runs as many servers as it may; try again later"
    ),
    Stage.sufficient_idle_disk: (
        "every node with room is too busy ({check}); try again later"
    ),
    Stage.capacity_guard: "the room is taken or promised to others; try again later",
}


def sentence(
    refusal: Refusal,
    shape: Shape,
    *,
    holdable: bool | None = False,
    blocked_by_holds: bool = False,
) -> str:
    """Say which shape does not fit, why, and what to do next."""
    memory, cpus, disk = shape.bulk
    size = f"{cpus} vCPUs, {memory} MB, {disk} GB"
    name = f"{shape.flavor.name}: {size}" if shape.flavor.id else size
    if refusal.check == "hold" or refusal.hold_id:
        why = _why(refusal)
    elif holdable:
        why = (
            "the scheduler, placing the largest first, would leave it no node; "
            "book the set as a claim, which does fit"
        )
    elif blocked_by_holds:
        why = "the room that it needs is held; end a claim, or wait for one to end"
    else:
        why = _why(refusal)
    return f"Shape {refusal.member} ({name}) does not fit because {why}."


def _why(refusal: Refusal) -> str:
    noun = _NOUNS.get(refusal.check, refusal.check)
    if refusal.cause == "quota":
        return (
            f"the project's quota of {refusal.check} is too small; "
            "delete servers or claims, or ask for more quota"
        )
    if refusal.too_large:
        return (
            "its nodes could not take the whole set even if they were empty; "
            "ask for fewer or smaller shapes"
        )
    if refusal.check == "hold":
        return "no available hold covers it; delete a server or grow the claim"
    if refusal.stage not in ROOM_STAGES:
        return _BY_STAGE[refusal.stage].format(check=refusal.check)
    if not refusal.transient:
        return f"it needs more {noun} than any node has; ask for a smaller shape"
    if refusal.cause == "fragmentation":
        return (
            f"there is enough free {noun} in all, but not on one node; "
            "try again later, or ask for smaller shapes"
        )
    return f"the nodes are short of free {noun}; try again later, or ask for less"


def error(refusal: Refusal, message: str) -> errors.Error:
    """The one contract by which bookings and held creates are refused."""
    if refusal.cause == "quota":
        code, reason = 403, "over_quota"
    elif refusal.stage is Stage.affinity_constraints:
        code, reason = 409, "hold_affinity" if refusal.hold_id else "affinity"
    else:
        code, reason = 507, "does_not_fit"
    return errors.Error(code, reason, message, **refusal.to_dict())


def about_shape(refusal: Refusal, shapes: Sequence[Shape]) -> errors.Error:
    """The error for a refusal of one of these shapes, with the usual sentence."""
    return error(refusal, sentence(refusal, shapes[refusal.entry]))


def fault(refusal: Refusal) -> str:
    """What a failed create's fault adds to Nova's words."""
    text = (
        f"stage={refusal.stage.name} transient={str(refusal.transient).lower()} "
        f"cause={refusal.cause}"
    )
    return f"{text} hold={refusal.hold_id} retained=true" if refusal.hold_id else text
