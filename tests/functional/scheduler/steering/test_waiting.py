"""A create that follows a delete waits for the hold."""

from tests.functional import hardware, holding


class TestWaiting(holding.HoldTestCase):
    def fill(self, count):
        self.nodes(f"1x{count}:{count * 1024}:100")
        self.flavor_id = self.size(1, 1)
        self.claim = self.book(self.p, {"flavor": self.flavor_id, "count": count})
        self.start(self.p, self.flavor_id, min_count=count)
        return self.assert_all_active(self.p, count)

    def delete_slowly(self, servers):
        computes = self.sandbox.computes
        computes.pause("node-1", "free")
        for server in servers:
            self.p.compute.delete(f"/servers/{server['id']}").ok()
        self.wait_for(lambda: len(computes.paused("node-1")) == len(servers))

    def test_creates_wait_for_the_holds_of_deleted_servers(self):
        self.delete_slowly(self.fill(9))
        hold = self.show(self.claim)["holds"][0]["id"]
        named = self.start(
            self.p, self.flavor_id, {"placeable:claim": self.claim["id"]}
        )
        created = [named, *(self.start(self.p, self.flavor_id) for _ in range(8))]
        # Another project has nothing to wait for.
        self.refused(self.q, self.flavor_id)
        self.await_a_pass()
        self.assert_counts(self.claim, consumed=9)

        self.sandbox.computes.resume("node-1", "free")
        for server in created:
            self.wait(self.p, server, "ACTIVE")
        self.assertIn(hold, {self.hold_of(self.claim, s)["id"] for s in created})

    def test_a_named_hold_is_waited_for_only_while_its_server_is_leaving(self):
        (server,) = self.fill(1)
        hint = {"placeable:hold": self.only_hold(self.claim)["id"]}
        answer = self.post_server(self.p, self.flavor_id, hint)
        self.assert_error(answer, 409, reason="hold_consumed")
        self.delete_slowly([server])
        waiting = self.start(self.p, self.flavor_id, hint)
        self.await_a_pass()
        self.sandbox.computes.resume("node-1", "free")
        self.wait(self.p, waiting, "ACTIVE")


class TestLaggingCompute(hardware.HardwareTestCase):
    def test_a_create_waits_for_the_hardware_of_a_server_that_had_moved(self):
        self.nodes(*(hardware.numa_node(name, pci_devices=1) for name in "ab"))
        flavor = self.pinned(8, hardware.gpus())
        claim = self.book(self.p, {"flavor": flavor})
        server = self.create(self.p, flavor)
        self.act(self.admin, server, "migrate", expect="VERIFY_RESIZE")
        self.act(self.p, server, "confirmResize")
        host = self.host_of(server)
        self.await_holds(claim, ("consumed", host))
        self.delete(self.p, server)
        self.create(self.q, flavor)

        again = self.start(self.p, flavor)
        self.await_a_pass()
        self.assert_fields(self.only_hold(claim), state="available", flag=None)
        self.sandbox.computes.run_periodic(host, "update_available_resource")
        self.wait(self.p, again, "ACTIVE")
        self.assert_holds(claim, ("consumed", host))
