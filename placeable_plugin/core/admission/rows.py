"""Limits on how many rows a project may have in the ledger."""

from placeable_plugin.core import errors


def too_many_holds(had: int, wanted: int, most: int) -> errors.Error | None:
    """A claim that is over the ceiling already may keep its size, or shrink."""
    if wanted <= max(most, had):
        return None
    message = f"A claim may have at most {most} holds, not {wanted}."
    return errors.Error(403, "over_held_limit", message, check="max_holds_per_claim")


def too_many_claims(has: int, most: int) -> errors.Error | None:
    """Whether a project with so many active claims may not have another."""
    if has < most:
        return None
    message = f"A project may have at most {most} active claims."
    return errors.Error(403, "over_held_limit", message, check="max_claims_per_project")
