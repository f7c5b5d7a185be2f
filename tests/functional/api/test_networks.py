"""A shape's ``networks``: routed segments, bandwidth and SR-IOV functions."""

import uuid

from tests.functional.api import networking
from tests.functional.api.networking import EGRESS, FUNCTIONS
from tests.functional.base import Node
from tests.functional.plugin import ROOT


def on(flavor, *networks, **keys):
    return {"flavor": flavor, "networks": list(networks), **keys}


def with_functions(name, count, **keys):
    return Node(name, 8, 16384, 100, sriov_functions=count, **keys)


class TestSegments(networking.NetworkTestCase):
    def test_holds_are_booked_in_the_segments_of_a_network_or_of_an_address(self):
        # The weighers prefer the larger nodes.
        self.nodes("16:32768:100", "4:8192:100", "2:4096:100")
        p, flavor = self.p, self.size(2, 4)
        network = self.network(["node-2"], ["node-3"])
        routed = {"uuid": network["id"]}
        addressed = self.port(p, network, segment=1)

        for item, room in ((routed, 3), (self.port(p, network), 3), (addressed, 1)):
            answer = self.ask(p, on(flavor, item, count=4))
            self.assert_fields(answer, fits=False, placed=room)
        self.assert_holds(self.book(p, on(flavor, addressed)), ("available", "node-3"))
        claim = self.book(p, on(flavor, routed, count=2))
        self.assert_holds(claim, *[("available", "node-2")] * 2)
        self.assert_error(self.post_claim(p, on(flavor, routed)), 507)

    def test_a_server_on_two_networks_needs_a_segment_of_each(self):
        self.nodes("8:16384:100", "2:4096:100", "8:16384:100")
        flavor = self.size(2, 4)
        left, right, far = (
            {"uuid": self.network(hosts)["id"]}
            for hosts in (["node-1", "node-2"], ["node-2", "node-3"], ["node-3"])
        )
        self.assert_fields(
            self.ask(self.p, on(flavor, left, far)),
            fits=False,
            stage="is_hypervisor",
            transient=False,
        )
        claim = self.book(self.p, on(flavor, left, right))
        self.assert_holds(claim, ("available", "node-2"))

    def test_a_server_that_could_go_anywhere_leaves_the_hold_in_a_segment(self):
        self.nodes("2x2:4096:100")
        p, flavor = self.p, self.size(2, 4)
        routed = {"uuid": self.network(["node-2"])["id"]}
        # It is the older hold, which is otherwise taken first.
        in_segment = self.book(p, on(flavor, routed))
        anywhere = self.book(p, on(flavor))
        self.create(p, flavor, networks=[{"uuid": self.network()["id"]}])
        self.assert_holds(anywhere, ("consumed", "node-1"))
        self.create(p, flavor, networks=[routed])
        self.assert_holds(in_segment, ("consumed", "node-2"))

    def test_upkeep_moves_a_hold_within_its_segment_after_its_port_is_deleted(self):
        self.nodes("8:16384:100", "4:8192:100", "2x16:32768:100")
        p, flavor = self.p, self.size(2, 4)
        # node-3 is in the segment but has no bandwidth, and node-4 the reverse.
        for node in ("node-1", "node-2", "node-4"):
            self.add_bandwidth(node, 1000)
        network = self.network(["node-1", "node-2", "node-3"], ["node-4"])
        port = self.port(p, network, segment=0, kbps=600)
        claim = self.book(p, on(flavor, port))
        self.assert_holds(claim, ("available", "node-1"))
        self.delete_port(port)

        self.update_service("node-1", status="disabled")
        self.await_holds(claim, ("available", "node-2"))
        self.assert_fields(self.only_hold(claim)["resources"], **{EGRESS: 600})
        self.create(p, flavor, networks=[self.port(p, network, segment=0, kbps=600)])
        self.assert_holds(claim, ("consumed", "node-2"))

    def test_a_claim_is_changed_after_its_port_is_deleted(self):
        self.nodes("8:16384:100")
        self.add_bandwidth("node-1", 1000)
        port = self.port(self.p, kbps=400)
        shape = on(self.size(1, 1), port)
        claim = self.book(self.p, shape)
        hold = self.only_hold(claim)["id"]
        self.assertEqual([port], claim["shapes"][0]["networks"])
        self.delete_port(port)

        self.put_claim(self.p, claim, shapes=[{**shape, "count": 2}]).ok()
        holds = self.show(claim)["holds"]
        self.assertEqual([400, 400], [each["resources"][EGRESS] for each in holds])
        self.assertIn(hold, [each["id"] for each in holds])
        grown = self.put_claim(self.p, claim, shapes=[{**shape, "count": 3}])
        self.assert_error(grown, 507, check=EGRESS)


