"""Races, locks and schema, on the database that production uses."""

import collections
import concurrent.futures
import functools
import urllib.parse
import uuid

import msgspec
import sqlalchemy as sa

from placeable_plugin.core.admission.check import Ceilings
from placeable_plugin.core.model.shape import Flavor, Shape
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol.allocation_key import KEY
from tests.campaigns.load.timing import at_once
from tests.functional import plugin
from tests.functional.plugin import ROOT, shape
from tests.ledger import drift


def new_id():
    return str(uuid.uuid4())


def statuses(answers):
    return collections.Counter(answer.status for answer in answers)


class MariaDBTestCase(plugin.PluginTestCase):
    backend = "servers"
    placements = 2
    # A slow machine must not turn a queue of bookings into 429s.
    options = ("placeable.max_walk_wait=150", "placeable.scheduler_timeout=10")

    def sql(self, statement, **parameters):
        return self.sandbox.sql("placement", statement, **parameters)

    def allocate(self, provider, cpus, consumer=None, holds=None, **fields):
        body = {
            "allocations": {provider: {"resources": {"VCPU": cpus}}},
            "project_id": "writer",
            "user_id": "writer",
            "consumer_generation": None,
            "consumer_type": "INSTANCE",
            **fields,
        }
        if holds:
            body[KEY] = {"holds": holds, "required": True}
        return self.service.placement.put(f"/allocations/{consumer or new_id()}", body)

    def hold(self, provider, cpus, project="holder"):
        """Book straight into the ledger, as a scheduler does after its walk."""
        id_, size = new_id(), {"VCPU": cpus}
        call = calls.WriteClaim(
            *(id_, project, Ceilings(1000, 1000, 100)),
            fingerprint=id_,
            name=id_,
            expires_in=3600,
            shapes=[Shape(Flavor(None, "", cpus, 1, 0), size, project)],
            placed=[calls.Placed(0, provider, {provider: size})],
        )
        path = call.path()
        return self.service.placement.post(path, msgspec.json.encode(call))

    def assert_held(self, answer):
        self.assertEqual(409, answer.status, answer.text)
        self.assertEqual("placeable.room_held", answer.json["errors"][0]["code"])


