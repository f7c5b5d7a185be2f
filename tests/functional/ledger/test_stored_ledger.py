"""Today's code takes over a ledger that the first release wrote."""

import datetime
import uuid

from tests.functional import clouds, holding
from tests.functional.plugin import ROOT
from tests.stored import cloud, files, rows

#: Their holds have images, groups, volumes, pinned CPUs, devices and shared storage.
LEAVING = ("east-1", "devices-1", "shared-1")


def as_released(now, then):
    """An answer of today's, without the fields that were added since ``then``."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_released(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_released, now, then))
    return now


class TestStoredLedger(holding.HoldTestCase):
    def test_all_of_it_is_there_after_db_sync_and_its_holds_bind(self):
        # One test, because each load costs a restart of Placement.
        self.build_the_cloud()
        self.load_and_migrate()
        self.check_claims()
        self.check_events()
        self.check_the_audit_and_the_suspension()
        self.check_that_a_repeated_booking_is_known()
        self.check_that_upkeep_moves_holds()
        self.check_that_held_room_is_the_owners()
        self.check_that_a_migration_keeps_its_hold()

    def build_the_cloud(self):
        """Build it anew, and read the files as if they had just been written in it."""
        then = files.read("cloud")
        cloud.build(self, then["servers"])
        cloud.damage(self)
        new = cloud.uuids(self)
        uuids = {old: new[name] for name, old in then["uuids"]}
        now = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
        shift = now - datetime.datetime.fromisoformat(*then["written"])
        self.cloud, self.ledger, self.answers = (
            files.read(name, shift, uuids) for name in ("cloud", "ledger", "answers")
        )
        self.claims = {claim["name"]: claim for claim in self.answers["admin claims"]}
        for migration in self.cloud["migrations"]:
            body = {**migration, "consumer_type": "MIGRATION"}
            self.service.placement.put(f"/allocations/{body.pop('id')}", body).ok()

    def load_and_migrate(self):
        self.sandbox.kill("placement")
        try:
            rows.restore(self.sandbox.backend.engine("placement"), self.ledger)
            self.manage("db", "sync")
        except BaseException:
            # The tests that share this sandbox must not get half a schema.
            self.addCleanup(clouds.discard)
            raise
        self.sandbox.start("placement")

    def manage(self, *words):
        done = self.sandbox.placeable_manage(*words)
        self.assertEqual(0, done.returncode, done.stdout + done.stderr)
        return done.stdout

    def listed(self, caller, what, query=""):
        return caller.compute.get(f"{ROOT}/{what}?{query}").ok()[what]

    def every_claim(self):
        return self.listed(self.admin, "claims", "all_projects=1&state=all")

    def assert_as_released(self, then, now):
        self.assertEqual([one["id"] for one in then], [one["id"] for one in now])
        for old, new in zip(then, now, strict=True):
            self.assertEqual(old, as_released(new, old))

    def assert_claims_as_released(self, then, now):
        def unworded(claims):
            return [claim | {"warnings": len(claim["warnings"])} for claim in claims]

        self.assert_as_released(unworded(then), unworded(now))

    def check_claims(self):
        self.assert_claims_as_released(self.answers["admin claims"], self.every_claim())
        self.assert_claims_as_released(
            self.answers["tenant claims"], self.listed(self.q, "claims")
        )
        (deleted,) = (row for row in self.ledger["claims"] if row["deleted"])
        self.assert_error(self.q.compute.get(f"{ROOT}/claims/{deleted['uuid']}"), 404)
        shapes = [shape["declared"] for shape in deleted["shapes"]]
        again = self.post_claim(self.q, *shapes, id=deleted["uuid"], name="deleted")
        self.assert_error(again, 409, reason="claim_ended")

    def check_events(self):
        # Upkeep adds events, and a later release may list those of type `expiring`.
        stored = {e["uuid"] for e in self.ledger["events"] if e["type"] != "expiring"}
        for who, caller, query in (
            ("admin", self.admin, "all_projects=1&limit=7"),
            ("tenant", self.q, "limit=7"),
        ):
            found = page = self.listed(caller, "events", query)
            while page:
                self.assertLessEqual(len(page), 7)
                page = self.listed(caller, "events", f"{query}&marker={page[-1]['id']}")
                found = found + page
            self.assert_as_released(
                self.answers[f"{who} events"], [e for e in found if e["id"] in stored]
            )

    def check_the_audit_and_the_suspension(self):
        (until,) = (
            s["until"] for s in self.ledger["suspensions"] if s["rule"] == "guard"
        )
        report = self.manage("audit")
        self.assertIn(" 0 faults", report)
        self.assertIn(f"suspended until {until[:19]}", report)
        self.manage("guard", "resume")

    def check_that_a_repeated_booking_is_known(self):
        (request,) = self.cloud["requests"]
        answer = self.p.compute.post(f"{ROOT}/claims", {"claim": request})
        self.assertEqual(200, answer.status, answer.text)

    def check_that_upkeep_moves_holds(self):
        def leaving(claims):
            active = (claim for claim in claims if claim["state"] == "active")
            return {
                hold["id"]: claim["id"]
                for claim in active
                for hold in claim["holds"]
                if hold["host"] in LEAVING
            }

        then = self.answers["admin claims"]
        moving = leaving(then)
        for host in LEAVING:
            self.update_service(host, status="disabled")
        self.wait_for(lambda: not leaving(self.every_claim()))

        # A reader who stopped at the last stored event gets the new ones.
        marker = self.answers["admin events"][-1]["id"]
        since = self.listed(self.admin, "events", f"all_projects=1&marker={marker}")
        moved = {e["hold_id"]: e["claim_id"] for e in since if e["type"] == "moved"}
        self.assertEqual(moving, moved)
        now = self.every_claim()
        self.assertEqual([c["counts"] for c in then], [c["counts"] for c in now])
        self.assert_claims_as_released(
            *([c for c in cs if c["id"] not in moved.values()] for cs in (then, now))
        )

    def check_that_held_room_is_the_owners(self):
        self.refused(self.q, "small", availability_zone="full")
        # The guard refuses it too, where no scheduler is asked.
        allocation = {
            "allocations": {self.provider("full"): {"resources": {"VCPU": 1}}},
            "project_id": self.q.project_id,
            "user_id": self.q.user_id,
            "consumer_generation": None,
            "consumer_type": "INSTANCE",
        }
        answer = self.service.placement.put(f"/allocations/{uuid.uuid4()}", allocation)
        self.assertEqual(409, answer.status, answer.text)

        claim = self.claims["full"]
        server = self.create(self.p, "large", availability_zone="full")
        self.assert_fields(
            self.only_hold(claim), id=claim["holds"][0]["id"], server_id=server["id"]
        )

    def check_that_a_migration_keeps_its_hold(self):
        """Confirm the stored migration as Nova does. The hold follows its server."""
        (migration,) = self.cloud["migrations"]
        path = f"/allocations/{migration['id']}"
        body = self.service.placement.get(path).ok()
        self.service.placement.put(path, body | {"allocations": {}}).ok()
        self.await_holds(self.claims["migrating"], ("consumed", "moving-2"))


class TestStoredLedgerOnServers(TestStoredLedger):
    backend = "servers"
