"""The collection, run by the real ``ansible-playbook``."""

import ast

import yaml

from tests.functional import clients
from tests.functional.base import Node, Resident

MODULES = clients.CHECKOUT / "ansible_collections/placeable/capacity/plugins/modules"
CHECK, MAY_FAIL = {"check_mode": True}, {"ignore_errors": True}
RUNNERS = [f"runner-{number}" for number in range(1, 9)]


def claim(**options):
    options = {"name": "ci", "expires_in": "4h", **options}
    return {"placeable.capacity.claim": options, "diff": True}


def dry_run(**options):
    return {"placeable.capacity.dry_run": options}


def large(count):
    return [{"flavor": "m1.large", "count": count}]


def server(name, **options):
    """A task that knows nothing of claims."""
    return {"openstack.cloud.server": {"name": name, **options}}


def create(name, flavor, **options):
    return server(name, image="sandbox", flavor=flavor, auto_ip=False, **options)


def on(cloud):
    return {"module_defaults": {"group/placeable.capacity.openstack": {"cloud": cloud}}}


def changed(results):
    return [result["changed"] for result in results]


class TestAnsible(clients.ClientTestCase):
    def test_eight_spread_runners_are_rebuilt_on_a_full_cloud(self):
        self.nodes("8x8:16384:200")
        book = claim(shapes=[{"flavor": "m1.large", "count": 8, "spread": True}])
        (booked,) = self.play(book)
        self.assertTrue(booked["changed"])
        flavor = self.connect().compute.find_flavor("m1.large").id
        for caller, name in ((self.tenant_a, "runner"), (self.tenant_b, "other")):
            self.post_server(caller, flavor, name=name, min_count=8).ok()
            statuses = [one["status"] for one in self.settle(caller)]
            self.assertEqual(["ACTIVE"] * 8, statuses)
        old = {one["id"] for one in self.settle(self.tenant_a)}

        again, _, intruder, _ = self.play(
            book,
            server("{{ item }}", state="absent") | {"loop": RUNNERS},
            create("intruder", "m1.tiny") | on("tenant-b") | MAY_FAIL,
            create("{{ item }}", "m1.large", wait=False) | {"loop": RUNNERS},
        )
        self.assertFalse(again["changed"])
        self.assertIn("No valid host", intruder["msg"])
        new = self.settle(self.tenant_a)
        self.assertEqual(
            dict.fromkeys(RUNNERS, "ACTIVE"),
            {one["name"]: one["status"] for one in new},
        )
        self.assertEqual(8, len({one["hostId"] for one in new}))
        self.assertEqual(8, len({one["id"] for one in new} - old))
        self.assert_counts(booked["claim"], consumed=8)

    def test_a_claim_changes_only_when_it_differs_and_never_in_check_mode(self):
        self.nodes("2x4:8192:100")
        respelt = [{"Flavor": "m1.large", "spread": "no", "tags": []}]
        results = self.play(
            claim(shapes=large(1)) | CHECK,
            claim(shapes=large(1)),
            claim(shapes=respelt, match="any", expires_in=14400),
            claim(shapes=large(2)) | CHECK,
            claim(shapes=large(3)) | CHECK | MAY_FAIL,
            claim(shapes=large(2), match={"tags": ["b", "a"]}),
            claim(expires_in="2d", renew_within_seconds=86400),
            claim(expires_in="2d", shapes=large(3), wait=True, timeout=2) | MAY_FAIL,
            claim(state="absent") | CHECK,
        )
        planned, made, _, growth, too_many, grown, renewed, refused, _ = results
        self.assertEqual(
            [True, True, False, True, False, True, True, False, True], changed(results)
        )
        self.assertEqual((None, True), (planned["claim"], planned["dry_run"]["fits"]))
        self.assertEqual({}, made["diff"]["before"])
        self.assertEqual(1, growth["dry_run"]["placed"])
        self.assertIn("does not fit because", too_many["msg"])
        self.assertEqual(
            ([{"flavor": "m1.large"}], large(2)),
            (grown["diff"]["before"]["shapes"], grown["diff"]["after"]["shapes"]),
        )
        self.assertEqual(made["claim"]["expires_at"], grown["claim"]["expires_at"])
        self.assertGreater(renewed["claim"]["expires_at"], made["claim"]["expires_at"])
        self.assert_fields(refused["error"], reason="does_not_fit", transient=False)
        self.assert_counts(made["claim"], available=2)

        self.displace(made["claim"], "node-2")
        results = self.play(
            claim(rebook=False),
            claim(match={"tags": ["a", "b"]}),
            claim(state="absent", shapes=large(1), rebook=True, renew_within_seconds=1),
            claim(state="absent", drain_host="node-1", match="any", limits={"cpus": 1}),
        )
        self.assertEqual([False, True, True, False], changed(results))
        self.assertEqual(2, results[1]["claim"]["counts"]["available"])
        self.assertIsNone(self.sdk().find_claim("ci"))

    def test_names_of_servers_networks_and_ports_change_nothing_a_second_time(self):
        self.nodes("2x4:8192:100")
        db = self.create(self.tenant_a, self.size(1, 1), name="db")["id"]
        network = self.connect().network.find_network("sandbox", False).id
        body = {"name": f"port-{db}", "network_id": network}
        port = self.connect().network.create_port(**body).id
        resize = {"for_server": "db", "flavor": "m1.small"}
        wired = {"flavor": "m1.tiny", "networks": ["sandbox", {"port": body["name"]}]}
        book = claim(shapes=[resize, wired])
        results = self.play(
            book | CHECK,
            book,
            book,
            claim(shapes=[{"for_server": "deleted"}], expires_in="2d") | MAY_FAIL,
            claim(state="absent", shapes=[{"for_server": "deleted"}]),
        )
        self.assertEqual([True, True, False, True, True], changed(results))
        self.assertIn("no server is named 'deleted'", results[3]["msg"])
        self.assertEqual(2, results[0]["dry_run"]["placed"])
        self.assertEqual(
            [
                resize | {"for_server": db},
                wired | {"networks": [{"uuid": network}, {"port": port}]},
            ],
            results[1]["claim"]["shapes"],
        )

    def test_a_dry_run_answers_and_an_admin_drains(self):
        resident = [Resident(2, 4096, 10)]
        self.nodes(Node("old", 4, 8192, 100, residents=resident), "1x4:8192:100")
        config = yaml.safe_load(self.sandbox.site.clouds_yaml.read_text())
        floor = claim(name="floor", limits={"cpus": "1", "memory": "1G"}) | on("admin")
        draining = claim(drain_host="old", project_id=self.tenant_a.project_id)
        planned, clash, full, wrong, movable, drain, granted, again = self.play(
            draining | on("admin") | CHECK,
            claim(drain_host="old", match="any") | on("admin") | CHECK | MAY_FAIL,
            dry_run(shapes=large(2)) | CHECK,
            dry_run(shapes=[{"cpus": 1, "memory": "lots"}]) | MAY_FAIL,
            dry_run(drain_host="old") | on("admin"),
            claim(drain_host="old", auth=config["clouds"]["admin"]["auth"]),
            floor,
            floor | CHECK,
        )
        self.assertEqual({"cpus": 1, "memory": 1024}, granted["claim"]["limits"])
        self.assertFalse(again["changed"])
        self.assertTrue(planned["dry_run"]["fits"])
        self.assertEqual("match cannot be given with drain_host.", clash["msg"])
        self.assert_fields(full, changed=False, fits=False, placed=1, transient=True)
        self.assertStartsWith(wrong["msg"], "shapes[0], memory: 'lots' is not")
        self.assertEqual("node-2", movable["shapes"][0]["node"])
        self.assertEqual([("available", "node-2")], self.holds(drain["claim"]))

    def test_the_examples_of_the_modules_work(self):
        self.nodes("3x4:8192:100")
        tasks = [
            task
            for name in ("dry_run.py", "claim.py")
            for node in ast.parse((MODULES / name).read_text()).body
            if isinstance(node, ast.Assign) and node.targets[0].id == "EXAMPLES"
            for task in yaml.safe_load(node.value.value)
        ]
        self.assertEqual([False, True, True], changed(self.play(*tasks)))
