"""The ways in which real callers use claims. None of them changes its creates."""

from tests.functional import holding
from tests.functional.base import Node, Resident

MONTH = 30 * 86400


def raw(cpus, memory, disk, count=1, **keys):
    return {"cpus": cpus, "memory": memory, "disk": disk, "count": count, **keys}


class TestCallers(holding.HoldTestCase):
    def build(self, cpus, memory, disk, count=1, caller=None):
        flavor = self.flavor(cpus, memory, disk)
        self.start(caller or self.p, flavor, min_count=count, max_count=count)

    def assert_cloud_is_full(self):
        self.refused(self.q, self.flavor())

    def test_a_ci_conductor_asks_then_books_a_runner_with_its_job_and_renews(self):
        self.nodes("2x6:12288:400")
        job = raw(2, 4096, 100), raw(4, 8192, 260), raw(6, 12288, 300)
        self.assertTrue(self.ask(self.admin, *job)["fits"])
        project = self.new_project()
        claim = self.book(project, *job, expires_in=1200)
        self.assert_fields(self.ask(self.admin, job[0]), fits=False, transient=True)

        self.build(2, 4096, 100, caller=project)
        renewed = self.put_claim(project, claim, expires_in=2100).ok()["claim"]
        self.assertGreater(renewed["expires_at"], claim["expires_at"])
        self.build(6, 12288, 300, caller=project)
        self.build(4, 8192, 260, caller=project)
        self.assert_all_active(project, 3)
        self.assert_counts(claim, consumed=3)

    def test_an_image_builder_runs_both_its_sizes_in_one_standing_hold(self):
        self.nodes("4:4096:150")
        claim = self.book(self.p, raw(4, 4096, 150), expires_in=MONTH)
        for disk in (150, 140, 150):
            server = self.create(self.p, self.flavor(4, 4096, disk))
            self.assert_counts(claim, consumed=1)
            self.delete(self.p, server)
        self.assert_cloud_is_full()

    def test_static_runners_are_adopted_and_then_rebuilt_on_a_full_cloud(self):
        runner = Resident(4, 8192, 150, "tenant-a")
        self.nodes(*(Node(f"n{i}", 4, 8192, 150, residents=[runner]) for i in range(8)))
        ids = [server["id"] for server in self.settle(self.p)]
        runners = raw(4, 8192, 150, 8, spread=True, servers=ids)
        claim = self.book(self.p, runners, expires_in=MONTH)
        self.assert_counts(claim, consumed=8)
        self.delete_all(self.p, ids)
        self.assert_cloud_is_full()
        self.build(4, 8192, 150, count=8)
        self.assert_all_active(self.p, 8)
        self.assert_counts(claim, consumed=8)

    def test_a_kubernetes_cluster_grows_its_claim_and_keeps_its_servers_holds(self):
        self.nodes("12:20480:150")
        control, worker = raw(4, 4096, 50), raw(4, 8192, 50)
        claim = self.book(self.p, control, worker, expires_in=MONTH)
        self.build(4, 4096, 50)
        self.build(4, 8192, 50)
        self.assert_all_active(self.p, 2)
        self.put_claim(self.p, claim, shapes=[control, worker | {"count": 2}]).ok()
        self.assert_counts(claim, available=1, consumed=2)
        self.assert_cloud_is_full()
        self.create(self.p, self.flavor(4, 8192, 50))
        self.assert_counts(claim, consumed=3)

    def test_ci_topologies_take_turns_in_the_runners_claim(self):
        holds = raw(12, 16384, 10), raw(6, 12288, 10, 2), raw(4, 12288, 10, 3)
        self.nodes("16:28672:100", "20:49152:100")
        claim = self.book(self.p, *holds)
        self.assert_cloud_is_full()
        for topology in (
            [(4, 4096, 10, 1), (4, 12288, 10, 5)],
            [(12, 16384, 10, 1)],
            [(6, 12288, 10, 3)],
        ):
            for servers in topology:
                self.build(*servers)
            count = sum(servers[-1] for servers in topology)
            built = self.assert_all_active(self.p, count)
            self.assert_counts(claim, available=6 - count, consumed=count)
            self.delete_all(self.p, built)

    def test_a_large_lane_is_booked_before_its_runner_boots(self):
        self.nodes("12:16384:400", "4:8192:200")
        claim = self.book(self.p, raw(12, 16384, 400), raw(2, 4096, 100))
        self.create(self.p, self.flavor(2, 4096, 100))
        self.create(self.q, self.flavor(2, 4096, 100))
        self.assert_cloud_is_full()
        self.create(self.p, self.flavor(12, 16384, 400))
        self.assert_counts(claim, consumed=2)

    def test_a_large_topology_is_booked_whole_or_not_at_all(self):
        self.nodes("18:30720:1600", "16:24576:1600")
        topology = raw(6, 12288, 400), raw(4, 6144, 400, 7)
        intruder = self.create(self.q, self.flavor())
        self.assert_error(self.post_claim(self.p, *topology), 507, transient=True)
        self.assertEqual([], self.events(self.p))
        self.delete(self.q, intruder)
        claim = self.book(self.p, *topology)
        self.build(4, 6144, 400, count=7)
        self.build(6, 12288, 400)
        self.assert_all_active(self.p, 8)
        self.assert_counts(claim, consumed=8)

    def test_a_churning_job_gets_its_holds_back_at_each_delete(self):
        self.nodes("13:13312:150")
        claim = self.book(self.p, raw(4, 4096, 60), raw(3, 3072, 30, 3))
        self.build(4, 4096, 60)
        self.build(3, 3072, 30, count=3)
        for _ in range(3):
            servers = self.assert_all_active(self.p, 4)
            self.assert_counts(claim, consumed=4)
            self.delete_all(
                self.p, [s for s in servers if s["flavor"]["vcpus"] == 3][:2]
            )
            self.assert_counts(claim, available=2, consumed=2)
            self.build(3, 3072, 30, count=2)
        self.assert_all_active(self.p, 4)

    def test_an_operator_asks_books_and_builds_at_leisure(self):
        self.nodes("3:5000:77")
        typed = {"cpus": "3", "memory": 5000, "disk_spec": [{"size": 70}, {"size": 7}]}
        self.assertTrue(self.ask(self.admin, typed)["fits"])
        claim = self.book(self.admin, typed)
        self.assert_cloud_is_full()
        self.create(self.admin, self.flavor(2, 4096, 40))
        self.assert_counts(claim, consumed=1)
