"""Which hold an ordinary create takes, and what it says when it takes none."""

import contextlib
import itertools

from tests.functional import holding
from tests.functional.base import Node, Resident
from tests.functional.plugin import shape

NOVAS_WORDS = "No valid host was found. There are not enough hosts available."


class TestBestFit(holding.HoldTestCase):
    def test_booked_members_fill_a_full_cloud_in_every_order(self):
        self.nodes("8:8192:100", "6:20480:100")
        sizes = [(8, 8), (2, 12), (4, 8)]
        flavors = [self.size(*size) for size in sizes]
        claim = self.book(self.p, *(shape(*size) for size in sizes))
        self.refused(self.q, self.size(1, 1))
        for entries in itertools.permutations(range(3)):
            servers = [self.create(self.p, flavors[entry]) for entry in entries]
            taken = {h["server_id"]: h["entry"] for h in self.show(claim)["holds"]}
            self.assertEqual(entries, tuple(taken[s["id"]] for s in servers))
            self.delete_all(self.p, servers)

    def test_a_small_server_in_a_large_hold_leaves_the_rest_held(self):
        self.nodes("8:16384:100")
        small = self.size(2, 4)
        claim = self.book(self.p, shape(8, 16))
        server = self.create(self.p, small)
        self.assertEqual(server["hostId"], self.hold_of(claim, server)["host_id"])
        self.refused(self.q, small)
        self.refused(self.p, small)

    def test_a_multi_create_takes_the_smallest_holds_and_then_free_room(self):
        self.nodes("4x4:8192:100")
        flavor = self.size(2, 4)
        claim = self.book(self.p, shape(4, 8), shape(2, 4, count=2), shape(1, 1))
        self.start(self.p, flavor, min_count=2, max_count=2)
        self.assert_all_active(self.p, 2)
        holds = self.show(claim)["holds"]
        self.assertEqual([1, 1], [h["entry"] for h in holds if h["server_id"]])

        self.start(self.p, flavor, min_count=3, max_count=3)
        self.assert_all_active(self.p, 5)
        self.assert_counts(claim, available=1, consumed=3)
        missed = self.events(self.p, "hold_missed")
        self.assertEqual(
            [{"reason": "hold_too_small"}] * 2, [e["details"] for e in missed]
        )

    def test_a_refused_multi_create_consumes_nothing(self):
        self.nodes("2x2:4096:100")
        claim = self.book(self.p, shape(2, 4, count=2))
        self.start(self.p, self.size(2, 4), min_count=3, max_count=3)
        servers = self.settle(self.p)
        self.assertEqual(["ERROR"] * 3, [server["status"] for server in servers])
        self.assert_counts(claim, available=2)
        self.assertEqual([], self.events(self.p, "consumed"))
        events = self.events(self.p, "create_refused")
        self.assertEqual({s["id"] for s in servers}, {e["server_id"] for e in events})

    def test_the_one_hold_whose_node_passes_is_found_however_many_are_older(self):
        self.nodes("5x2:4096:100", Node("far", 4, 8192, 100, zone="z"))
        flavor = self.size(2, 4)
        claim = self.book(self.p, shape(4, 8), shape(2, 4, count=5))
        server = self.create(self.p, flavor, availability_zone="z")
        self.assertEqual("far", self.hold_of(claim, server)["host"])

    def test_a_hold_on_a_node_that_the_filters_drop_is_missed_or_retained(self):
        self.nodes("4:8192:100", Node("far", 2, 4096, 100, zone="z"))
        flavor = self.size(2, 4)
        claim = self.book(self.p, shape(4, 8))
        hold = self.only_hold(claim)["id"]

        server = self.create(self.p, flavor, availability_zone="z")
        (event,) = self.events(self.p, server_id=server["id"])
        self.assert_fields(
            event, type="hold_missed", hold_id=hold, details={"reason": "node_refused"}
        )

        self.assertEqual(
            f"{NOVAS_WORDS} stage=sufficient_idle_cpu transient=true "
            f"cause=saturation hold={hold} retained=true",
            self.refused(self.p, self.size(1, 1), availability_zone="z"),
        )
        (event,) = self.events(self.p, "create_refused", claim_id=claim["id"])
        self.assert_fields(
            event["details"], code=507, transient=True, hold_id=hold, hold_retained=True
        )
        self.assertNotIn("node-1", str(event))
        self.assert_counts(claim, available=1)

    def test_only_creates_that_match_a_claim_take_its_holds_unasked(self):
        self.nodes("16:32768:100")
        flavor, colleague = self.size(1, 1), self.admin.new_user(self.p)
        labels = {"tags": ["ci"], "metadata": {"pool": "a"}}
        match = {"user_id": self.p.user_id, **labels}
        claim = self.book(self.p, shape(1, 1), match=match)
        explicit = self.book(self.p, shape(1, 1), match="explicit")
        self.create(colleague, flavor, **labels)
        self.create(self.p, flavor, tags=["ci"], metadata={"pool": "b"})
        self.assertEqual(
            ["no_match"] * 2,
            [e["details"]["reason"] for e in self.events(self.p, "hold_missed")],
        )
        server = self.create(self.p, flavor, **labels)
        self.assertIsNotNone(self.hold_of(claim, server))

        self.act(self.p, server, "shelve", expect="SHELVED_OFFLOADED")
        self.assert_counts(claim, available=1)
        self.act(self.p, server, "unshelve")
        self.assertIsNotNone(self.hold_of(claim, server))
        self.assert_counts(explicit, available=1)


