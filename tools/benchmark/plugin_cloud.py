"""The cloud with the plugin, and the calls that only it has."""

import collections
import contextlib
import itertools
import threading
import uuid

from nova.scheduler import host_manager

from benchmark.cloud import SMALL, Cloud, timed
from benchmark.workload import DISK, GB
from placeable_plugin.core.admission.check import Ceilings
from placeable_plugin.core.model.shape import Flavor, Shape
from placeable_plugin.core.protocol import ledger_calls, wire
from placeable_plugin.nova_adapter.hosts.host_cache import HostCache
from placeable_plugin.scheduler import cloud
from placeable_plugin.scheduler.upkeep import passes

ROOT = "/os-placeable"
PROJECTS = 50
FLOODERS = 8
GROWTH = 25
DAY = 86400


def shapes(sizes):
    counts = collections.Counter(sizes)
    return [
        {"flavor": size.flavor_id, "count": count} for size, count in counts.items()
    ]


class PluginCloud(Cloud):
    def fill_with_holds(self, count, large=0):
        """Give other projects this many holds, and ``self.large`` that many more.

        They go straight to the ledger, on each node in turn while it has room.
        """
        free = {
            n.name: min(
                n.cpus - n.dedicated_cpus - n.used("cpus"),
                (n.memory - n.used("memory")) // GB,
            )
            - 4
            for n in self.workload.nodes
        }
        slots = (
            name
            for turn in range(max(free.values()))
            for name in free
            if free[name] > turn
        )
        self.owner = self.admin.new_user()
        # Upkeep checks quota only for claims that came with the API's settings.
        self._release(self.owner, self._book(self.owner, [{"flavor": "m1.tiny"}]))
        query = "SELECT quota_settings FROM placeable_claims"
        ((self.quota_settings,),) = self.sandbox.sql("placement", query)
        if large:
            nodes = list(itertools.islice(slots, large))
            self.large = self._book_at(self.owner.project_id, nodes)
        for number, start in enumerate(range(0, count, 100)):
            nodes = list(itertools.islice(slots, min(100, count - start)))
            if not nodes:
                raise SystemExit(f"the nodes have no room for {count} holds")
            self._book_at(f"{number % PROJECTS:032x}", nodes)

    def spread_holds(self, size, count):
        """Give another project one hold of this size on each of ``count`` nodes."""
        shape = {"flavor": size.flavor_id, "spread": True}
        claim = self._book(self.owner, [{**shape, "count": 1}])
        # The claim grows in steps, because a tenant's walk has a time limit.
        for total in (*range(GROWTH, count, GROWTH), count):
            body = {"claim": {"shapes": [{**shape, "count": total}], "expires_in": DAY}}
            answer = self.owner.compute.put(f"{ROOT}/claims/{claim['id']}", body)
            claim = answer.ok()["claim"]
        assert len({hold["host_id"] for hold in claim["holds"]}) == count

    def ask(self, asked, *, fits):
        seconds, answer = timed(
            self.tenant.compute.post, f"{ROOT}/placement", {"shapes": asked}
        )
        assert answer.ok()["fits"] is fits, answer.text
        return seconds

    def too_many(self, count):
        """Members alike, of a size that half as many nodes have the memory for."""
        held = dict(self.sandbox.sql("placement", _HELD_MEMORY))
        free = sorted(
            (
                n.memory - n.used("memory") - int(held.get(self.uuids[n.name], 0))
                for n in self.workload.nodes
            ),
            reverse=True,
        )
        memory = max(free[count // 2], free[0] // 2) + 1
        return [{"cpus": 2, "memory": memory, "disk": DISK, "count": count}]

    def book(self, asked):
        seconds, claim = timed(self._book, self.tenant, asked)
        self._release(self.tenant, claim)
        return seconds

    @contextlib.contextmanager
    def holding(self, size):
        """Yield a caller whose project has eight holds of this size."""
        holder = self.sandbox.caller("tenant-b")
        claim = self._book(holder, shapes([size] * 8))
        yield holder
        events = holder.compute.get(f"{ROOT}/events?claim_id={claim['id']}").ok()
        assert any(event["type"] == "consumed" for event in events["events"])
        self._release(holder, claim)

    @contextlib.contextmanager
    def flood(self):
        """Several clients ask about eight members, each as fast as it is answered."""
        over = threading.Event()
        flooder, body = (
            self.owner,
            {"shapes": shapes(self.workload.batch(8)), "use_holds": False},
        )

        def ask():
            while not over.is_set():
                assert flooder.compute.post(f"{ROOT}/placement", body).status in (
                    200,
                    429,
                )

        threads = [threading.Thread(target=ask) for _ in range(FLOODERS)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            over.set()
            for thread in threads:
                thread.join()

    def show_large(self):
        return self._time(self.owner.compute.get, f"{ROOT}/claims/{self.large}")

    def renew_large(self):
        body = {"claim": {"expires_in": DAY}}
        return self._time(self.owner.compute.put, f"{ROOT}/claims/{self.large}", body)

    def report(self, name):
        return self._time(self.admin.compute.get, f"{ROOT}/{name}")

    def upkeep(self):
        """Return a function that times a pass, run in this process."""
        kept = cloud.Cloud(HostCache(host_manager.HostManager()))
        upkeep = passes.Upkeep(kept, "bench")

        def idle_pass():
            # A worker's own requests would have kept it up with the other calls.
            self.sandbox.sql("placement", _TAKE_LEASE)
            upkeep.run()
            self.churn()
            self.sandbox.sql("placement", _TAKE_LEASE)
            return timed(upkeep.run)[0]

        return idle_pass

    @staticmethod
    def _time(call, *args):
        seconds, answer = timed(call, *args)
        answer.ok()
        return seconds

    def _book(self, caller, asked):
        id_ = str(uuid.uuid4())
        claim = {"id": id_, "name": id_, "expires_in": 3600, "shapes": asked}
        return caller.compute.post(f"{ROOT}/claims", {"claim": claim}).ok()["claim"]

    def _release(self, caller, claim):
        caller.compute.delete(f"{ROOT}/claims/{claim['id']}").ok()

    def _book_at(self, project_id, nodes):
        declared = {"cpus": 1, "memory": GB, "disk": DISK, "count": len(nodes)}
        shape = Shape(
            Flavor(None, "", 1, GB, DISK),
            SMALL,
            project_id,
            count=len(nodes),
            declared=declared,
        )
        roots = [self.uuids[name] for name in nodes]
        id_ = str(uuid.uuid4())
        write = ledger_calls.WriteClaim(
            id_,
            project_id,
            Ceilings(1000, 1000, 100),
            fingerprint=id_,
            name=id_,
            shapes=[shape],
            expires_in=DAY,
            quota_settings=self.quota_settings,
            placed=[ledger_calls.Placed(0, root, {root: SMALL}) for root in roots],
        )
        self.service.placement.post(write.path(), wire.encode(write)).ok()
        return id_


_TAKE_LEASE = """UPDATE placeable_leases
    SET holder = 'bench', until = UTC_TIMESTAMP() + INTERVAL 30 SECOND"""
_HELD_MEMORY = """SELECT provider, SUM(amount) FROM placeable_amounts
    WHERE resource_class = 'MEMORY_MB' GROUP BY provider"""
