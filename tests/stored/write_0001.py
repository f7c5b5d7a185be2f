"""Has commit d5326a2 write the ledger in ``0001/``, through its HTTP API.

Copy this directory into a checkout of d5326a2, and run there::

    python -m testtools.run tests.stored.write_0001
"""

import datetime
import subprocess
import time

from tests.functional import base, holding
from tests.functional.plugin import ROOT, shape
from tests.stored import cloud, files, rows

COMMIT = "d5326a2"
DAY = 86400
SPARES = ("east-3", "devices-2", "shared-2", "moving-2", "drain-2")
EVENTS = {
    *("booked", "changed", "consumed", "moved", "displaced", "rebooked"),
    *("overbooked", "expiring", "ended", "create_refused", "hold_missed", "retracted"),
}


def sized(flavor, zone, count=1, **keys):
    return {"flavor": flavor, "availability_zone": zone, "count": count, **keys}


class Write(holding.HoldTestCase):
    options = (*holding.HoldTestCase.options, base.NUMA_AND_PCI)

    def test_write(self):
        same = ["git", "diff", "--quiet", COMMIT, "--", "placeable_plugin"]
        self.assertEqual(0, subprocess.call(same), f"this is not {COMMIT}")
        self.requests = []
        cloud.build(self)
        self.set_hosts("disabled", *SPARES)
        self.lose_a_hold_to_quota()
        self.book_every_shape()
        self.use_holds()
        self.start_moves()
        self.fill_and_damage_nodes()
        self.book_every_match_and_limit()
        self.end_claims()
        self.suspend_rules()
        self.leave_work_for_upkeep()
        self.save()

    def claim(self, caller, name, *shapes, **fields):
        fields = {"name": name, "expires_in": DAY, **fields}
        claim = self.book(caller, *shapes, **fields)
        if name == "full":
            self.requests.append({**fields, "id": claim["id"], "shapes": shapes})
        return claim

    def boot(self, flavor, zone, hints=None, **fields):
        return self.create(self.p, flavor, hints, availability_zone=zone, **fields)

    def set_hosts(self, status, *hosts):
        for host in hosts:
            self.update_service(host, status=status)

    def lose_a_hold_to_quota(self):
        self.set_quota(self.q, cores=2)
        claim = self.claim(self.q, "over quota", sized("small", "used"))
        self.create(self.q, "medium", availability_zone="used")
        self.await_holds(claim, ("displaced", ""))
        self.set_quota(self.q, cores=-1)

    def book_every_shape(self):
        east = {"availability_zone": "east"}
        disks = {
            "cpus": "2",
            "memory": 2048,
            "disk_spec": [{"size": 4}, {"size": None}],
        }
        near = {"require_with_tag": ["dätä"], "prefer_with_tag": ["web"]}
        apart = {"require_without_tag": ["batch"], "prefer_without_tag": ["noisy"]}
        for name, shapes in {
            "flavors": [sized("small", "east", 2), sized("größe-medium", "east")],
            "raw": [shape(2, 3, **east), disks | east, {"cpus": 1, "memory": 1} | east],
            "image": [sized("small", "east", image="sandbox")],
            "tags": [
                sized("medium", "east", tags=["dätä"], affinity=apart),
                sized("small", "east", tags=["web"], affinity=near),
            ],
            "spread": [sized("small", "east", 2, spread=True)],
            "group": [sized("small", "east", 2, server_group=self.group())],
            "volume": [sized("medium", "east", boot_from_volume=True)],
            "pinned": [sized("pinned", "devices")],
            "passthrough": [sized("passthrough", "devices")],
            "child provider": [sized("vgpu", "devices")],
            "shared storage": [sized("medium", "shared")],
            "Größe \N{SNOWMAN} 予約 \N{ROCKET} '%_\\": [sized("small", "east")],
        }.items():
            self.claim(self.p, name, *shapes)
        self.claim(self.q, "flavors", sized("small", "east"))

    def group(self):
        return cloud.uuids(self)["group"]

    def use_holds(self):
        adopted = self.boot("medium", "used", tags=["old"])
        self.claim(self.p, "adopted", sized("medium", "used", servers=[adopted["id"]]))
        claim = self.claim(self.p, "in use", sized("large", "used", 2))
        self.boot("large", "used")
        self.delete(self.p, self.boot("large", "used"))
        self.boot("small", "used")
        shapes = [sized("large", "used", 3)]
        self.put_claim(self.p, claim, shapes=shapes, name="partly used").ok()
        self.boot("small", "used", {"placeable:hold": "none"})

    def start_moves(self):
        self.claim(self.p, "migrating", sized("large", "moving"))
        migrating = self.boot("medium", "moving")
        for _ in range(2):
            self.create(self.q, "small", availability_zone="drain")
        moved = self.claim(self.q, "moved", sized("medium", "drain"))
        self.set_hosts("enabled", *SPARES)
        self.act(self.admin, migrating, "migrate", expect="VERIFY_RESIZE")
        self.set_hosts("disabled", "drain-1")
        self.await_holds(moved, ("available", "drain-2"))
        self.claim(self.admin, "drain", drain_host="drain-1")
        self.set_hosts("enabled", "drain-1")

    def fill_and_damage_nodes(self):
        chosen = "5a4db0c5-0000-4000-8000-00000000c1a1"
        self.claim(self.p, "full", sized("large", "full"), id=chosen)
        self.refused(self.q, "small", availability_zone="full")
        # The first takes the hold, and gives it back when the second finds no host.
        self.refused(self.p, "large", availability_zone="full", min_count=2)

        lost = self.claim(self.p, "displaced", sized("medium", "lost"))
        self.set_hosts("disabled", "lost")
        self.await_holds(lost, ("displaced", ""))
        self.set_hosts("enabled", "lost")
        self.p.compute.post(f"{ROOT}/claims/{lost['id']}/rebook", {}).ok()
        shrunk = self.claim(self.p, "overbooked", sized("medium", "shrunk", 2))
        cloud.damage(self)
        self.await_holds(lost, ("displaced", ""))
        self.wait_for(lambda: all(h["overbooked"] for h in self.show(shrunk)["holds"]))

    def book_every_match_and_limit(self):
        small = sized("small", "used")
        by = {"user_id": self.p.user_id, "tags": ["ci"], "metadata": {"rôle": "büild"}}
        self.claim(self.p, "match explicit", small, match="explicit")
        self.claim(self.p, "match all", small, match=by)
        for key, value in by.items():
            self.claim(self.p, f"match {key}", small, match={key: value})
        for_q = {"project_id": self.q.project_id}
        limits = {"cpus": 4, "memory": 4096, "disk": 10}
        self.claim(self.admin, "limits", limits=limits, **for_q)
        self.claim(self.admin, "limits and shapes", small, limits={"cpus": 2}, **for_q)
        self.claim(self.admin, "no zone", {"flavor": "m1.xlarge"}, match="explicit")

    def end_claims(self):
        deleted = self.claim(self.q, "deleted", sized("small", "used"))
        self.release(self.q, deleted)
        expired = self.claim(self.q, "expired", sized("medium", "used", 2))
        self.create(self.q, "medium", availability_zone="used")
        self.put_claim(self.q, expired, expires_in=4).ok()
        self.wait_for(lambda: self.events(self.q, "ended", claim_id=expired["id"]))

    def suspend_rules(self):
        # Upkeep suspends the rule on silence when Placement has been away.
        self.sandbox.stop("placement")
        time.sleep(2)
        self.sandbox.start("placement")
        query = "SELECT 1 FROM placeable_suspensions"
        self.wait_for(lambda: self.sandbox.sql("placement", query))
        suspend = self.sandbox.placeable_manage("guard", "suspend", "--for", "1h")
        suspend.check_returncode()

    def leave_work_for_upkeep(self):
        """Leave an event that is not yet sent, and an expiry that is not yet seen."""
        self.sandbox.configure("nova.conf", "placeable.upkeep_interval=3600")
        self.sandbox.restart("scheduler")
        claim = self.claim(self.q, "just expired", sized("small", "used"), expires_in=5)
        self.wait_for(lambda: self.show(claim)["state"] == "expired")

    def save(self):
        ledger = rows.dump(self.sandbox.backend.engine("placement"))
        self.assertEqual(EVENTS, {event["type"] for event in ledger["events"]})
        self.assertTrue(all(ledger.values()))
        files.write("ledger", ledger)

        def listed(caller, what, query=""):
            return caller.compute.get(f"{ROOT}/{what}?{query}").ok()[what]

        files.write(
            "answers",
            {
                "admin claims": listed(
                    self.admin, "claims", "all_projects=1&state=all"
                ),
                "admin events": listed(self.admin, "events", "all_projects=1"),
                "tenant claims": listed(self.q, "claims"),
                "tenant events": listed(self.q, "events"),
            },
        )
        now = datetime.datetime.now(datetime.UTC)
        files.write(
            "cloud",
            {
                "written": [f"{now:%Y-%m-%dT%H:%M:%SZ}"],
                "uuids": cloud.uuids(self).items(),
                "servers": cloud.running(self),
                "migrations": [self.migration(row) for row in ledger["handovers"]],
                "requests": self.requests,
            },
        )

    def migration(self, handover):
        uuid = handover["migration_id"]
        found = self.admin.placement.get(f"/allocations/{uuid}").ok()
        return {"id": uuid, **found, "consumer_generation": None}