class TestWeighers(holding.HoldTestCase):
    def test_weighers_see_held_room_as_used(self):
        self.nodes("16:32768:100", "8:16384:100")
        self.book(self.p, shape(12, 24))
        self.assertEqual("node-2", self.host_of(self.create(self.q, self.size(1, 1))))


class TestProviders(holding.HoldTestCase):
    def test_a_gpu_hold_keeps_its_own_device_for_a_server_that_asks_for_one(self):
        self.nodes("8:16384:100")
        for name in ("gpu-1", "gpu-2"):
            self.add_provider(name, parent="node-1", VGPU=1)
        gpu = self.size(2, 4, {"resources:VGPU": "1"})
        claim = self.book(self.p, {"flavor": gpu})
        self.create(self.p, self.size(2, 4))
        (event,) = self.events(self.p, "hold_missed")
        self.assertEqual({"reason": "special_resources"}, event["details"])

        # Whichever device Placement lists first, the holder gets the held one.
        first = self.create(self.p, gpu)
        held = self.allocations(first).keys()
        self.delete(self.p, first)
        self.assertNotEqual(held, self.allocations(self.create(self.q, gpu)).keys())
        self.assertIn("stage=sufficient_idle_cpu", self.refused(self.q, gpu))
        second = self.create(self.p, gpu)
        self.assertEqual(held, self.allocations(second).keys())
        self.assertIsNotNone(self.hold_of(claim, second))

    def test_disk_that_is_held_on_shared_storage_is_held_for_every_node(self):
        self.nodes("2x4:8192:100")
        self.share_storage(100, "node-1", "node-2")
        large = self.flavor(4, 8192, 80)
        claim = self.book(self.p, {"flavor": large})
        fault = self.refused(self.q, self.flavor(1, 1024, 21))
        self.assertIn("stage=sufficient_free_disk", fault)
        self.create(self.q, self.flavor(1, 1024, 20))
        server = self.create(self.p, large)
        self.assertEqual({"DISK_GB": 80}, self.allocations(server)["storage"])
        self.assert_counts(claim, consumed=1)


