"""Every write that Nova makes to Placement, in each order that a server allows."""

import collections
import dataclasses
import random

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from placeable_plugin.core.protocol import upkeep_calls
from tests.ledger import books
from tests.ledger.machine import PROJECTS, SIZES, Cloud, pick
from tests.ledger.placement import new_id

# Hypothesis favours small numbers, which would all choose alike.
NUMBER = st.integers(0, 2**16).map(lambda seed: random.Random(seed).randrange(5040))
NOTHING = collections.Counter()


@dataclasses.dataclass
class Server:
    id: str
    project: str
    size: dict
    node: str | None = None
    migration: str | None = None
    #: Its node and size before the move or evacuation that is under way.
    source: tuple | None = None


class ServerRules(Cloud):
    def __init__(self):
        super().__init__()
        self.servers = []

    @rule(project=st.sampled_from(PROJECTS), size=st.sampled_from(SIZES), node=NUMBER)
    def create(self, project, size, node):
        self.servers.append(server := Server(new_id(), project, size))
        self._build(server, pick(self.nodes, node))

    @precondition(lambda self: self.now.holds)
    @rule(number=NUMBER, smaller=st.booleans())
    def create_in_hold(self, number, smaller):
        hold = pick(self.now.holds.values(), number)
        self.servers.append(server := Server(new_id(), hold.project, {}))
        self.consume(server, hold, smaller)

    @precondition(lambda self: self.servers)
    @rule(number=NUMBER, acts=st.integers(3, 8))
    def act(self, number, acts):
        """Take one server a few steps further through its life."""
        dice = random.Random(f"{number} {len(self.stamps)}")
        held = [server for server in self.servers if self.now.hold_of(server.id)]
        server = dice.choice(held * 8 + self.servers)
        for _ in range(acts):
            if server.migration and server.node:
                options = [self._confirm] * 4 + [self._revert] * 2
                options += [self._fail_precheck, self._move_again, self._audit]
            elif server.migration:
                options = [self._claim_destination] * 3 + [self._revert]
            elif server.source:
                options = [self._upkeep_follows, self._end_evacuation]
            elif server.node:
                options = [self._move] * 4 + [self._evacuate, self._delete]
            else:
                options = [self._unshelve]
            dice.choice(options)(server, dice.randrange(5040))

    def consume(self, server, hold, smaller=False):
        amounts = collections.Counter(
            {key: 1 if smaller else n for key, n in hold.amounts.items()}
        )
        if hold.displaced:
            amounts = self.on(self.nodes[0], SIZES[0])
        # Ground truth may have left Placement itself without the capacity.
        possible = all(
            self.now.used[key] + n <= self.now.capacity.get(key, 0)
            for key, n in amounts.items()
        )
        should = hold.available and not hold.drains and possible
        done = self._put(server, amounts, holds=[hold.id], new_work=True)
        assert done == should, f"consuming {hold} gave {done}"
        if done:
            assert self.now.holds[hold.id].server == server.id
            server.node = hold.node
        server.size = {name: n for (_, name), n in amounts.items()}
        self.seen["consumed" if done else "hold refused"] += 1

    def _put(self, server, amounts, consumer=None, holds=None, **checks):
        return self._write(
            lambda: self.placement.put(
                consumer or server.id, server.project, books.nested(amounts), holds
            ),
            binds=[server.id] if holds else [],
            **checks,
        )

    def _write(self, send, **checks):
        def action():
            response = send()
            assert response.status_code in (204, 409), response.text
            assert "concurrent_update" not in response.text
            return response.status_code == 204

        return self.step(action, **checks)

    def _build(self, server, node):
        amounts = self.on(node, server.size)
        fits, barred = self.now.fits(amounts), self.floors_bar(server.project, amounts)
        done = self._put(server, amounts, new_work=True)
        assert done or barred or not fits, "a create with room was refused"
        server.node = node if done else None
        self.seen["built" if done else "barred by floors" if fits else "no room"] += 1

    def _unshelve(self, server, choice):
        """As after a reschedule, the same uuid comes back, often to the same node."""
        mine = [h for h in self.now.holds.values() if h.project == server.project]
        if mine and choice % 3 == 0:
            self.consume(server, pick(mine, choice // 3))
        else:
            self._build(server, pick(self.nodes, choice // 3))

    def _delete(self, server, choice):
        node, server.node = server.node, None
        if choice % 2:
            assert self._put(server, NOTHING), "a reclaim was refused"
        else:
            self._remove(server.id)
        assert not self.now.hold_of(server.id)
        if choice % 3:
            self._build(server, node)

    def _remove(self, consumer):
        path = f"/allocations/{consumer}"
        assert self._write(lambda: self.placement.request("DELETE", path))

    def _hand_over(self, server, giver, taker):
        amounts = books.nested(self.now.allocations[giver])
        hold = self.now.hold_of(server.id)
        responses = []

        def send():
            responses.append(
                self.placement.hand_over(giver, taker, server.project, amounts)
            )
            return responses[0]

        done = self._write(send)
        # Placement has its own say about a node that is over its capacity.
        assert done or "placeable." not in responses[0].text, responses[0].text
        assert done or any(self.now.used[k] > n for k, n in self.now.capacity.items())
        return done, hold

    def _move(self, server, choice, node=None):
        migration = new_id()
        self.migrations[migration] = server.id
        done, hold = self._hand_over(server, server.id, migration)
        assert hold == self.now.hold_of(server.id), "a hand-over disturbed a hold"
        if done:
            server.migration, server.source = migration, (server.node, server.size)
            server.node = None
            self._claim_destination(server, choice, node)
        return done

    def _claim_destination(self, server, choice, node=None):
        source, was = server.source
        others = [other for other in self.nodes if other != source]
        node = node or pick([*others, *others, source], choice)
        size = pick([was] * 4 + list(SIZES), choice // 5)
        grows = any(size[name] > was[name] for name in books.DIMENSIONS.values())
        amounts = self.on(node, size)
        fits = self.now.fits(amounts)
        if self._put(server, amounts, new_work=grows):
            server.node, server.size = node, size
            self._check_drained(server, node)
        else:
            assert grows or not fits, "a plain move with room was refused"

    def _check_drained(self, server, node):
        assert (server.id, node) not in {
            (hold.drains, hold.node)
            for hold in self.now.holds.values()
            if not hold.displaced
        }

    def _fail_precheck(self, server, choice):
        assert self._put(server, NOTHING)
        server.node = None

    def _confirm(self, server, choice):
        if choice % 3 == 0 and (free := self.now.room((server.node, "VCPU"))) > 0:
            # A neighbour takes the room that the hold would need in order to follow.
            self.create("b", {**SIZES[0], "VCPU": free}, self.nodes.index(server.node))
        hold = self.now.hold_of(server.id)
        assert self._put(server, NOTHING, server.migration), "a confirm was refused"
        server.migration = server.source = None
        self._check_followed(server, hold)

    def _move_again(self, server, choice):
        """The next move begins before the last one has released its source."""
        first, node, hold = server.migration, server.node, self.now.hold_of(server.id)
        if self._move(server, choice):
            assert self._put(server, NOTHING, first), "a confirm was refused"
            if hold and (hold := self.now.hold_of(server.id)):
                assert hold.node in (node, server.node)

    def _revert(self, server, choice):
        done, hold = self._hand_over(server, server.migration, server.id)
        if done:
            server.node, server.size = server.source
            server.migration = server.source = None
            if hold and hold.node == server.node:
                assert self.now.holds[hold.id].server == server.id
            self.seen["reverted"] += 1

    def _audit(self, server, choice):
        """A server is deleted in mid-move, in either order, unseen by the guard."""
        consumers = [server.id, server.migration]
        for consumer in consumers if choice % 2 else consumers[::-1]:
            self._remove(consumer)
        server.node = server.migration = server.source = None

    def _evacuate(self, server, choice):
        node = pick([node for node in self.nodes if node != server.node], choice)
        had = self.now.allocations[server.id]
        both = had | self.on(node, server.size)
        fits = self.now.fits(both - had) and all(self.now.room(k) >= 0 for k in had)
        if self._put(server, both):
            server.source, server.node = (server.node, server.size), node
            self._check_drained(server, node)
        else:
            assert not fits, "an evacuation with room was refused"

    def _upkeep_follows(self, server, choice):
        if not (hold := self.now.hold_of(server.id)):
            return

        def action():
            call = self.placement.call
            if not call(upkeep_calls.FollowServer(hold.id, server.id, server.node)):
                call(
                    upkeep_calls.RelocateHolds(
                        [upkeep_calls.Relocation(hold.id, hold.node, "evacuated", None)]
                    )
                )
            return True

        self.step(action)
        after = self.now.holds[hold.id]
        assert after.displaced or (after.node, after.server) == (server.node, server.id)

    def _end_evacuation(self, server, choice):
        node = server.node if choice % 3 else server.source[0]
        hold, amounts = self.now.hold_of(server.id), self.on(node, server.size)
        if self._put(server, amounts):
            server.node, server.source = node, None
            self._check_followed(server, hold)
        else:
            assert any(self.now.used[key] > self.now.capacity[key] for key in amounts)

    def _check_followed(self, server, before):
        if not before:
            return
        now, hold = self.now, self.now.holds[before.id]
        if hold.server:
            assert hold.node == server.node
            self.seen["followed" if hold.node != before.node else "stayed"] += 1
            return
        assert hold.node == before.node != server.node
        size = {name: n for (_, name), n in before.amounts.items()}
        rest = self.on(server.node, size) - now.allocations[server.id]
        crowded = now.shapes[hold.claim][hold.entry]["spread"] and any(
            (other.claim, other.entry, other.node)
            == (hold.claim, hold.entry, server.node)
            for other in now.holds.values()
        )
        lacks = any(n > now.room(key) + hold.held[key] for key, n in rest.items())
        assert crowded or lacks, "a hold with room did not follow its server"
        self.seen["left without room" if hold.displaced else "left behind"] += 1
