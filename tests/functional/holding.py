"""What the tests of a hold's life share."""

import contextlib
import uuid

import sqlalchemy as sa

from tests.functional import plugin


class HoldTestCase(plugin.PluginTestCase):
    """``p`` is the project that holds, and ``q`` is another."""

    p = plugin.PluginTestCase.tenant_a
    q = plugin.PluginTestCase.tenant_b

    def hold_of(self, claim, server):
        """An admin's view of the hold that a server has, or None."""
        holds = self.show(claim)["holds"]
        return next((h for h in holds if h["server_id"] == server["id"]), None)

    def only_hold(self, claim):
        (hold,) = self.show(claim)["holds"]
        return hold

    def assert_holds(self, claim, *expected):
        self.assertEqual(sorted(expected), self.holds(claim))

    def await_holds(self, claim, *expected):
        with contextlib.suppress(self.failureException):
            self.wait_for(lambda: self.holds(claim) == sorted(expected))
        self.assert_holds(claim, *expected)

    def assert_all_active(self, caller, count):
        """Wait for a project's servers, and return them."""
        servers = self.settle(caller, timeout=300)
        faults = [server.get("fault") for server in servers]
        self.assertEqual(["ACTIVE"] * count, [s["status"] for s in servers], faults)
        return servers

    def start(self, caller, flavor, hints=None, **fields):
        """Send a create, and do not wait for it."""
        return self.post_server(caller, flavor, hints, **fields).ok()["server"]

    def delete_all(self, caller, servers):
        for server in servers:
            self.delete(caller, server)

    def server_group(self, caller, policy="anti-affinity"):
        body = {"server_group": {"name": uuid.uuid4().hex, "policy": policy}}
        return caller.compute.post("/os-server-groups", body).ok()["server_group"]["id"]

    def set_quota(self, caller, query="", **limits):
        path = f"/os-quota-sets/{caller.project_id}{query}"
        self.admin.compute.put(path, {"quota_set": limits}).ok()

    def expire(self, caller, claim):
        self.put_claim(caller, claim, expires_in=1).ok()
        self.wait_for(lambda: self.show(claim)["state"] == "expired")

    def await_a_pass(self):
        """Wait until a whole pass of upkeep has run since now."""
        for _ in range(2):  # The second ends in a later pass than the first.
            # It has no shapes, so it is booked even when no node has room.
            marker = self.book(
                self.admin,
                project_id=self.q.project_id,
                limits={"disk": 0},
                expires_in=1,
            )
            self.wait_for(
                lambda m=marker: self.events(self.q, "ended", claim_id=m["id"])
            )

    @contextlib.contextmanager
    def only_on(self, host):
        """Disable every other host meanwhile. Holds on them would move."""
        found = self.admin.compute.get("/os-services?binary=nova-compute").ok()
        others = {service["host"] for service in found["services"]} - {host}
        for other in others:
            self.update_service(other, status="disabled")
        yield
        for other in others:
            self.update_service(other, status="enabled")

    @contextlib.contextmanager
    def allocations_stalled(self):
        """Keep creates in the scheduler, as a busy database would."""
        with self.sandbox.backend.engine("placement").begin() as connection:
            connection.execute(sa.text("UPDATE resource_providers SET name = name"))
            yield
