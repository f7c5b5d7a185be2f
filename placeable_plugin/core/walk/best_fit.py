"""Which of a project's holds a server takes."""

from collections.abc import Iterable
from typing import NamedTuple

from placeable_plugin.core.model import hints, resources
from placeable_plugin.core.model.claim import Booked, Claim, Hold, Match, booked
from placeable_plugin.core.model.shape import Shape


class Offer(NamedTuple):
    """An available hold that serves a server. Lower ranks fit better."""

    rank: tuple[int, ...]
    hold: Hold


def chosen(claims: Iterable[Claim], choice: hints.Choice) -> list[Booked]:
    """The holds that a choice points at, in any state."""
    claims = [claim for claim in claims if not claim.drain_host]
    if choice.claim is not None:
        # An id wins over another claim's name.
        claims = [c for c in claims if c.id == choice.claim.lower()] or [
            c for c in claims if c.name == choice.claim
        ]
    return [item for item in booked(claims) if choice.hold in (None, item.hold.id)]


def offers(
    claims: Iterable[Claim], server: Shape, choice: hints.Choice, *, apart: bool
) -> list[Offer]:
    """The holds that serve a server, best first.

    :param apart: whether the server is in an anti-affinity group
    """
    ranks: dict[tuple[str, int], tuple[int, ...] | None] = {}
    found = []
    for item in chosen(claims, choice):
        if item.hold.state != "available":
            continue
        entry = item.claim.id, item.hold.entry
        if entry not in ranks:
            serves = misfit(item, server, choice) is None
            ranks[entry] = _rank(item.shape, server, apart) if serves else None
        if (rank := ranks[entry]) is not None:
            found.append(Offer(rank, item.hold))
    return sorted(found, key=lambda offer: (offer.rank, offer.hold.serial))


def misfit(item: Booked, server: Shape, choice: hints.Choice) -> str | None:
    """Why a hold does not serve a server, wherever it is."""
    if not choice.named and not _matches(item.claim.match, server):
        return "no_match"
    if resources.uncovered(server.size, by=item.shape.size):
        return "hold_too_small"
    if item.shape.special - server.special:
        return "special_resources"
    return None


def _matches(match: Match, server: Shape) -> bool:
    if isinstance(match, str):
        return match == "any"
    return (
        match.get("user_id") in (None, server.user_id)
        and server.tags.issuperset(match.get("tags", ()))
        and match.get("metadata", {}).items() <= server.metadata.items()
    )


def _rank(hold: Shape, server: Shape, apart: bool) -> tuple[int, ...]:
    """Rank first the hold that was booked for this very server.

    Then no member of a set takes the only hold that another could use.
    """
    # Each pair is what the hold was made for, if it says, and what the server has.
    flavor = hold.flavor.id, server.flavor.id
    image = hold.image_id, server.image_id
    constraints = [
        (hold.zone, server.zone),
        (hold.group, server.group),
        (hold.tags, server.tags & hold.tags or server.tags),
        (
            hold.affinity.named and hold.affinity,
            server.affinity.named and server.affinity,
        ),
    ]
    return (
        *hold.bulk,
        sum(hold.size[name] for name in hold.size.keys() - resources.ORDINARY),
        sum(map(_made_for_another, (flavor, image, *constraints))),
        sum(map(_left_open, constraints)),
        _left_open(flavor),
        hold.spread != apart,
        _left_open(image),
    )


def _made_for_another(pair: tuple[object, object]) -> bool:
    made_for, has = pair
    return bool(made_for) and made_for != has


def _left_open(pair: tuple[object, object]) -> bool:
    made_for, has = pair
    return bool(has) and not made_for
