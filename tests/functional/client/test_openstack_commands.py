"""The ``openstack capacity`` commands."""

import csv
import json
import pathlib
import re
import shlex

import yaml

from tests.functional import clients
from tests.functional.base import Node, Resident
from tests.functional.plugin import shape


class TestOpenstackCommands(clients.ClientTestCase):
    def setUp(self):
        super().setUp()
        self.nodes("2x4:8192:100")

    def test_the_executable_tells_fits_from_does_not_fit_from_failure(self):
        for line, code, text in [
            ("check --shape flavor=m1.large,count=2 -f value -c fits", 0, "True"),
            ("check --shape flavor=m1.large,count=3 -f value -c fits", 3, "False"),
            ("check --shape flavor=m1.huge", 1, "m1.huge"),
            ("check --shape flavor=m1.large,count=many", 2, "'many' is not a whole"),
            (
                "claim create a --shape flavor=m1.large,count=2 --expires 2d",
                0,
                "active",
            ),
            ("claim create b --shape flavor=m1.large --expires 90m", 3, "may help"),
        ]:
            outcome = self.execute("openstack", "capacity", *shlex.split(line))
            self.assertEqual(code, outcome.code, outcome)
            self.assertIn(text, outcome.out + outcome.err)

    def test_a_claim_goes_by_name_or_id(self):
        made = self.data(
            "claim create 'my ci' --shape cpus=2,memory=4G,disk=40,count=2,spread,"
            "tag=a --expires 1h30m --match-tag a --match-metadata k=v=w"
        )
        declared = {"cpus": 2, "memory": 4096, "disk": 40, "count": 2}
        self.assert_fields(
            made,
            shapes=[declared | {"spread": True, "tags": ["a"]}],
            match={"tags": ["a"], "metadata": {"k": "v=w"}},
            counts={"available": 2, "consumed": 0, "displaced": 0},
        )
        self.assertEqual(made, self.data("claim show 'my ci'"))

        self.capacity(
            f"claim set {made['id']} --name ci --expires 2d --match any "
            "--shape flavor=m1.tiny"
        )
        self.assertAlmostEqual(
            2 * 86400, self.sdk().find_claim("ci").seconds_left, delta=120
        )
        server = self.create(self.tenant_a, self.flavor(1, 512, 1), name="web")
        (hold,) = self.data("hold list ci --long")
        self.assert_fields(hold, **{"Server ID": server["id"], "Host": None})
        events = self.data("event list --claim ci --server web")
        self.assertEqual(["consumed"], [event["Type"] for event in events])

        outcome = self.capacity("claim delete nothing ci", code=1)
        self.assertIn("'nothing'", outcome.err)
        self.assertIn("1 of 2 claims", outcome.err)
        events = self.data(f"event list --claim {made['id']} --limit 2")
        self.assertEqual(["booked", "changed"], [event["Type"] for event in events])
        self.assertEqual([], self.data("claim list --state all"))

    def test_every_format_gives_the_same_data(self):
        claim = self.book(self.tenant_a, shape(1, 1), name="ci")
        shown = self.data("claim show ci")
        self.assertEqual(claim["holds"][0]["id"], shown["holds"][0]["id"])
        self.assertEqual(
            shown, yaml.safe_load(self.capacity("claim show ci -f yaml").out)
        )
        self.assertIn('name="ci"\n', self.capacity("claim show ci -f shell").out)
        self.assertIn("cpus=1,memory=1024,disk=1", self.capacity("claim show ci").out)
        self.assertEqual("ci\n", self.capacity("claim list -f value -c Name").out)
        lines = self.capacity("claim list --long -f csv").out.splitlines()
        (row,) = csv.DictReader(lines)
        self.assert_fields(row, ID=claim["id"], Available="1")

    def test_check_asks_about_holds_or_new_room(self):
        self.book(self.tenant_a, {"flavor": "m1.large", "count": 2}, name="ci")
        self.assertEqual(
            1, self.data("check --shape flavor=m1.large --claim ci")["held"]
        )
        answer = self.data("check --shape flavor=m1.large --no-holds", code=3)
        self.assert_fields(answer, blocked_by_holds=True, transient=True)
        self.assertIn("does not fit because", answer["message"])
        self.assertEqual(
            {"stage": None}, self.data("check --shape flavor=m1.large -c stage")
        )

    def test_wait_shows_progress_and_ends(self):
        self.book(self.tenant_b, shape(4, 8, 2))
        line = "claim create ci --expires 1h --shape"
        outcome = self.capacity(f"{line} flavor=m1.large --wait 8s", code=3)
        self.assertIn(outcome.err.count("Trying again in 1s"), range(1, 8))
        self.assertIn("Gave up", outcome.err)
        self.assertEqual("", outcome.out)

        outcome = self.capacity(f"{line} flavor=m1.xlarge --wait 1h", code=3)
        self.assertNotIn("Trying again", outcome.err)
        self.assertIn("Waiting will not help.", outcome.err)

        outcome = self.capacity("check --shape flavor=m1.large --wait 7s", code=3)
        self.assertEqual(1, outcome.err.count("Trying again"))

    def test_a_booking_over_quota_does_not_fit(self):
        path = f"/os-quota-sets/{self.tenant_a.project_id}"
        self.admin.compute.put(path, {"quota_set": {"cores": 2}}).ok()
        line = "claim create ci --expires 1h --shape flavor=m1.large"
        self.assertIn("quota", self.capacity(line, code=3).err)

    def test_an_objection_of_the_server_names_the_file_entry_and_field(self):
        pathlib.Path("s.yaml").write_text(
            "- flavor: m1.tiny\n- {cpus: 0, memory: 1G}\n"
        )
        for line in ("check", "claim create ci --expires 1h"):
            outcome = self.capacity(
                f"{line} --shape flavor=m1.tiny --shapes-file s.yaml", code=1
            )
            self.assertIn("s.yaml, entry 2, cpus: ", outcome.err)

    def test_a_command_that_lacks_its_subject_says_what_to_give(self):
        for line, code, text in [
            ("check", 1, "--shape"),
            ("claim create ci --expires 1h", 1, "--shape"),
            ("claim create ci --shape flavor=m1.tiny", 2, "--expires"),
            ("claim set ci", 1, "something to set"),
            ("claim set ci --expires soon", 2, "'soon' is not a duration"),
            ("claim set ci --match any --match-tag a", 1, "--match cannot"),
        ]:
            self.assertIn(text, self.capacity(line, code=code).err.splitlines()[-1])

    def test_rebook_books_displaced_holds_again(self):
        claim = self.book(self.tenant_a, shape(4, 8, 2), name="ci")
        self.displace(claim, "node-2")
        self.assertRegex(self.capacity("claim show ci").out, r"displaced \(\w+\)")
        self.assertEqual(2, self.data("claim rebook ci")["counts"]["available"])

    def test_a_booking_with_no_answer_can_be_repeated(self):
        line = "claim create ci --shape flavor=m1.large --expires 1h"
        self.sandbox.stop("placement")
        try:
            outcome = self.capacity(line, code=1)
        finally:
            self.sandbox.start("placement")
        repeat = re.search(r"--id (\S+)", outcome.err)
        for _ in range(2):
            self.assertEqual(repeat[1], self.data(f"{line} {repeat[0]}")["id"])
        self.assertEqual(1, len(self.data("claim list")))

    def test_an_admin_acts_for_a_project(self):
        made = self.data(
            "claim create ci --project tenant-a --project-domain default --expires 1h "
            "--shape flavor=m1.tiny --limits cpus=2,memory=4G",
            "admin",
        )
        self.assert_fields(
            made,
            project_id=self.tenant_a.project_id,
            limits={"cpus": 2, "memory": 4096},
        )
        self.capacity("claim set ci --project tenant-a --no-limits", "admin")
        line = f"claim delete {made['id']} --project tenant-b"
        self.assertIn("belongs to project", self.capacity(line, "admin", code=1).err)
        (row,) = self.data("claim list --all-projects --long", "admin")
        self.assert_fields(row, ID=made["id"], Limits=None)
        answer = self.data(
            "check --project tenant-b --exclude-host node-1 --shape flavor=m1.tiny",
            "admin",
        )
        self.assertEqual(["node-2"], answer["shapes"][0]["candidates"])
        self.capacity("claim list --project tenant-a", "tenant-b", code=1)

    def test_an_admin_drains_a_host(self):
        resident = [Resident(2, 6144, 10)]
        self.nodes(Node("old", 4, 8192, 100, residents=resident), "1x4:8192:100")
        self.assertIn(": node-2", self.capacity("check --drain-host old", "admin").out)
        self.capacity("claim create out --drain-host old --expires 1h", "admin")
        self.assertEqual("node-2", self.data("hold list out", "admin")[0]["Host"])
        outcome = self.capacity("check --shape cpus=1,memory=4G", "admin", code=3)
        self.assertIn("sufficient_idle_memory dropped 2", outcome.out)

    def test_the_reports_show_used_held_and_free_room(self):
        self.nodes(
            Node("a", 8, 16384, 100, residents=[Resident(2, 4096, 10)]), "1x1:512:1"
        )
        self.book(self.tenant_a, shape(4, 8))
        self.update_service("node-2", status="disabled")

        outcome = self.capacity("node list --long -f json", "admin")
        (row,) = json.loads(outcome.out)
        parts = ("Capacity", "Used", "Held", "Free")
        self.assertEqual([16384, 4096, 8192, 4096], [row[f"Memory {p}"] for p in parts])
        self.assertEqual(1, len(row["Held By"]))
        self.assertIn("node-2 is left out: ", outcome.err)
        self.assertIn(
            "| #####==========..... 4096 free |",
            self.capacity("node list --bars", "admin").out,
        )
        fits = {
            row["Flavor"]: row["Fits"] for row in self.data("headroom list", "admin")
        }
        self.assert_fields(fits, **{"m1.small": 2, "m1.medium": 1, "m1.large": 0})
        self.capacity("node list", code=1)
