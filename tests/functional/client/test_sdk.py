"""The SDK, from an ordinary openstacksdk connection."""

import datetime
import threading
import time
import unittest
import uuid

from openstack import exceptions as sdk_exceptions

from placeable_plugin import client
from placeable_plugin.client import exceptions
from tests.functional import clients
from tests.functional.base import Node, Resident
from tests.functional.plugin import shape

WHOLE_NODE = {"flavor": "m1.large"}
# Unlike that of testtools, this one accepts a subclass.
raises = unittest.TestCase().assertRaises


def record(connection):
    """The plugin's requests that a connection sends from now on."""
    sent = []

    def note(response, **_):
        request = response.request
        if (path := request.path_url.partition("/os-placeable"))[1]:
            sent.append((request.method, path[2], request.body))

    connection.session.session.hooks["response"].append(note)
    return sent


class TestSdk(clients.ClientTestCase):
    def setUp(self):
        super().setUp()
        self.nodes("2x4:8192:100")
        self.connection = self.connect()
        self.a = client.Capacity(self.connection)

    def test_the_vendor_hook_adds_capacity_to_its_connection_alone(self):
        hooked = self.connect(vendor_hook="placeable_plugin.client:register")
        offered = hooked.capacity.get_capabilities()
        self.assertIn("claim-shape-holds", offered.capabilities)
        self.assertEqual(64, offered.limits["max_dry_run_members"])
        self.assertFalse(hasattr(self.connection, "capacity"))

    def test_does_not_fit_is_a_false_value(self):
        self.assertTrue(self.a.check([shape(4, 8, 2)]))
        answer = self.a.check([shape(1, 1), shape(1, 8, 3)])
        self.assertFalse(answer)
        self.assert_fields(
            answer, shape=3, entry=1, stage="sufficient_idle_memory", transient=False
        )

    def test_a_refusal_carries_its_reason_stage_and_retry_time(self):
        self.book(self.tenant_b, shape(1, 1))
        for wanted, expected in [
            (shape(1, 8, 2), ("does_not_fit", "sufficient_idle_memory", True, 1)),
            (shape(1, 9), ("does_not_fit", "sufficient_idle_memory", False, None)),
            (
                shape(1, 1, 3, spread=True),
                ("affinity", "affinity_constraints", False, None),
            ),
        ]:
            error = self.assertRaises(
                client.Refused, self.a.create_claim, "c", [wanted], expires_in=60
            )
            self.assertEqual(
                expected,
                (error.reason, error.stage, error.transient, error.retry_after),
            )
            self.assertIn("does not fit because", str(error))
        self.assertEqual([], list(self.a.claims()))

    def test_other_errors_are_also_the_exceptions_of_openstacksdk(self):
        claim = self.a.create_claim("c", [shape(1, 1)], expires_in="1h")
        with raises(sdk_exceptions.ConflictException):
            self.a.create_claim("c", [shape(1, 2)], expires_in="1h")
        with raises(sdk_exceptions.BadRequestException):
            self.a.check([shape(1, 1, 0)])
        with raises(sdk_exceptions.ForbiddenException):
            self.a.get_resources()
        self.assertRaises(exceptions.NotFound, self.sdk("tenant-b").get_claim, claim)
        self.assertRaises(ValueError, self.a.delete_claim, "../../servers")

    def test_a_claim_is_found_changed_and_ended(self):
        name = "ci & /résumé?"
        claim = self.a.create_claim(
            name, [WHOLE_NODE], expires_in=datetime.timedelta(hours=2)
        )
        self.assertAlmostEqual(7200, claim.seconds_left, delta=120)
        self.assertEqual(claim, self.a.find_claim(name))
        self.assertEqual(claim, self.a.find_claim(claim.id))
        self.assertIsNone(self.a.find_claim("other"))

        zone = datetime.timezone(datetime.timedelta(hours=9))
        end = datetime.datetime.now(zone) + datetime.timedelta(days=1)
        grown = self.a.update_claim(
            claim, shapes=[WHOLE_NODE] * 2, expires_at=end, if_match=claim.etag
        )
        self.assertAlmostEqual(86400, grown.seconds_left, delta=120)
        self.assertEqual([8192, 8192], [hold.memory for hold in grown.holds])
        with raises(sdk_exceptions.PreconditionFailedException):
            self.a.update_claim(claim, name="late", if_match=claim.etag)

        self.a.delete_claim(claim)
        self.a.delete_claim(claim)
        with raises(exceptions.NotFound):
            self.a.delete_claim(claim, ignore_missing=False)
        self.assertEqual(
            ["booked", "changed", "ended"],
            [event.type for event in self.a.events(claim=claim, page_size=2)],
        )

    def test_a_list_follows_its_pages(self):
        ids = {self.book(self.tenant_a, shape(1, 1))["id"] for _ in range(4)}
        self.book(self.tenant_b, shape(1, 1))
        self.assertCountEqual(ids, [claim.id for claim in self.a.claims(page_size=2)])
        self.assertEqual(5, len(list(self.sdk("admin").claims(all_projects=True))))

    def test_sending_a_booking_again_books_nothing_more(self):
        options = {"id": str(uuid.uuid4()), "expires_in": 600}
        first = self.a.create_claim("c", [WHOLE_NODE], **options)
        again = self.a.create_claim("c", [WHOLE_NODE], **options)
        self.assertEqual(first.holds, again.holds)

    def test_waiting_sends_one_request_until_there_is_room(self):
        other = self.book(self.tenant_b, shape(4, 8, 2))
        sent, pauses = record(self.connection), []

        def progress(pause):
            pauses.append(pause.seconds)
            self.release(self.tenant_b, other)

        claim = self.a.create_claim(
            "c", [WHOLE_NODE], expires_in=600, wait="5m", progress=progress
        )
        self.assertEqual([1], pauses)
        first, second = [body for method, _, body in sent if method == "POST"]
        self.assertEqual(first, second)
        self.assertIn(claim.id, first)

    def test_no_wait_is_spent_on_what_can_never_fit(self):
        waiting = {"wait": "5m", "progress": self.fail}
        self.assertFalse(self.a.check([shape(1, 9)], **waiting))
        with raises(client.Refused):
            self.a.create_claim("c", [shape(1, 9)], expires_in=600, **waiting)

    def test_a_booking_outlives_its_expiry_while_its_block_runs(self):
        with self.a.booking("job", [WHOLE_NODE], expires_in=12) as claim:
            time.sleep(claim.seconds_left + 1)
            self.assertEqual("active", self.a.get_claim(claim).state)
        self.assertIsNone(self.a.find_claim(claim.id))

    def test_a_booking_is_released_when_its_block_raises(self):
        with raises(KeyError), self.a.booking("job", [WHOLE_NODE]):
            self.assertEqual(1, len(list(self.a.claims())))
            raise KeyError
        self.assertEqual([], list(self.a.claims(state="all")))

    def test_a_booking_says_when_its_claim_was_ended_under_it(self):
        lost = threading.Event()
        with self.a.booking(
            "job", [WHOLE_NODE], expires_in=9, on_lost=lambda error: lost.set()
        ) as claim:
            self.release(self.admin, claim)
            self.assertTrue(lost.wait(60))

    def test_a_booking_under_a_name_in_use_leaves_the_other_claim_alone(self):
        claim = self.book(self.tenant_a, shape(1, 1), name="job")
        with (
            raises(exceptions.Conflict),
            self.a.booking("job", [WHOLE_NODE]),
        ):
            self.fail("the block ran")
        self.assert_counts(claim, available=1)

    def test_a_name_in_a_shape_means_the_server_of_the_claims_project(self):
        name, tiny, admin = "db (old) 1+1", self.size(1, 1), self.sdk("admin")
        ours = self.create(self.tenant_a, tiny, name=name)["id"]
        self.create(self.tenant_a, tiny, name=f"{name}0")
        self.create(self.tenant_b, tiny, name=name)
        resize = {"for_server": name, "flavor": "m1.small"}
        self.assertTrue(self.a.check([resize], project_id=self.tenant_a.project_id))
        claim = self.a.create_claim("c", [shape(1, 1)], expires_in=600)
        (hold,) = admin.update_claim(claim.id, shapes=[resize]).holds
        self.assertEqual(
            (ours, None, []), (hold.for_server, hold.flag, hold.numa_cells)
        )
        self.assertEqual({"VCPU": 1, "MEMORY_MB": 2048, "DISK_GB": 20}, hold.resources)
        with raises(client.InvalidShape):
            admin.check([resize])

    def test_an_admin_books_room_for_a_drain(self):
        self.nodes(
            Node("old", 4, 8192, 100, residents=[Resident(2, 4096, 10)]), "1x4:8192:100"
        )
        admin = self.sdk("admin")
        (member,) = admin.check(drain_host="old").shapes
        (hold,) = admin.create_claim("drain", drain_host="old", expires_in=600).holds
        self.assertEqual(("node-2", member["server_id"]), (hold.host, hold.drains))


class TestStockCloud(clients.ClientTestCase):
    stock = True
    options = ()

    def test_the_clients_say_what_is_missing_and_send_nothing_else(self):
        connection = self.connect()
        sent, capacity = record(connection), client.Capacity(connection)
        self.assertEqual([], capacity.get_capabilities().capabilities)
        for capability, call in [
            ("placement-dry-run", lambda: capacity.check([WHOLE_NODE])),
            ("claim-shape-holds", lambda: list(capacity.events())),
            ("claim-shape-holds", capacity.booking("c", [WHOLE_NODE]).__enter__),
            ("capacity-reports", capacity.headroom),
        ]:
            error = self.assertRaises(client.CapabilityMissing, call)
            self.assertEqual(capability, error.capability)
        self.assertEqual({("GET", "", None)}, set(sent))

        outcome = self.capacity("check --shape flavor=m1.large", code=1)
        self.assertIn("does not have the capability placement-dry-run", outcome.err)
