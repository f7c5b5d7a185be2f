"""Which of a project's holds a server takes."""

from collections.abc import Iterable
from typing import NamedTuple

from placeable_plugin.core.model import hints, resources
from placeable_plugin.core.model.claim import Booked, Claim, Hold, Match, booked
from placeable_plugin.core.model.hardware import NO_NEEDS, Needs
from placeable_plugin.core.model.shape import Shape


class Offer(NamedTuple):
    """An available hold that serves a server. Lower ranks fit better."""

    rank: tuple[int, ...]
    hold: Hold
    #: The hardware that the hold was booked for.
    needs: Needs = NO_NEEDS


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
            ranks[entry] = _rank(item, server, apart) if serves else None
        if (rank := ranks[entry]) is not None:
            found.append(Offer(rank, item.hold, item.shape.needs or NO_NEEDS))
    return sorted(found, key=lambda offer: (offer.rank, offer.hold.serial))


def for_resize(
    claims: list[Claim], server: Shape, *, apart: bool
) -> tuple[list[Offer], list[Offer]]:
    """The holds that a resize takes, and those that it takes rather than fail."""
    found = offers(claims, server, hints.Choice(), apart=apart)
    own = (i for i in booked(claims) if i.hold.server_id == server.for_server)
    if not any(_covers(item.shape, server) for item in own):
        return found, []
    booked_for_it = {i.hold.id for i in booked(claims) if i.shape.for_server}
    return (
        [offer for offer in found if offer.hold.id in booked_for_it],
        [offer for offer in found if offer.hold.id not in booked_for_it],
    )


def misfit(item: Booked, server: Shape, choice: hints.Choice) -> str | None:
    """Why a hold does not serve a server, wherever it is."""
    if item.shape.for_server:
        if item.shape.for_server != server.for_server:
            return "no_match"
    elif not choice.named and not _matches(item.claim.match, server):
        return "no_match"
    if not _covers(item.shape, server):
        return "hold_too_small"
    if item.shape.scarce.keys() - server.scarce.keys():
        return "special_resources"
    return None


def _covers(hold: Shape, server: Shape) -> bool:
    """What a server's ports need beyond its hold comes from free room."""
    return not (
        resources.uncovered(server.size, by=hold.size)
        or resources.uncovered(server.alias_counts, by=hold.alias_counts)
    )


def _matches(match: Match, server: Shape) -> bool:
    if isinstance(match, str):
        return match == "any"
    return (
        match.get("user_id") in (None, server.user_id)
        and server.tags.issuperset(match.get("tags", ()))
        and match.get("metadata", {}).items() <= server.metadata.items()
    )


def _conditions(match: Match) -> int:
    """How many things a create must have to take a claim's holds."""
    if isinstance(match, str):
        return 0
    return ("user_id" in match) + sum(
        len(match.get(key, ())) for key in ("tags", "metadata")
    )


def _rank(item: Booked, server: Shape, apart: bool) -> tuple[int, ...]:
    """Rank first the hold that was booked for this very server.

    Then no member of a set takes the only hold that another could use.
    """
    hold = item.shape
    # Each pair is what the hold was made for, if it says, and what the server has.
    flavor = hold.flavor.id, server.flavor.id
    image = hold.image_id, server.image_id
    constraints = [
        (hold.zone, server.zone),
        (hold.group, server.group),
        (hold.networks.ids, server.networks.ids),
        (hold.tags, server.tags & hold.tags or server.tags),
        (
            hold.affinity.named and hold.affinity,
            server.affinity.named and server.affinity,
        ),
    ]
    return (
        not hold.for_server,
        *hold.bulk,
        # A hold that lacks what the server's ports need may not get it elsewhere.
        (server.scarce - hold.scarce).total(),
        hold.scarce.total(),
        -_conditions(item.claim.match),
        not (server.needs or NO_NEEDS).within(hold.needs or NO_NEEDS),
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
