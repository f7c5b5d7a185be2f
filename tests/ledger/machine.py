"""A small cloud, and all that must stay true of it after every step."""

import collections

from hypothesis import stateful

from placeable_plugin.core.protocol import ledger_calls as calls
from tests.ledger import books
from tests.ledger.placement import Placement

PROJECTS = ("a", "b")
SIZES = (
    {"VCPU": 1, "MEMORY_MB": 1, "DISK_GB": 2},
    {"VCPU": 2, "MEMORY_MB": 3, "DISK_GB": 3},
    {"VCPU": 4, "MEMORY_MB": 4, "DISK_GB": 5},
    {"VCPU": 1, "MEMORY_MB": 2, "DISK_GB": 1, "VGPU": 1},
)


def pick(items, number):
    items = list(items)
    return items[number % len(items)] if items else None


class Cloud(stateful.RuleBasedStateMachine):
    """Three nodes with a child provider each. Two of them share their storage."""

    #: How often each outcome has happened, over all runs.
    seen = collections.Counter()

    def __init__(self):
        super().__init__()
        self.placement = placement = Placement()
        local = placement.provider(VCPU=10, MEMORY_MB=10, DISK_GB=14)
        others = [placement.provider(VCPU=10, MEMORY_MB=10) for _ in range(2)]
        storage = placement.provider(DISK_GB=22)
        placement.share(storage, *others)
        self.nodes = [local, *others]
        self.homes = {
            node: {
                "DISK_GB": node if node == local else storage,
                "VGPU": placement.provider(node, VGPU=2),
            }
            for node in self.nodes
        }
        self.migrations = {}
        self.stamps = {}
        self.now = books.Books(placement, self.migrations)

    def on(self, node, size):
        """The amounts of a size on a node."""
        homes = self.homes[node]
        return collections.Counter(
            {(homes.get(name, node), name): amount for name, amount in size.items()}
        )

    def step(self, action, *, binds=(), new_work=False, ground_truth=False):
        """Do one thing, which returns whether it was accepted, and check the result.

        :param binds: the servers that it may give a hold to
        :param new_work: it is a create, a growing resize, a booking or a grant
        """
        before, dump = self.now, self.placement.dump()
        accepted = action()
        if not accepted:
            assert dump == self.placement.dump(), "a refused write changed something"
            return False
        self.now = after = books.Books(self.placement, self.migrations)

        for key in [] if ground_truth else {*after.capacity, *after.held}:
            assert after.room(key) >= min(0, before.room(key)), f"{key} is overbooked"
        for hold, server in after.bindings - before.bindings:
            assert server in binds, "an ended binding revived"
            assert hold not in dict(before.bindings), "a hold changed servers"
        servers = [server for _, server in after.bindings]
        assert len(servers) == len(set(servers)), "a server has two holds"
        for dimension in books.DIMENSIONS if new_work and after.has_floors else ():
            if any(
                after.commitment(p, dimension) > before.commitment(p, dimension)
                for p in PROJECTS
            ):
                assert after.spare(dimension) >= 0, (
                    f"floors of {dimension} are not covered"
                )
        self._check_claims()
        self._check_snapshot()
        return True

    def _check_claims(self):
        for claim, shapes in self.now.shapes.items():
            for entry, shape in enumerate(shapes):
                holds = [
                    hold
                    for hold in self.now.holds.values()
                    if (hold.claim, hold.entry) == (claim, entry)
                ]
                assert shape["drains"] or len(holds) == shape["count"]
                nodes = [hold.node for hold in holds if not hold.displaced]
                assert not shape["spread"] or len(nodes) == len(set(nodes))
            for dimension, limit in self.now.limits[claim].items():
                name = books.DIMENSIONS[dimension]
                assert limit >= sum(s["size"][name] * s["count"] for s in shapes)

    def _check_snapshot(self):
        """What the ledger tells a scheduler agrees with the tables."""
        snapshot = self.placement.call(calls.ReadRoom(projects=list(PROJECTS)))
        now = self.now
        assert {
            hold.id: (hold.server_id, books.flat(hold.held))
            for claim in snapshot.claims
            for hold in claim.holds
        } == {hold.id: (hold.server, hold.held) for hold in now.holds.values()}
        assert {
            (provider.uuid, name): (stock.capacity, stock.used, stock.held)
            for provider in snapshot.changed
            for name, stock in provider.inventories.items()
        } == {k: (n, now.used[k], now.held[k]) for k, n in now.capacity.items()}
        for provider in snapshot.changed:
            known = self.stamps.setdefault(provider.stamp, provider)
            assert known == provider, f"{known} became {provider} under one stamp"

    def floors_bar(self, project, amounts):
        """Whether floors could be the reason to refuse a project these amounts."""
        now = self.now
        return now.has_floors and any(
            books.of_class(amounts, name)
            > now.floor(project, dimension) + max(0, now.spare(dimension))
            for dimension, name in books.DIMENSIONS.items()
        )
