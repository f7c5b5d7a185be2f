"""Holds keep the NUMA cells, huge pages and devices that Placement does not count."""

import json

from tests.functional import base, hardware
from tests.functional.hardware import HUGE, gpu_node, gpus, numa_node

NUMA, PCI = "NUMATopologyFilter", "PciPassthroughFilter"
DEVICE = "pci:1b36:0005"


class TestDevices(hardware.HardwareTestCase):
    def test_a_held_device_can_be_neither_booked_nor_taken(self):
        self.nodes(gpu_node("a"))
        gpu = self.size(2, 2, gpus())
        claim = self.book(self.p, {"flavor": gpu})

        self.assert_not_bookable(self.q, {"flavor": gpu}, transient=True)
        answer = self.ask(self.q, {"flavor": gpu})
        self.assert_fields(answer, fits=False, holdable=False, blocked_by_holds=True)
        self.assertIn("sufficient_idle_cpu transient=true", self.refused(self.q, gpu))
        self.create(self.q, self.size(2, 2))

        self.assertEqual(1, self.only_hold(claim)["resources"]["pci:device"])
        node = self.node_report("a")
        figures = {"capacity": 1, "used": 0, "held": 1, "free": 0}
        self.assertEqual(figures, node["other"][DEVICE])
        self.assertEqual(1, node["held_by"][0]["other"][DEVICE])
        flavors = self.admin.compute.get("/os-placeable/headroom").ok()["flavors"]
        self.assertEqual([0], [one["fits"] for one in flavors if one["id"] == gpu])

        server = self.create(self.p, gpu)
        self.assert_counts(claim, consumed=1)
        self.assert_fields(self.node_report("a")["other"][DEVICE], used=1, held=0)
        self.delete(self.p, server)
        self.refused(self.q, gpu)
        self.create(self.p, gpu)

    def test_a_claim_cannot_grow_past_the_devices(self):
        self.nodes(gpu_node("a", devices=2))
        gpu = self.size(2, 2, gpus())
        claim = self.book(self.p, {"flavor": gpu, "count": 2})
        for count in (3, 4):
            grown = self.put_claim(
                self.p, claim, shapes=[{"flavor": gpu, "count": count}]
            )
            self.assert_error(grown, 507, transient=False)
        self.assert_counts(claim, available=2)

    def test_a_smaller_server_leaves_its_holds_other_device_held(self):
        self.nodes(gpu_node("a", devices=2))
        one, two = self.size(2, 2, gpus(1)), self.size(2, 2, gpus(2))
        claim = self.book(self.p, {"flavor": two})
        small = self.create(self.p, one)
        self.assert_counts(claim, consumed=1)
        self.refused(self.q, one)
        self.delete(self.p, small)
        self.create(self.p, two)

    def test_each_server_takes_the_hold_with_its_own_devices(self):
        self.nodes(base.Node("a", 6, 6 * 1024, 100, pci_devices=3))
        flavors = [self.size(2, 2, specs) for specs in (None, gpus(2), gpus(1))]
        claim = self.book(self.p, *({"flavor": flavor} for flavor in flavors))
        for entry in (2, 1, 0):
            server = self.create(self.p, flavors[entry])
            self.assertEqual(entry, self.hold_of(claim, server)["entry"])

    def test_a_build_that_its_compute_has_not_claimed_counts(self):
        self.nodes(gpu_node("a"))
        gpu = self.size(2, 2, gpus())
        self.sandbox.computes.pause("a", "claim")
        server = self.start(self.q, gpu)
        self.wait_for(lambda: self.sandbox.computes.paused("a"))
        self.assert_not_bookable(self.p, {"flavor": gpu})
        self.sandbox.computes.resume("a", "claim")
        self.delete(self.q, self.wait(self.q, server, "ACTIVE"))
        self.book(self.p, {"flavor": gpu})

    def test_a_move_leaves_a_held_device_alone(self):
        self.nodes(gpu_node("a"), gpu_node("b"))
        gpu = self.size(2, 2, gpus())
        server = self.create(self.q, gpu)
        origin = self.host_of(server)
        claim = self.book(self.p, {"flavor": gpu})
        self.act(self.admin, server, "migrate")
        self.assertEqual(origin, self.host_of(server))
        self.release(self.p, claim)
        self.act(self.admin, server, "migrate", expect="VERIFY_RESIZE")

    def test_a_hold_follows_its_server_only_where_it_would_be_usable(self):
        self.nodes(gpu_node("a", 2), gpu_node("b", 2))
        one, two = self.size(2, 2, gpus(1)), self.size(2, 2, gpus(2))
        claim = self.book(self.p, {"flavor": two})
        server = self.create(self.p, one)
        here = self.host_of(server)
        (there,) = {"a", "b"} - {here}

        self.act(self.admin, server, "migrate", expect="VERIFY_RESIZE")
        # The hold is promised at both ends until the move is over.
        self.refused(self.q, one)
        self.act(self.p, server, "confirmResize")
        self.await_holds(claim, ("consumed", there))

        self.create(self.q, one)
        self.act(self.admin, server, "migrate", expect="VERIFY_RESIZE")
        self.act(self.p, server, "confirmResize")
        self.await_holds(claim, ("available", there))
        self.create(self.p, two)

    def test_adopting_needs_the_holds_whole_hardware(self):
        self.nodes(gpu_node("a", devices=2))
        one, two = self.size(2, 2, gpus(1)), self.size(2, 2, gpus(2))
        mine, theirs = self.create(self.p, one), self.create(self.q, one)
        self.assert_not_bookable(self.p, {"flavor": two, "servers": [mine["id"]]})
        claim = self.book(self.p, {"flavor": one, "servers": [mine["id"]]})
        self.delete_all(self.p, [mine])
        self.refused(self.q, one)
        self.delete(self.q, theirs)
        self.assert_counts(claim, available=1)


