"""Claim operations and changes of ground truth, interleaved with Nova's writes.

``PLACEABLE_TEST_RUNS`` and ``PLACEABLE_TEST_SEED`` search longer, or elsewhere.
"""

import collections
import dataclasses
import os

import hypothesis
import testtools
from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run
from testtools import content

from placeable_plugin.core import errors
from placeable_plugin.core.admission import quota
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import upkeep_calls
from tests.ledger import books
from tests.ledger.machine import PROJECTS, SIZES, pick
from tests.ledger.placement import new_id, shape
from tests.ledger.server_rules import NUMBER, Server, ServerRules

PROJECT = st.sampled_from(PROJECTS)
ENTRIES = st.lists(
    st.tuples(st.sampled_from(SIZES), st.integers(1, 2), st.booleans()),
    min_size=1,
    max_size=2,
)
has_claims = precondition(lambda self: self.now.claims)


class Ledger(ServerRules):
    @initialize(entries=ENTRIES, node=NUMBER)
    def start_with_held_servers_on_a_busy_cloud(self, entries, node):
        self.book("a", entries, node)
        for number in range(min(2, len(self.now.holds))):
            self.create_in_hold(number, smaller=node % 4 > 0)
        for offset in (1, 2, 2):
            self.create("b", SIZES[1 + node % 2], node + offset)
        if node % 7 < 3:
            self._create("b", node, shapes=[])
            self.change(-1, entries[:1], node // 7, adopt=True)
        if node % 5 < 1:
            self.grant("a", "cpus", 1)
            self.create("b", SIZES[1], node)
        self.act(node, 6)

    @rule(project=PROJECT, entries=ENTRIES, node=NUMBER)
    def book(self, project, entries, node):
        self._create(project, node, shapes=self._shapes(project, entries))

    @rule(
        project=PROJECT,
        dimension=st.sampled_from(list(books.DIMENSIONS)),
        slack=st.integers(-2, 5),
    )
    def grant(self, project, dimension, slack):
        """Ask for nearly all of the room that is not promised, or just too much."""
        now = self.now
        limit = now.commitment(project, dimension) - now.limit(project, dimension)
        limit += now.spare(dimension) - slack
        if limit > 0 and self._create(project, 0, limits={dimension: limit}):
            assert self.now.spare(dimension) >= 0
            self.seen["granted"] += 1
        else:
            assert limit <= 0 or slack < 0 or now.spare(dimension) < slack

    @has_claims
    @rule(number=NUMBER, entries=ENTRIES, node=NUMBER, adopt=st.booleans())
    def change(self, number, entries, node, adopt):
        claim, project = pick(self.now.claims.items(), number)
        shapes = self._shapes(project, entries)
        mine = [server for server in self.servers if server.project == project]
        if adopt and (server := pick(mine, node)):
            size = server.size if node % 2 and server.size else SIZES[2]
            shapes[0] = dataclasses.replace(shapes[0], size=size, servers=(server.id,))
        if self._write_claim(claim, project, node, shapes=shapes):
            for id_ in shapes[0].servers:
                assert self.now.hold_of(id_).claim == claim
                self.seen["adopted"] += 1

    @has_claims
    @rule(number=NUMBER, way=NUMBER)
    def reduce_or_renew(self, number, way):
        """None of these needs room, and so none is ever refused."""
        claim, project = pick(self.now.claims.items(), number)
        (stored,) = self.placement.call(calls.ListClaims(id=claim))
        kept = [dataclasses.replace(s, servers=()) for s in reversed(stored.shapes)]
        fewer = [dataclasses.replace(s, count=1) for s in kept]
        ways = [{"expires_in": 7200}, {"limits": {}}]
        if not any(one.drains for one in kept):
            ways += [{"shapes": kept}, {"shapes": fewer}, {"shapes": kept[:1]}]
        before = self.now.holds

        def action():
            write = self.placement.write_claim
            return write(claim, project, quota=None, **pick(ways, way)).claim

        assert self.step(action)
        assert all(before[id_].node == h.node for id_, h in self.now.holds.items())

    @has_claims
    @rule(number=NUMBER, way=st.sampled_from(["delete", "expire", "expire and sweep"]))
    def end(self, number, way):
        claim, project = pick(self.now.claims.items(), number)

        def action():
            if way == "delete":
                self.placement.call(calls.EndClaim(claim))
            else:
                self.placement.expire(claim)
            if "sweep" in way:
                self.placement.call(
                    upkeep_calls.BeginUpkeep("worker", 0, 60, number % 2 * 3600)
                )
            return True

        used = self.now.used
        self.step(action)
        assert claim not in self.now.claims and self.now.used == used
        assert not self._write_claim(claim, project, 0, expires_in=60), "it revived"

    @precondition(lambda self: self.servers)
    @rule(number=NUMBER, node=NUMBER)
    def drain(self, number, node):
        server = pick(self.servers, number)
        if server.node not in (None, pick(self.nodes, node)) and not server.source:
            shapes = [shape(server.size, server.project, drains=server.id)]
            if self._create("b", node, shapes=shapes, drain_host="host"):
                self._move(server, 0, pick(self.nodes, node))
                self.seen["drained"] += 1

    @precondition(lambda self: self.now.holds)
    @rule(number=NUMBER, node=NUMBER, rebook=st.booleans())
    def tend(self, number, node, rebook):
        hold = pick(self.now.holds.values(), number)
        size = self.now.shapes[hold.claim][hold.entry]["size"]
        to = (
            self._placed(hold.entry, pick(self.nodes, node), size) if node % 2 else None
        )
        move = upkeep_calls.Relocation(hold.id, hold.node, "disabled", to)
        if self.step(
            lambda: self._call(self.placement.call, upkeep_calls.RelocateHolds([move]))
        ):
            assert hold.available, "upkeep took a hold from its server"
        if rebook and self._write_claim(hold.claim, hold.project, node, rebook=True):
            assert not self.now.holds[hold.id].displaced
            self.seen["rebooked"] += 1

    @rule(number=NUMBER, change=st.integers(-6, 6))
    def change_ground_truth(self, number, change):
        (provider, name), total = pick(self._inventories(), number)

        def action():
            if change % 3 == 0:
                node = pick(self.nodes, number)
                traits = (
                    [] if node in self.now.disabled else ["COMPUTE_STATUS_DISABLED"]
                )
                self.placement.put_part(node, "traits", traits)
            else:
                self.placement.set_total(provider, name, max(1, total + change))
            return True

        self.step(action, ground_truth=True)

    @has_claims
    @rule(project=PROJECT, cores=st.integers(0, 8))
    def trim(self, project, cores):
        call = upkeep_calls.EnforceQuota(
            project, {"cores": quota.Allowance(cores, 0)}, grace=0
        )
        bindings = self.now.bindings
        self.step(lambda: self._call(self.placement.call, call))
        assert bindings == self.now.bindings

    def teardown(self):
        """Whatever has happened, each available hold can still be consumed."""
        for hold in list(self.now.holds.values()):
            if hold.available:
                self.consume(Server(new_id(), hold.project, {}), hold)

    def _inventories(self):
        keys = [key for node in self.nodes for key in self.on(node, SIZES[3])]
        return [(key, self.now.capacity[key]) for key in keys]

    def _shapes(self, project, entries):
        return [shape(s, project, count=n, spread=spread) for s, n, spread in entries]

    def _placed(self, entry, node, size):
        return calls.Placed(entry, node, books.nested(self.on(node, size)))

    def _call(self, function, *args, **kwargs):
        try:
            return function(*args, **kwargs) or True
        except errors.Error as error:
            assert error.code in (404, 409, 507), error.to_dict()
            self.seen[error.reason] += 1
            return False

    def _create(self, project, node, **fields):
        id_ = new_id()
        fields |= {"name": id_, "fingerprint": id_, "expires_in": 3600}
        if done := self._write_claim(id_, project, node, **fields):
            dump = self.placement.dump()
            assert not self.placement.write_claim(id_, project, **fields).created
            assert dump == self.placement.dump(), "a repeat booked more"
        return done

    def _write_claim(self, claim, project, node, **fields):
        """Place blindly, as a scheduler with a stale snapshot might."""

        def write():
            written = self.placement.write_claim(claim, project, **fields)
            if need := written.missing:
                entries = collections.Counter(dict(enumerate(need.wanted))).elements()
                placed = [
                    self._placed(e, pick(self.nodes, node + i), need.shapes[e].size)
                    for i, e in enumerate(entries)
                ]
                written = self.placement.write_claim(
                    claim, project, placed=placed, **fields
                )
            return written

        listed = [s for one in fields.get("shapes", ()) for s in one.servers]
        return self.step(
            lambda: (written := self._call(write)) and written.claim,
            binds=listed,
            new_work=True,
        )


class TestMachine(testtools.TestCase):
    def test_no_order_of_writes_breaks_a_promise(self):
        settings = hypothesis.settings(
            max_examples=int(os.environ.get("PLACEABLE_TEST_RUNS", 20)),
            stateful_step_count=20,
            deadline=None,
            database=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        seed = hypothesis.seed(int(os.environ.get("PLACEABLE_TEST_SEED", 1)))
        run(seed(Ledger), settings=settings)
        self.addDetail("outcomes", content.json_content(Ledger.seen))
        self.assertLessEqual(
            {"consumed", "built", "followed", "reverted"}, set(Ledger.seen)
        )