class TestGuardOnMariaDB(MariaDBTestCase):
    def test_twelve_rivals_for_room_for_four_get_exactly_four(self):
        for turn in range(20):
            provider = self.add_provider(f"round-{turn}", VCPU=4)
            # Some rounds have writers alone, which is where stock Placement oversells.
            bookers = turn % 4 * 2
            jobs = [functools.partial(self.allocate, provider, 1)] * (12 - bookers)
            jobs += [
                functools.partial(self.hold, provider, 1, f"p{i}")
                for i in range(bookers)
            ]
            found = statuses(at_once(jobs))
            self.assertEqual(
                (4, 8), (found[200] + found[204], found[409] + found[507]), found
            )
            ((taken,),) = self.sql(
                "SELECT (SELECT COUNT(*) FROM placeable_amounts WHERE provider = uuid)"
                " + (SELECT COUNT(*) FROM allocations"
                "    WHERE resource_provider_id = r.id)"
                " FROM resource_providers r WHERE r.uuid = :uuid",
                uuid=provider,
            )
            self.assertEqual(4, taken)

    def test_rivals_for_holds_each_get_a_different_one(self):
        provider = self.add_provider("node", VCPU=16)
        claims = [
            self.hold(provider, 1, "writer").ok()["result"]["claim"] for _ in range(4)
        ]
        holds = [claim["holds"][0]["id"] for claim in claims]
        answers = at_once([lambda: self.allocate(provider, 1, holds=holds)] * 8)
        self.assertEqual({204: 4, 409: 4}, statuses(answers))
        self.assertEqual(
            self.sql("SELECT consumer_id FROM allocations ORDER BY 1"),
            self.sql("SELECT server_id FROM placeable_holds ORDER BY 1"),
        )

    def test_rivals_on_different_nodes_cannot_share_out_a_floor(self):
        providers = [self.add_provider(f"node-{i}", VCPU=1) for i in range(8)]
        self.book(self.admin, limits={"cpus": 5})
        jobs = [functools.partial(self.allocate, p, 1) for p in providers[:4]]
        jobs += [functools.partial(self.hold, p, 1, p) for p in providers[4:]]
        found = statuses(at_once(jobs))
        self.assertEqual(
            (3, 5), (found[200] + found[204], found[409] + found[507]), found
        )

    def test_a_refused_write_leaves_the_earlier_allocation(self):
        first, second = (
            self.add_provider(name, VCPU=4) for name in ("first", "second")
        )
        server = new_id()
        self.allocate(first, 2, server).ok()
        self.hold(second, 3).ok()
        before = (
            self.sql("SELECT * FROM allocations"),
            self.sql("SELECT * FROM consumers"),
        )
        self.assert_held(self.allocate(second, 2, server, consumer_generation=1))
        for status, answer in (
            (409, self.allocate(first, 5, server, consumer_generation=1)),
            (409, self.allocate(first, 1, server, consumer_generation=7)),
            (409, self.allocate(first, 5)),
            (400, self.allocate(new_id(), 1, server, consumer_generation=1)),
        ):
            self.assertEqual(status, answer.status, answer.text)
            self.assertNotIn("placeable", answer.text)
        self.assertEqual(
            before,
            (
                self.sql("SELECT * FROM allocations"),
                self.sql("SELECT * FROM consumers"),
            ),
        )

    def test_a_race_to_create_a_row_of_placements_is_invisible(self):
        providers = [self.add_provider(f"node-{i}", VCPU=64) for i in range(6)]
        self.allocate(providers[0], 1).ok()
        for turn in range(2):
            for field in ("project_id", "user_id", "consumer_type"):
                new = {field: f"NEW_{uuid.uuid4().hex.upper()}"}
                jobs = [
                    functools.partial(self.allocate, p, 1, **new) for p in providers
                ]
                self.assertEqual({204: 6}, statuses(at_once(jobs)), (turn, field))
            server = new_id()
            jobs = [functools.partial(self.allocate, p, 1, server) for p in providers]
            self.assertEqual({204: 1, 409: 5}, statuses(at_once(jobs)))
            self.assertEqual(1, len(self.allocations(server)))

    def test_a_deadlock_is_retried_from_the_top_with_a_fresh_view(self):
        provider, server = self.add_provider("node", VCPU=4), new_id()
        self.allocate(provider, 1, server).ok()
        self.hold(provider, 3).ok()
        self.sql("UPDATE placeable_amounts SET amount = 0")

        def is_blocked():
            return any(
                "UPDATE consumers" in (row.Info or "")
                for row in self.sql("SHOW PROCESSLIST")
            )

        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            with self.sandbox.backend.engine("placement").begin() as rival:
                # InnoDB rolls back whichever transaction has written less.
                for _ in range(100):
                    rival.execute(
                        sa.text("UPDATE placeable_amounts SET amount = amount + 1")
                    )
                rival.execute(sa.text("UPDATE placeable_amounts SET amount = 3"))
                rival.execute(sa.text("SELECT * FROM consumers LOCK IN SHARE MODE"))
                write = pool.submit(
                    self.allocate, provider, 4, server, consumer_generation=1
                )
                self.wait_for(is_blocked)
                rival.execute(sa.text("SELECT * FROM resource_providers FOR UPDATE"))
            self.assert_held(write.result())
        self.assertEqual({"node": {"VCPU": 1}}, self.allocations(server))

    def test_only_an_admin_or_a_service_may_call_the_ledger(self):
        path = calls.ListClaims.path()
        callers = (self.anonymous, self.tenant_a, self.admin, self.service)
        self.assertEqual(
            [401, 403, 200, 200], [c.placement.post(path, {}).status for c in callers]
        )

    def test_the_guard_can_be_suspended_and_resumed(self):
        provider = self.add_provider("node", VCPU=4)
        self.hold(provider, 4).ok()
        manage = self.sandbox.placeable_manage
        manage("guard", "suspend", "--for", "1h").check_returncode()
        self.allocate(provider, 1).ok()
        self.assertEqual(409, self.allocate(provider, 4).status)
        manage("guard", "resume").check_returncode()
        self.assert_held(self.allocate(provider, 1))

    def test_a_second_sync_keeps_the_schema_and_the_claims(self):
        self.hold(self.add_provider("node", VCPU=4), 4).ok()
        self.sandbox.placeable_manage("db", "sync").check_returncode()
        self.assertEqual(
            [], drift.differences(self.sandbox.backend.engine("placement"))
        )
        self.assertEqual(1, len(self.sql("SELECT * FROM placeable_holds")))