class TestDevicesInPlacement(TestDevices):
    options = (*TestDevices.options, *base.PCI_IN_PLACEMENT)

    # Placement gives each device a provider, and a hold goes only under its server's.
    test_a_hold_follows_its_server_only_where_it_would_be_usable = None
    test_adopting_needs_the_holds_whole_hardware = None

    def test_a_move_stays_away_from_held_devices_since_it_may_claim_any(self):
        self.nodes(gpu_node("a"), gpu_node("b", devices=2))
        gpu = self.size(2, 2, gpus())
        with self.only_on("a"):
            server = self.create(self.q, gpu)
        self.book(self.p, {"flavor": gpu})
        self.act(self.admin, server, "migrate")
        self.assertEqual("a", self.host_of(server))
        self.create(self.q, gpu)

    def test_a_held_device_keeps_the_cpus_of_its_cell(self):
        self.nodes(numa_node("a", pci_devices=1))
        flavor = self.pinned(8, gpus())
        self.book(self.p, {"flavor": flavor})
        self.refused(self.q, self.pinned(1))
        self.create(self.p, flavor)


class TestCells(hardware.HardwareTestCase):
    def test_small_servers_do_not_spoil_a_held_cell(self):
        self.nodes(numa_node("a"))
        eight, one = self.pinned(8), self.pinned(1)
        claim = self.book(self.p, {"flavor": eight})
        self.assertEqual(
            [{"cpus": 8, "pinned_cpus": 8, "memory": 1024, "page_size": None}],
            self.only_hold(claim)["numa_cells"],
        )
        answer = self.ask(self.q, {"flavor": one, "count": 2})
        self.assert_fields(answer, fits=False, placed=1, check=NUMA, transient=True)
        self.create(self.q, one)
        self.refused(self.q, one)
        self.create(self.q, self.size(2, 2))
        server = self.create(self.p, eight)
        # It could be deleted and made again.
        self.refused(self.q, one)
        self.delete(self.p, server)
        self.create(self.p, eight)

    def test_a_set_that_fits_in_only_some_orders_is_not_booked(self):
        self.nodes(numa_node("a"))
        eight, four = self.pinned(8), self.pinned(4)
        shapes = {"flavor": eight}, {"flavor": four, "count": 2}
        self.assert_not_bookable(self.p, *shapes, check=NUMA, transient=False)
        self.book(self.p, {"flavor": four, "count": 4})
        self.start(self.p, four, min_count=4)
        self.assert_all_active(self.p, 4)

    def test_huge_pages_are_held(self):
        self.nodes(numa_node("a", huge_pages=8192))
        large, small = self.size(1, 4, HUGE), self.size(1, 1, HUGE)
        self.book(self.p, {"flavor": large, "count": 2})
        self.assert_not_bookable(self.q, {"flavor": small}, check=NUMA)
        self.refused(self.q, small)
        self.create(self.q, self.pinned(2))
        self.start(self.p, large, min_count=2)
        self.assert_all_active(self.p, 2)

    def test_upkeep_moves_or_flags_the_holds_that_a_forced_host_spoils(self):
        self.nodes(gpu_node("a", devices=2), gpu_node("b", devices=1))
        gpu = self.size(2, 2, gpus())
        with self.only_on("a"):
            older, newer = (self.book(self.p, {"flavor": gpu}) for _ in range(2))
        self.create(self.admin, gpu, availability_zone=":a")
        self.await_holds(newer, ("available", "b"))
        self.assert_holds(older, ("available", "a"))

        forced = self.create(self.admin, gpu, availability_zone=":a")
        self.wait_for(lambda: self.only_hold(older)["flag"] == "overbooked")
        self.assertTrue(self.node_report("a")["overbooked"])
        self.delete(self.admin, forced)
        self.wait_for(lambda: not self.only_hold(older)["overbooked"])

    def test_holds_of_format_1_gain_their_hardware_and_the_newest_gives_way(self):
        self.nodes(gpu_node("a"), gpu_node("b"))
        flavor = self.size(2, 2)
        with self.only_on("a"):
            claims = [self.book(self.p, {"flavor": flavor}) for _ in range(3)]
        path = f"/flavors/{flavor}/os-extra_specs"
        self.admin.compute.post(path, {"extra_specs": gpus()}).ok()
        # As the first release stored them, with one device sold three times.
        self.sandbox.sql(
            "placement",
            "UPDATE placeable_claims SET has_needs = NULL, shapes = json_set("
            "json_remove(shapes, '$[0].needs', '$[0].devices', '$[0].networks'),"
            " '$[0].flavor.extra_specs', json(:specs))",
            specs=json.dumps(gpus()),
        )
        oldest, middle, newest = claims
        self.await_holds(newest, ("available", "b"))
        self.wait_for(lambda: self.only_hold(middle)["flag"] == "overbooked")
        self.assert_fields(self.only_hold(oldest), host="a", flag=None)
        self.refused(self.q, flavor)
        named = self.post_server(self.p, flavor, {"placeable:claim": middle["id"]})
        self.assert_error(named, 507, hold_retained=True)
        self.start(self.p, flavor, min_count=2)
        self.assert_all_active(self.p, 2)

    def test_a_hold_follows_its_server_through_an_evacuation_and_a_shelve(self):
        self.nodes(*(numa_node(name, pci_devices=1) for name in "ab"))
        flavor = self.pinned(8, gpus())
        claim = self.book(self.p, {"flavor": flavor})
        server = self.create(self.p, flavor)
        here = self.host_of(server)
        (there,) = {"a", "b"} - {here}
        self.sandbox.computes.stop(here)
        self.act(self.admin, server, "evacuate", {}, expect=None)
        self.await_holds(claim, ("consumed", there))
        self.sandbox.computes.run_periodic(there, "update_available_resource")
        self.act(self.p, server, "shelve", expect=None)
        self.await_holds(claim, ("available", there))
        self.refused(self.q, self.pinned(1))
        self.act(self.p, server, "unshelve")
        self.assert_fields(self.only_hold(claim), state="consumed", flag=None)


class TestWithoutTheFilters(hardware.HardwareTestCase):
    """Nova's default filters leave cells and devices to the compute."""

    options = hardware.holding.HoldTestCase.options

    def test_a_device_is_held_all_the_same(self):
        self.nodes(gpu_node("a"))
        gpu = self.size(2, 2, gpus())
        self.book(self.p, {"flavor": gpu})
        self.assert_not_bookable(self.q, {"flavor": gpu}, check=PCI)
        self.refused(self.q, gpu)
        self.create(self.p, gpu)