class TestBandwidth(networking.NetworkTestCase):
    def setUp(self):
        super().setUp()
        self.nodes("8:16384:100")
        self.device = self.add_bandwidth("node-1", 1000)
        self.small = self.size(1, 1)

    def test_a_dry_run_counts_a_ports_bandwidth_for_each_member(self):
        port = self.port(self.p, kbps=400)
        self.assert_fields(self.ask(self.p, on(self.small, port, count=2)), fits=True)
        self.assert_fields(
            self.ask(self.p, on(self.small, port, count=3)),
            fits=False,
            placed=2,
            stage="sufficient_idle_cpu",
            check=EGRESS,
        )
        for second in (port, self.port(self.p, kbps=400)):
            two = on(self.small, port, second, count=2)
            self.assert_fields(self.ask(self.p, two), fits=False, placed=1)
        self.assert_fields(
            self.ask(self.p, on(self.small, self.port(self.p, kbps=1001))),
            fits=False,
            transient=False,
        )

    def test_held_bandwidth_is_kept_for_a_server_that_asks_for_bandwidth(self):
        p, q, small = self.p, self.q, self.small
        claim = self.book(p, on(small, self.port(p, kbps=600)))
        self.assert_fields(self.only_hold(claim)["resources"], **{EGRESS: 600})
        self.assert_error(self.post_claim(q, on(small, self.port(q, kbps=401))), 507)
        self.refused(q, small, networks=[self.port(q, kbps=401)])
        self.create(q, small, networks=[self.port(q, kbps=400)])

        self.create(p, small, networks=[self.port(p)])
        self.assert_counts(claim, available=1)
        server = self.create(p, small, networks=[self.port(p, kbps=600)])
        self.assertIsNotNone(self.hold_of(claim, server))

    def test_what_ports_need_beyond_the_hold_comes_from_free_room(self):
        p, small = self.p, self.small
        claim = self.book(p, on(small, self.port(p, kbps=600)))
        self.book(self.q, on(small, self.port(self.q, kbps=100)))

        def ports(second):
            return [self.port(p, kbps=600), self.port(p, kbps=second)]

        self.refused(p, small, networks=ports(301))
        self.assert_counts(claim, available=1)
        server = self.create(p, small, networks=ports(300))
        self.assertIsNotNone(self.hold_of(claim, server))
        self.assertEqual({EGRESS: 900}, self.allocations(server)[self.device])

    def test_a_create_may_name_a_hold_with_bandwidth_or_its_claim(self):
        p, small = self.p, self.small
        claim = self.book(p, on(small, self.port(p, kbps=500), count=2))
        hold = self.show(claim)["holds"][1]["id"]
        for hints in ({"placeable:hold": hold}, {"placeable:claim": claim["id"]}):
            server = self.create(p, small, hints, networks=[self.port(p, kbps=500)])
            taken = self.hold_of(claim, server)["id"]
            self.assertEqual("placeable:hold" in hints, taken == hold)


