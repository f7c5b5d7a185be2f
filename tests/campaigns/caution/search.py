"""Tries every order in which servers could come to a node, and leave it."""

from typing import NamedTuple

#: A search gives up after so many states.
MOST_STATES = 4000


class Scene(NamedTuple):
    """Each part is a sorted tuple."""

    #: The kind of each available hold.
    available: tuple = ()
    #: For each consumed hold: its kind, and where its server is.
    consumed: tuple = ()
    #: Where each server is that has no hold.
    residents: tuple = ()
    #: The kind of each server that is on its way, with that of its hold or ().
    coming: tuple = ()

    @property
    def state(self):
        return tuple(sorted([*self.residents, *(at for _, at in self.consumed)]))

    def change(self, **parts):
        """:param parts: each an item to add or None, and one to remove or None"""
        changed = {}
        for name, (added, removed) in parts.items():
            items = [*getattr(self, name), *([added] if added else [])]
            if removed:
                items.remove(removed)
            changed[name] = tuple(sorted(items))
        return self._replace(**changed)


def is_safe(compute, start, *, departures):
    """Whether every hold's create always succeeds. None if there are too many states.

    :param departures: whether servers may also leave at any time. Otherwise only those
        that are in holds at the start do.
    """
    first = {*start.consumed}
    stack, seen = [start], {start}
    while stack:
        scene = stack.pop()
        if not all(compute.builds(scene.state, kind) for kind in scene.available):
            return False
        for after in _next(compute, scene, first, departures):
            if after not in seen:
                seen.add(after)
                stack.append(after)
        if len(seen) > MOST_STATES:
            return None
    return True


def _next(compute, scene, first, departures):
    for kind in set(scene.available):
        for at in compute.landings(scene.state, kind):
            yield scene.change(available=(None, kind), consumed=((kind, at), None))
    for kind, hold in scene.coming:
        for at in compute.landings(scene.state, kind):
            part = (
                {"consumed": ((hold, at), None)} if hold else {"residents": (at, None)}
            )
            if hold:
                first.add((hold, at))
            yield scene.change(coming=(None, (kind, hold)), **part)
    for hold, at in scene.consumed:
        if departures or (hold, at) in first:
            yield scene.change(consumed=(None, (hold, at)), available=(hold, None))
    for at in scene.residents if departures else ():
        yield scene.change(residents=(None, at))
