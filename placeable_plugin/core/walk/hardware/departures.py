"""Sharpens a risk that rests on a rival landing where there is no room now.

It could land there only after some resident has left, which gives room back.
"""

import collections
import itertools

from placeable_plugin.core.walk.hardware import blocking, machine
from placeable_plugin.core.walk.hardware.blocking import Risk
from placeable_plugin.core.walk.hardware.machine import NOTHING, Landing, Taking, Way

#: How many sets of departures are looked at, before the risk is left to stand.
_MOST = 32

#: How many rivals have each set of possible landings.
RivalLandings = collections.Counter[frozenset[Landing]]


def risk(
    free: Taking,
    residents: collections.Counter[Taking],
    ways: frozenset[Way],
    rivals: RivalLandings,
) -> Risk | None:
    """None if one of the ways stays open, whoever lands and whoever leaves."""
    anywhere = _takings(rivals, None)
    pending, seen = [(free, residents)], set()
    for looked in itertools.count():
        if not pending:
            break
        room, staying = pending.pop()
        if not (found := blocking.risk(room, ways, anywhere)):
            continue
        if looked >= _MOST:
            return found._replace(proven=False)
        if found := blocking.risk(room, ways, _takings(rivals, room)):
            return found
        has = collections.Counter(dict(room))
        lacking = {
            supply
            for landings in rivals
            for landing in landings
            for supply, amount in landing.requires
            if amount > has[supply]
        }
        for resident in sorted(staying, key=sorted):
            rest = staying - collections.Counter([resident])
            frees = any(supply in lacking for supply, _ in resident)
            if frees and (key := frozenset(rest.items())) not in seen:
                seen.add(key)
                pending.append((machine.taking(room, resident), rest))
    return None


def _takings(rivals: RivalLandings, room: Taking | None) -> blocking.Rivals:
    """:param room: leave out the landings that do not fit in this"""
    found: collections.Counter[frozenset[Taking]] = collections.Counter()
    for landings, count in rivals.items():
        takings = frozenset(
            landing.takes
            for landing in landings
            if room is None or machine.is_covered(landing.requires, by=room)
        )
        found[takings or frozenset({NOTHING})] += count
    return frozenset(found.items())
