"""Holds under an operator's own settings, all on one cloud to spare its start."""

import json
import re

from tests.functional import base, holding
from tests.functional.base import Node, Resident
from tests.functional.plugin import shape
from tests.functional.whole.test_field_cases import HoldsAndQuota


class TunedTestCase(holding.HoldTestCase):
    cells = 2
    options = (
        *holding.HoldTestCase.options,
        f"{base.NUMA_AND_PCI},NumInstancesFilter",
        "filter_scheduler.max_instances_per_host=3",
        "scheduler.max_placement_results=1",
        "quota.count_usage_from_placement=true",
        "DEFAULT.reclaim_instance_interval=1",
        "oslo_messaging_notifications.driver=log",
        "placeable.explain_faults=false",
    )


class TestCandidateLimit(TunedTestCase):
    def test_a_hold_is_found_beyond_the_limit_and_held_nodes_crowd_out_none(self):
        self.nodes("20x4:8192:100")
        flavor = self.size(4, 8)
        self.book(self.new_project(), shape(4, 8, count=15))
        claim = self.book(self.p, shape(4, 8, count=2))
        self.create(self.q, flavor)
        self.assertIsNotNone(self.hold_of(claim, self.create(self.p, flavor)))
        self.start(self.p, flavor, min_count=2, max_count=2)
        self.assert_all_active(self.p, 3)
        self.assert_counts(claim, consumed=2)

    def test_held_devices_crowd_out_no_free_one(self):
        self.nodes("8:16384:100")
        for number in range(3):
            self.add_provider(f"gpu-{number}", parent="node-1", VGPU=1)
        gpu = self.size(1, 1, {"resources:VGPU": "1"})
        self.book(self.p, {"flavor": gpu, "count": 2})
        self.create(self.q, gpu)


class TestResidents(TunedTestCase):
    def test_available_holds_count_as_servers_for_everyone_but_their_holder(self):
        self.nodes(Node("a", 32, 65536, 100, residents=[Resident(1, 1024, 1)]))
        flavor = self.size(1, 1)
        claim = self.book(self.p, shape(1, 1, count=2))
        # The operator has turned our addition to the fault off, but not the event.
        self.assertEqual(
            "No valid host was found. There are not enough hosts available.",
            self.refused(self.q, flavor),
        )
        (event,) = self.events(self.q, "create_refused")
        self.assertEqual("queue_state", event["details"]["stage"])
        for _ in range(2):
            self.create(self.p, flavor)
        self.assert_counts(claim, consumed=2)


class TestPinnedCpus(TunedTestCase):
    def test_held_pinned_cpus_are_safe_from_novas_fallback_to_vcpus(self):
        self.nodes(Node("a", 8, 16384, 100, numa_cells=1, dedicated_cpus=4))
        pinned = self.size(4, 4, {"hw:cpu_policy": "dedicated"})
        claim = self.book(self.p, {"flavor": pinned})
        self.refused(self.q, pinned)
        self.create(self.p, self.size(1, 1))
        self.assert_counts(claim, available=1)
        server = self.create(self.p, pinned)
        self.assertEqual(4, self.allocations(server)["a"]["PCPU"])
        self.assert_counts(claim, consumed=1)


class TestUsageFromPlacement(HoldsAndQuota, TunedTestCase):
    def limit_vcpus(self, limit):
        self.set_quota(self.p, cores=limit)


class TestSoftDelete(TunedTestCase):
    def test_a_soft_deleted_server_keeps_its_hold_until_it_is_reclaimed(self):
        self.nodes("2:4096:100")
        claim = self.book(self.p, shape(2, 4))
        server = self.create(self.p, self.size(2, 4))
        self.p.compute.delete(f"/servers/{server['id']}").ok()
        self.wait(self.p, server, "SOFT_DELETED")
        self.assert_counts(claim, consumed=1)

        def reclaimed():
            self.sandbox.computes.run_periodic("node-1", "_reclaim_queued_deletes")
            return self.holds(claim) == [("available", "node-1")]

        self.wait_for(reclaimed)


class TestUnreadableCell(TunedTestCase):
    def test_silence_moves_nothing_until_every_cell_can_be_read(self):
        self.nodes("8:16384:100", "3x2:4096:100", Node("far", 1, 1024, 100, cell=2))
        stays, canary = self.book(self.p, shape(8, 16)), self.book(self.p, shape(2, 4))
        self.sandbox.set_cell_reachable(2, False)
        self.update_provider(
            self.only_hold(canary)["host"],
            "inventories",
            lambda old: {name: old[name] for name in ("VCPU", "MEMORY_MB")},
        )
        self.wait_for(lambda: self.events(self.p, "moved"))
        self.sandbox.computes.silence("node-1")
        self.await_a_pass()
        self.assert_counts(stays, available=1)
        self.sandbox.set_cell_reachable(2, True)
        self.await_holds(stays, ("displaced", ""))


class TestNotifications(TunedTestCase):
    def sent(self, claim):
        """The payloads of the notifications about a claim."""
        lines = re.findall(r'\{.*"event_type": "placeable\..*\}', self.log("scheduler"))
        payloads = []
        for message in map(json.loads, lines):
            payloads.append(message["payload"])
            self.assertEqual(f"placeable.{payloads[-1]['type']}", message["event_type"])
        return [payload for payload in payloads if payload["claim_id"] == claim["id"]]

    def test_each_event_and_a_coming_expiry_are_announced_once(self):
        self.nodes("2:4096:100")
        claim = self.book(self.p, shape(2, 4))
        self.create(self.p, self.size(2, 4))
        renewed = self.put_claim(self.p, claim, expires_in=200).ok()["claim"]
        self.wait_for(lambda: any(p["type"] == "expiring" for p in self.sent(claim)))
        self.release(self.p, claim)
        self.wait_for(lambda: self.sent(claim)[-1]["type"] == "ended")

        *before, expiring, ended = self.sent(claim)
        self.assertEqual(self.events(self.p), [*before, ended])
        self.assert_fields(
            expiring, type="expiring", details={"expires_at": renewed["expires_at"]}
        )