class TestFunctions(networking.NetworkTestCase):
    def direct(self, caller, **fields):
        return self.port(caller, direct=True, **fields)

    def test_a_dry_run_counts_the_functions_of_a_ports_physical_network(self):
        self.nodes(with_functions("a", 2), "8:16384:100")
        p, small = self.p, self.size(1, 1)
        self.assert_fields(self.ask(p, on(small, self.direct(p), count=2)), fits=True)
        self.assert_fields(
            self.ask(p, on(small, self.direct(p), count=3)),
            fits=False,
            placed=2,
            stage="sufficient_idle_cpu",
        )
        elsewhere = self.direct(p, network=self.network(physnet="physnet2"))
        self.assert_fields(self.ask(p, on(small, elsewhere)), fits=False, placed=0)

    def test_a_held_function_is_kept_for_a_server_with_a_direct_port(self):
        self.nodes(with_functions("a", 1))
        p, q, small = self.p, self.q, self.size(1, 1)
        claim = self.book(p, on(small, self.direct(p)))
        self.assert_fields(self.only_hold(claim)["resources"], **{FUNCTIONS: 1})
        self.assert_error(self.post_claim(q, on(small, self.direct(q))), 507)
        self.refused(q, small, networks=[self.direct(q)])

        self.create(p, small)
        self.assert_counts(claim, available=1)
        hints = {"placeable:claim": claim["id"]}
        for each in (None, hints):
            server = self.create(p, small, each, networks=[self.direct(p)])
            self.assertIsNotNone(self.hold_of(claim, server))
            self.delete(p, server)

    def test_a_second_function_comes_from_free_room_and_never_from_a_hold(self):
        self.nodes(with_functions("a", 2))
        p, q, small = self.p, self.q, self.size(1, 1)
        claim = self.book(p, on(small, self.direct(p)))
        theirs = self.book(q, on(small, self.direct(q)))
        self.refused(p, small, networks=[self.direct(p), self.direct(p)])
        self.release(q, theirs)
        server = self.create(p, small, networks=[self.direct(p), self.direct(p)])
        self.assertIsNotNone(self.hold_of(claim, server))

    def test_a_port_that_was_attached_later_counts_when_its_server_moves(self):
        self.nodes(with_functions("a", 1), with_functions("b", 1))
        server = self.create(self.q, self.size(1, 1))
        body = {"interfaceAttachment": {"port_id": self.direct(self.q)["port"]}}
        self.q.compute.post(f"/servers/{server['id']}/os-interface", body).ok()
        origin = self.host_of(server)
        self.book(self.p, on(self.size(1, 1), self.direct(self.p)))
        self.act(self.admin, server, "migrate")
        self.assertEqual(origin, self.host_of(server))

    def two_devices(self):
        """Each has one function, and only ens1 has bandwidth."""
        self.nodes(with_functions("a", 2, numa_cells=2))
        self.add_bandwidth("a", 1000, "ens1")

    def test_a_dry_run_counts_only_the_functions_of_the_device_with_bandwidth(self):
        self.two_devices()
        two = on(self.size(1, 1), self.direct(self.p, kbps=100), count=2)
        self.assert_fields(self.ask(self.p, two), fits=False, placed=1)

    def test_a_function_is_held_on_the_device_that_has_its_bandwidth(self):
        self.two_devices()
        p, q, small = self.p, self.q, self.size(1, 1)
        two = on(small, self.direct(p, kbps=100), count=2)
        self.assert_error(self.post_claim(p, two), 507)
        claim = self.book(p, on(small, self.direct(p, kbps=100)))

        self.refused(q, small, networks=[self.direct(q, kbps=100)])
        # Whether or not this one is let in, it must leave ens1's function.
        self.create(q, small, expect=None, networks=[self.direct(q)])
        server = self.create(p, small, networks=[self.direct(p, kbps=100)])
        self.assertIsNotNone(self.hold_of(claim, server))


class TestRefusals(networking.NetworkTestCase):
    def assert_refused(self, networks, code, *words, **expected):
        """A dry run and a booking get the same error, and nothing is booked."""
        shape = {"flavor": self.small, "networks": networks}
        for answer in (
            self.p.compute.post(f"{ROOT}/placement", {"shapes": [shape]}),
            self.post_claim(self.p, shape),
        ):
            message = self.assert_error(answer, code, **expected)["message"]
            for word in words:
                self.assertIn(word, message)
        self.assertEqual([], self.p.compute.get(f"{ROOT}/claims").ok()["claims"])

    def setUp(self):
        super().setUp()
        self.nodes("8:16384:100")
        self.small = self.size(1, 1)

    def test_a_malformed_list_is_a_400_that_names_the_field(self):
        network, port = self.network()["id"], self.port(self.p)
        for networks in (
            "auto",
            port,
            [network],
            [{}],
            [{"uuid": 1}],
            [{"port": None}],
            [{"port": "../networks"}],
            [{"uuid": "auto"}],
            [{"uuid": network, **port}],
            [{"uuid": network, "colour": "red"}],
            [{"uuid": network}] * 1000,
        ):
            self.assert_refused(networks, 400, "networks")

    def test_an_unknown_network_or_port_is_a_400_that_names_it(self):
        unknown = str(uuid.uuid4())
        self.assert_refused([{"uuid": unknown}], 400, "etwork", unknown)
        self.assert_refused([self.port(self.p), {"port": unknown}], 400, "ort", unknown)

    def test_a_port_with_a_device_profile_is_a_400_that_names_cyborg(self):
        for profile in ("fpga", None):
            kind = {"binding:vnic_type": "accelerator-direct"}
            port = self.port(self.p, device_profile=profile, **kind)
            self.assert_refused([port], 400, "Cyborg", port["port"])

    def test_a_segment_that_placement_does_not_know_is_a_400(self):
        routed = [{"uuid": self.network(["node-1"])["id"]}]
        (name,) = self.sandbox.sql(
            "placement", "SELECT name FROM resource_providers WHERE name = uuid"
        )[0]
        self.update_provider(name, "aggregates", lambda old: [])
        self.assert_refused(routed, 400, "segment")
        self.admin.placement.delete(f"/resource_providers/{name}").ok()
        self.assert_refused(routed, 400, "segment")

    def test_only_a_shape_with_networks_needs_neutron_to_answer(self):
        networks = [{"uuid": self.network()["id"]}]
        # The stand-in for Neutron runs in Glance's process.
        self.sandbox.kill("glance")
        self.addCleanup(self.sandbox.start, "glance")
        self.assert_refused(networks, 503, "did not answer", transient=True)
        self.assert_fields(self.ask(self.p, on(self.small)), fits=True)