class TestClaimsOnMariaDB(MariaDBTestCase):
    def book_at_once(self, count, **fields):
        a, one = self.tenant_a, shape(2, 2)
        return at_once(
            [
                functools.partial(
                    self.post_claim, a, one, **{"name": new_id(), **fields}
                )
                for _ in range(count)
            ]
        )

    def set_cores(self, cores):
        path = f"/os-quota-sets/{self.tenant_a.project_id}"
        self.admin.compute.put(path, {"quota_set": {"cores": cores}}).ok()

    def test_twenty_bookings_at_once_succeed_with_exactly_the_room_and_quota(self):
        self.nodes("10x4:4096:100")
        self.set_cores(40)
        self.assertEqual({201: 20}, statuses(self.book_at_once(20)))
        self.assertFalse(self.ask(self.tenant_b, shape(1, 1))["fits"])

    def test_twenty_bookings_at_once_never_pass_quota(self):
        self.nodes("10x8:8192:100")
        self.set_cores(15)
        self.assertEqual({201: 7, 403: 13}, statuses(self.book_at_once(20)))

    def test_simultaneous_repeats_book_once_even_with_room_for_only_one(self):
        self.nodes("1x2:2048:100")
        self.set_cores(2)
        answers = self.book_at_once(8, id=new_id(), name="once")
        self.assertEqual({201: 1, 200: 7}, statuses(answers))
        self.assertEqual(1, len({answer.text for answer in answers}))
        self.assertEqual(1, len(self.events(self.tenant_a)))

    def test_of_simultaneous_writes_one_gets_the_name_and_one_the_etag(self):
        self.nodes("1x32:32768:100")
        answers = self.book_at_once(6, name="one")
        self.assertEqual({201: 1, 409: 5}, statuses(answers))
        (won,) = (answer for answer in answers if answer.status == 201)
        put = functools.partial(
            self.put_claim,
            self.tenant_a,
            won.json["claim"],
            {"If-Match": won.headers["ETag"]},
        )
        jobs = [functools.partial(put, shapes=[shape(2, 2, n)]) for n in range(2, 8)]
        self.assertEqual({200: 1, 412: 5}, statuses(at_once(jobs)))

    def test_simultaneous_writes_without_an_etag_all_succeed(self):
        self.nodes("1x32:32768:100")
        claim = self.book(self.tenant_a, shape(1, 1))
        put = functools.partial(self.put_claim, self.tenant_a, claim)
        jobs = [functools.partial(put, shapes=[shape(n, 2)]) for n in range(2, 6)]
        jobs += [functools.partial(put, expires_in=7200)] * 2
        self.assertEqual({200: 6}, statuses(at_once(jobs)))
        self.assert_counts(claim, available=1)

    def test_names_are_kept_and_compared_exactly(self):
        self.nodes("1x32:32768:100")
        a = self.tenant_a
        names = [
            "ci",
            "CI",
            "ci ",
            "c\xed",
            "%",
            "'; --",
            "\U0001f680" * 255,
            "\U0001f681",
        ]
        match = {"metadata": {"\U0001f680": "\U0001f681"}}
        for name in names:
            self.book(a, shape(1, 1, tags=["\U0001f680"]), name=name, match=match)
        for name in names:
            query = urllib.parse.urlencode({"name": name})
            (claim,) = a.compute.get(f"{ROOT}/claims?{query}").ok()["claims"]
            self.assert_fields(claim, name=name, match=match)

    def test_renewing_shrinking_and_deleting_need_no_scheduler(self):
        self.nodes("1x8:8192:100")
        a = self.tenant_a
        claim = self.book(a, shape(2, 2, 3), shape(1, 1))
        other = self.book(a, shape(1, 1))
        self.sandbox.kill("scheduler")
        self.put_claim(a, claim, expires_in=7200).ok()
        self.put_claim(a, claim, shapes=[shape(1, 1), shape(2, 2)]).ok()
        answer = self.put_claim(a, claim, shapes=[shape(2, 2, 2)], expires_in=600)
        self.assert_error(answer, 503, transient=True)
        self.assert_counts(claim, available=2)
        self.release(a, other)

        # The growth is still in the broker, and must not undo what came after it.
        renewed = self.put_claim(a, claim, expires_in=86400).ok()["claim"]
        self.sandbox.start("scheduler")
        self.wait_for(lambda: 'write_claim" status: 409' in self.log("placement"))
        self.assertEqual(renewed, self.show(claim, a))
