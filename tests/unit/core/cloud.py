"""Walks over a few providers, with the filters' verdicts given as a table.

The table has no rules of its own. The functional tests have Nova's.
"""

import collections
from typing import NamedTuple

from placeable_plugin.core.model import shape as shapes
from placeable_plugin.core.model.affinity import Affinity, Neighbours
from placeable_plugin.core.model.providers import Providers
from placeable_plugin.core.model.refusal import Drop, Stage
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.walk import placing
from placeable_plugin.core.walk.chooser import Chooser
from placeable_plugin.core.walk.hosts import Uncounted
from placeable_plugin.core.walk.prepared import PreparedShape
from placeable_plugin.core.walk.query import Candidate, PlacementQuery
from placeable_plugin.core.walk.walk import Walk
from tests.unit.core import plain

ZONE = Drop(Stage.is_hypervisor, "ZoneFilter")
NUMA = Drop(Stage.sufficient_idle_cpu, "NUMATopologyFilter")
DEVICE = Drop(Stage.sufficient_idle_cpu, "PciPassthroughFilter")
GROUP = Drop(Stage.affinity_constraints, "GroupFilter")
CAP = Drop(Stage.queue_state, "NumInstancesFilter")
BUSY = Drop(Stage.sufficient_idle_disk, "IoOpsFilter")


def node(uuid, memory, cpus=99, **more):
    return plain.provider(uuid, MEMORY_MB=memory, VCPU=cpus, **more)


def sized(memory, count=1, cpus=1, disk=0, tags="", **fields):
    """A shape. Tags are letters, here and in the fields of its affinity."""
    rules = {k: frozenset(fields.pop(k)) for k in list(fields) if k.endswith("_tag")}
    fields |= {"count": count, "tags": frozenset(tags), "affinity": Affinity(**rules)}
    return plain.shape(cpus, memory, disk, **fields)


def candidate(**amounts):
    return Candidate(amounts, {})


class Verdict(NamedTuple):
    node: str
    drop: Drop
    #: How many members the node takes first.
    after: int = 0
    #: Whether it would stand even if the node were empty.
    for_good: bool = False
    #: The one flavor that it is about, if not all.
    flavor: str | None = None
    #: Whether it comes from a filter that judges the whole list.
    whole_list: bool = False


def unlisted(node):
    return Verdict(node, ZONE, whole_list=True)


class Table:
    """The `Hosts` of one walk, which notes what it is asked and told."""

    def __init__(self, cloud):
        self._cloud = cloud
        self.names = cloud.names
        self.exhaustive = any(verdict.whole_list for verdict in cloud.verdicts)
        self.calls = collections.defaultdict(list)

    def sift(self, ask, node, candidates, hold):
        self.calls["sift"].append((node, hold))
        return min(self._drops(ask, node, whole_list=False), default=candidates[0])

    def drop(self, ask, node, stage, *, empty=False):
        self.calls["drop"].append(node)
        drops = self._drops(ask, node, empty=empty)
        return next((drop for drop in drops if drop.stage is stage), None)

    def lacks_devices(self, ask, node):
        return DEVICE if DEVICE in self._drops(ask, node) else None

    def when_empty(self, ask, node, most):
        self.calls["when_empty"].append(node)
        drops = self._drops(ask, node, whole_list=False)
        barred = any(drop.stage is Stage.is_hypervisor for drop in drops)
        if barred or self._drops(ask, node, empty=True):
            return None
        return [
            Uncounted("servers", 1, verdict.after)
            for verdict in self._cloud.verdicts
            if verdict.node == node and verdict.drop is CAP
        ]

    def order(self, ask, nodes, preference, passes):
        scores = dict(zip(nodes, preference or (), strict=False))
        ordered = sorted(nodes, key=lambda node: -scores.get(node, 0))
        return (
            n for n in ordered if passes(n) and not self._drops(ask, n, whole_list=True)
        )

    def charge(self, ask, spot):
        assert spot.candidate in ask.candidates[spot.node]
        self.calls["charge"].append((ask.shape, spot.node))

    def expect(self, shape, node):
        self.calls["expect"].append((shape, node))

    def release(self, hold):
        self.calls["release"].append(hold)

    def members(self, group):
        return self._cloud.members.get(group.id, {})

    def _drops(self, ask, node, whole_list=None, empty=False):
        assert node in self.names
        taken = sum(charged == node for _, charged in self.calls["charge"])
        flavors = None, ask.shape.flavor.id
        return [
            verdict.drop
            for verdict in self._cloud.verdicts
            if verdict.node == node
            and whole_list in (None, verdict.whole_list)
            and verdict.flavor in flavors
            and (verdict.for_good if empty else taken >= verdict.after)
        ]


class Cloud:
    def __init__(self, *providers, verdicts=(), tagged=(), members=None):
        """Nodes come in the order given. One named ``a2`` is on the host ``A``.

        :param tagged: (node, tag) for each running server of the project
        :param members: by server group, how many of its servers each host has
        """
        self.providers = Providers(providers)
        self.names = {
            p.uuid: p.uuid[0].upper()
            for p in providers
            if p.uuid == p.root and p not in self.providers.sharing
        }
        self.verdicts, self.members = verdicts, members or {}
        self._tagged = [("project", *pair) for pair in tagged]

    def ask(self, shape, query="", candidates=None, **fields):
        size = ",".join(f"{name}:{amount}" for name, amount in shape.size.items())
        demand = PlacementQuery(f"resources={size}&{query}")
        if candidates is None:
            candidates = demand.plain_candidates(self.providers, self.names)
        return PreparedShape(shape, demand, candidates, **fields)

    def neighbours(self):
        return Neighbours(self._tagged)

    def walk(self, booking=False, **options):
        room, neighbours = Room(self.providers), self.neighbours()
        self.last = Table(self)
        return Walk(Chooser(room, neighbours, booking=booking, **options), self.last)

    def booking(self):
        return self.walk(booking=True)

    def pose(self, wanted):
        """The asks and the members for some shapes or asks."""
        asks = [
            one if isinstance(one, PreparedShape) else self.ask(one) for one in wanted
        ]
        return asks, shapes.members([ask.shape for ask in asks])

    def greedy(self, *wanted, booking=False, **options):
        return placing.greedy(self.walk(booking), *self.pose(wanted), **options)

    def exact(self, *wanted):
        return placing.exact(self.booking, *self.pose(wanted))


def nodes_of(spots):
    """In request order."""
    return [spots[number].node for number in sorted(spots)]