class TestAlternates(holding.HoldTestCase):
    def test_a_failed_build_goes_on_to_another_hold_and_then_to_free_room(self):
        self.nodes("2x4:8192:100", "2:4096:100")
        flavor = self.size(2, 4)
        claim = self.book(self.p, shape(3, 6), shape(4, 8))
        first, second = (
            h["host"]
            for h in sorted(self.show(claim)["holds"], key=lambda h: h["entry"])
        )
        self.sandbox.computes.fail(first)
        server = self.create(self.p, flavor)
        self.assertEqual(second, self.host_of(server))
        self.assert_holds(claim, ("available", first), ("consumed", second))

        self.assertEqual("node-3", self.host_of(self.create(self.p, flavor)))
        self.assert_holds(claim, ("available", first), ("consumed", second))

    def reschedule_after_losing_the_other_hold(self, hints, expect):
        self.nodes("2x8:16384:100")
        flavor, computes = self.size(2, 4), self.sandbox.computes
        claim = self.book(self.p, shape(2, 4, count=2, spread=True), name="c")
        first = self.show(claim)["holds"][0]["host"]
        computes.pause(first)
        server = self.start(self.p, flavor, hints)
        self.wait_for(lambda: computes.paused(first))
        self.create(self.p, flavor)
        computes.fail(first)
        self.wait(self.p, server, expect)
        self.assert_counts(claim, available=1, consumed=1)

    def test_an_alternate_whose_hold_has_gone_still_serves_from_free_room(self):
        self.reschedule_after_losing_the_other_hold(None, "ACTIVE")

    def test_an_alternate_whose_hold_has_gone_fails_a_create_that_names_it(self):
        self.reschedule_after_losing_the_other_hold({"placeable:claim": "c"}, "ERROR")


class TestTagAffinity(holding.HoldTestCase):
    def test_hints_place_a_server_by_its_own_projects_tags(self):
        def node(name, gb, project, *tags):
            resident = Resident(1, 1024, 1, project, tags)
            return Node(name, 8, gb * 1024, 100, residents=[resident])

        self.nodes(
            node("db", 8, "tenant-a", "db"),
            node("both", 16, "tenant-a", "db", "web"),
            node("foreign", 32, "tenant-b", "db", "web", "cache"),
        )
        flavor = self.size(1, 1)
        for hints, host in (
            ({"require_with_tag": "db", "require_without_tag": "web"}, "db"),
            ({"prefer_with_tag": ["db", "web"]}, "both"),
        ):
            hints = {f"placeable:{key}": value for key, value in hints.items()}
            self.assertEqual(host, self.host_of(self.create(self.p, flavor, hints)))
        fault = self.refused(self.p, flavor, {"placeable:require_with_tag": "cache"})
        self.assertIn("stage=affinity_constraints transient=false", fault)

        claim = self.book(self.p, shape(1, 1, count=3, spread=True))
        server = self.create(self.p, flavor, {"placeable:prefer_with_tag": "web"})
        self.assertEqual("both", self.hold_of(claim, server)["host"])


class TestLedgerFault(holding.HoldTestCase):
    @contextlib.contextmanager
    def claims_unreadable(self):
        rename = "ALTER TABLE placeable_claims RENAME COLUMN {} TO {}"
        self.sandbox.sql("placement", rename.format("shapes", "hidden"))
        try:
            yield
        finally:
            self.sandbox.sql("placement", rename.format("hidden", "shapes"))

    def test_creates_fall_back_to_stock_scheduling_behind_the_guard(self):
        self.nodes("8:16384:100", "2:4096:100")
        flavor = self.size(2, 4)
        claim = self.book(self.p, shape(8, 16), name="c")
        with self.claims_unreadable():
            self.assertEqual("node-2", self.host_of(self.create(self.q, flavor)))
            self.assertEqual(
                f"{NOVAS_WORDS} reason=internal_error transient=false",
                self.refused(self.q, flavor),
            )
            hard = {"placeable:require_without_tag": "web"}
            self.assertIn("could not be read", self.refused(self.p, flavor, hard))
            named = self.post_server(self.p, flavor, {"placeable:claim": "c"})
            self.assert_error(named, 500, reason="internal_error", transient=False)
        self.assertIn("could not take part in scheduling", self.log("scheduler"))
        self.assert_counts(claim, available=1)
