"""Tenants who start their batches on a sandbox, and what becomes of each."""

import collections
import dataclasses
import functools
import itertools

from tests.campaigns.replay.azure import Batch, Server
from tests.functional import plugin

_USED = """SELECT a.consumer_id, a.used FROM allocations a
    JOIN resource_classes c ON c.id = a.resource_class_id WHERE c.name = 'VCPU'"""


@dataclasses.dataclass
class Fate:
    batch: Batch
    #: False if its booking was refused. It then sends no create.
    sent: bool = True
    #: The ids of its servers that became active.
    built: list[str] = dataclasses.field(default_factory=list)

    @property
    def whole(self):
        return len(self.built) == len(self.batch)

    @property
    def half_built(self):
        return bool(self.built) and not self.whole

    @property
    def failed_creates(self):
        return len(self.batch) - len(self.built) if self.sent else 0


@dataclasses.dataclass
class Step:
    """The cloud once one step's creates have ended."""

    fates: list[Fate]
    #: The shares of all vCPUs that Placement has allocated: to any server, and to
    #: those of whole batches.
    used: float
    used_by_whole: float


class ReplayTestCase(plugin.PluginTestCase):
    def replay(self, trace, nodes, *, booking):
        """Empty the cloud, and yield a `Step` for each list of batches."""
        capacity = sum(node.cpus for node in self.nodes(*nodes))
        # A step's batches are different tenants', so each has a project to itself.
        projects = [self.new_project() for _ in range(max(map(len, trace)))]
        self._flavor = functools.cache(self.flavor)
        self._ending = collections.defaultdict(list)
        whole = set()
        for now, batches in enumerate(trace):
            for project, server_id in self._ending.pop(now, ()):
                self.delete(project, server_id)
            fates = dict(zip(projects, map(Fate, batches), strict=False))
            claims = self._book_all(fates) if booking else {}
            self._create_all(fates, now)
            for project, claim in claims.items():
                self.assertTrue(fates[project].whole, fates[project])
                self.assert_counts(claim, consumed=len(fates[project].batch))
                # Or each delete would give its room back to the claim.
                self.release(project, claim)
            whole.update(*(fate.built for fate in fates.values() if fate.whole))
            rows = self.sandbox.sql("placement", _USED)
            yield Step(
                list(fates.values()),
                sum(used for _, used in rows) / capacity,
                sum(used for server_id, used in rows if server_id in whole) / capacity,
            )

    def _book_all(self, fates):
        claims = {}
        for project, fate in fates.items():
            counts = collections.Counter(map(self._flavor_of, fate.batch))
            shapes = ({"flavor": flavor, "count": n} for flavor, n in counts.items())
            answer = self.post_claim(project, *shapes)
            fate.sent = answer.status == 201
            if fate.sent:
                claims[project] = answer.json["claim"]
            else:
                self.assert_error(answer, 507, reason="does_not_fit")
        return claims

    def _create_all(self, fates, now):
        """The tenants take turns, one plain create each, in the trace's order."""
        queues = (
            [(project, server) for server in fate.batch]
            for project, fate in fates.items()
            if fate.sent
        )
        turns = itertools.chain.from_iterable(itertools.zip_longest(*queues))
        for project, server in filter(None, turns):
            made = self.create(project, self._flavor_of(server), expect=None)
            if made["status"] == "ACTIVE":
                fates[project].built.append(made["id"])
                self._ending[now + server.lifetime].append((project, made["id"]))
            else:
                self.assertIn(" stage=sufficient_", made["fault"]["message"])

    def _flavor_of(self, server: Server):
        return self._flavor(server.cpus, server.memory)
