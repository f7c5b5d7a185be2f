"""Sharpens a risk that rests on rivals landing where there is no room for them all.

They could land there only after some resident has left, which gives room back.
"""

import collections
import itertools

from placeable_plugin.core.walk.hardware import blocking, machine
from placeable_plugin.core.walk.hardware.blocking import Risk, Rivals
from placeable_plugin.core.walk.hardware.machine import Taking, Way

#: How many sets of departures are looked at, before the risk is left to stand.
_MOST = 32


def risk(
    free: Taking,
    residents: collections.Counter[Taking],
    ways: frozenset[Way],
    rivals: Rivals,
    landed: Taking,
) -> Risk | None:
    """None if one of the ways stays open, whoever lands and whoever leaves.

    :param landed: what the rivals have already, even if there is no room for it
    """
    pending, seen = [(free, residents)], set()
    for looked in itertools.count():
        if not pending:
            break
        room, staying = pending.pop()
        if not (found := blocking.risk(room, ways, rivals)):
            continue
        if looked >= _MOST:
            return found._replace(proven=False)
        caps = _caps(room, rivals, landed)
        if found := blocking.risk(room, ways, rivals, frozenset(caps.items())):
            return found
        for resident in sorted(staying, key=sorted):
            rest = staying - collections.Counter([resident])
            frees = any(supply in caps for supply, _ in resident)
            if frees and (key := frozenset(rest.items())) not in seen:
                seen.add(key)
                pending.append((machine.taking(room, resident), rest))
    return None


def _caps(room: Taking, rivals: Rivals, landed: Taking) -> dict[str, int]:
    """How much there is of each supply of which the rivals could require more."""
    there = collections.Counter(dict(room)) | collections.Counter(dict(landed))
    wanted: collections.Counter[str] = collections.Counter()
    for landings, count in rivals:
        most: collections.Counter[str] = collections.Counter()
        for one in landings:
            most |= collections.Counter({s: n * count for s, n in one.requires})
        wanted += most
    return {supply: there[supply] for supply in wanted - there}
