import collections
import contextlib
import queue
import threading
import time
from concurrent import futures

import fixtures
import testtools

from placeable_plugin.core import errors
from placeable_plugin.scheduler import governor

PATIENCE = 60


class Walker(threading.Thread):
    """Asks for a slot, and keeps it until told to finish."""

    def __init__(self, slot, admitted):
        super().__init__(daemon=True)
        self._slot, self._admitted = slot, admitted
        self.finish = threading.Event()
        self.error = None

    def run(self):
        try:
            with self._slot:
                self._admitted.put(self)
                self.finish.wait(PATIENCE)
        except errors.Error as error:
            self.error = error


class TestGovernor(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.limits = governor.GovernorLimits(slots=4, waiters=24, wait=PATIENCE)
        self.governor = governor.Governor(lambda: self.limits)
        self.admitted = queue.Queue()
        self.useFixture(fixtures.MockPatchObject(governor, "STAGGER", 0))

    def test_the_project_with_most_waiting_creates_loses_its_newest(self):
        with contextlib.ExitStack() as waiting:
            tests = []
            for project in "aaab":
                waiting.enter_context(self.governor.create())
                wait = self.governor.waiting_create(project, most=2)
                tests.append(waiting.enter_context(wait))
            self.assertEqual([True, False, False, True], [test() for test in tests])

    def arrive(self, project, dry_run=True):
        """Start a request, and return once it has a slot, waits, or is refused."""

        def seen():
            readout = self.governor.readout()
            return readout.running + readout.waiting + readout.refused

        before = seen()
        walker = Walker(self.governor.slot(project, dry_run=dry_run), self.admitted)
        walker.project = project
        self.addCleanup(walker.finish.set)
        walker.start()
        self.until(lambda: seen() > before)
        return walker

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.001)

    def stop_the_clock(self):
        clock = self.useFixture(fixtures.MockPatchObject(governor, "time")).mock
        clock.monotonic.return_value = 1000.0
        return clock

    def next_admitted(self):
        return self.admitted.get(timeout=PATIENCE)

    def assert_load(self, running, waiting):
        readout = self.governor.readout()
        self.assertEqual((running, waiting), (readout.running, readout.waiting))

    def test_dry_runs_leave_the_last_slot_to_a_booking(self):
        for _ in range(4):
            self.arrive("a")
        self.assert_load(running=3, waiting=1)
        self.arrive("b", dry_run=False)
        self.assert_load(running=4, waiting=1)

    def test_with_more_projects_than_slots_each_gets_its_turn_before_a_flood(self):
        for _ in range(15):
            self.arrive("flood")
        running = collections.deque(self.next_admitted() for _ in range(3))
        others = [f"p{number}" for number in range(7)]
        for project in others:
            self.arrive(project)

        turns = []
        for _ in range(8):
            running.popleft().finish.set()
            running.append(self.next_admitted())
            turns.append(running[-1].project)
        self.assertEqual([*others, "flood"], turns)

    def test_a_dry_run_starts_beside_another_only_once_that_proves_slow(self):
        with fixtures.MockPatchObject(governor, "STAGGER", PATIENCE):
            self.arrive("a")
            self.arrive("b")
            self.arrive("c", dry_run=False)
            self.assert_load(running=2, waiting=1)
        self.until(lambda: self.governor.readout().running == 3)

    def test_a_full_queue_turns_away_the_project_that_filled_it(self):
        self.limits = governor.GovernorLimits(slots=2, waiters=3, wait=PATIENCE)
        flood = [self.arrive("flood") for _ in range(4)]
        newcomer = self.arrive("other")
        flood[-1].join(PATIENCE)
        error = flood[-1].error
        self.assertEqual((429, True), (error.code, error.transient))

        self.next_admitted().finish.set()
        self.assertIs(newcomer, self.next_admitted())

    def test_a_full_queue_still_lets_a_booking_into_its_free_slot(self):
        self.limits = governor.GovernorLimits(slots=2, waiters=2, wait=PATIENCE)
        for dry_run in True, True, True, False:
            self.arrive("a", dry_run)
        self.assertEqual(
            governor.GovernorReport(2, 2, 2, 0, []), self.governor.readout()
        )
        for _ in range(2):
            self.arrive("a")
        self.assertEqual(
            governor.GovernorReport(2, 2, 2, 2, []), self.governor.readout()
        )

    def test_of_projects_with_no_slot_the_one_served_longest_ago_goes_first(self):
        self.limits = governor.GovernorLimits(slots=2, waiters=9, wait=PATIENCE)
        self.arrive("other", dry_run=False)
        self.next_admitted()
        for project in "ab":
            with self.governor.slot(project, dry_run=True):
                pass
        for project in "xbac":
            self.arrive(project)
        turns = []
        for _ in range(4):
            turns.append((walker := self.next_admitted()).project)
            walker.finish.set()
        self.assertEqual(list("xcab"), turns)

    def test_a_request_that_waits_too_long_is_refused(self):
        self.limits = governor.GovernorLimits(slots=2, waiters=3, wait=0.01)
        self.arrive("a")
        late = self.arrive("b")
        late.join(PATIENCE)
        self.assertEqual("busy", late.error.reason)
        self.assertIn("Try again", late.error.message)
        self.assert_load(running=1, waiting=0)

    def test_a_lowered_limit_drains_and_kills_nothing(self):
        walkers = [self.arrive(project, dry_run=False) for project in "abcd"]
        self.limits = governor.GovernorLimits(slots=2, waiters=3, wait=PATIENCE)
        self.arrive("e", dry_run=False)
        for walker in walkers[:2]:
            walker.finish.set()
            walker.join(PATIENCE)
        self.assert_load(running=2, waiting=1)
        self.assertEqual([None] * 4, [walker.error for walker in walkers])
        walkers[2].finish.set()
        self.until(lambda: self.governor.readout().waiting == 0)

    def test_a_create_never_waits_and_dry_runs_make_way_for_it(self):
        first = self.arrive("a")
        with self.governor.create():
            self.arrive("b")
            self.assert_load(running=1, waiting=1)
            self.arrive("c", dry_run=False)
            self.assert_load(running=2, waiting=1)
        self.until(lambda: self.governor.readout().running == 3)
        self.assertTrue(first.is_alive())

    def test_a_running_dry_run_pauses_for_a_create_but_a_booking_does_not(self):
        self.useFixture(fixtures.MockPatchObject(governor, "COURTESY", PATIENCE))
        creating, done = threading.Event(), queue.Queue()

        def walk(name):
            with self.governor.slot(name, dry_run=name == "dry run"):
                creating.wait(PATIENCE)
                self.governor.give_way()
                done.put(name)

        with futures.ThreadPoolExecutor(2) as pool:
            pool.map(walk, ["dry run", "booking"])
            self.until(lambda: self.governor.readout().running == 2)
            with self.governor.create():
                creating.set()
                self.governor.give_way()
                self.assertEqual("booking", done.get(timeout=PATIENCE))
                self.assertRaises(queue.Empty, done.get, timeout=0.1)
            self.assertEqual("dry run", done.get(timeout=PATIENCE))

    def test_dry_runs_are_spaced_out_until_the_last_create_is_over(self):
        self.useFixture(fixtures.MockPatchObject(governor, "COURTESY", PATIENCE))
        with self.governor.create():
            with self.governor.create(), self.governor.slot("a", dry_run=True):
                pass
            self.arrive("b")
            self.assert_load(running=0, waiting=1)
        self.assertEqual("b", self.next_admitted().project)

    def test_dry_runs_still_get_through_while_creates_never_stop(self):
        self.useFixture(fixtures.MockPatchObject(governor, "COURTESY", 0.01))

        def ask(project):
            with self.governor.slot(project, dry_run=True):
                self.governor.give_way()
                return self.governor.readout().running

        with self.governor.create(), futures.ThreadPoolExecutor(4) as pool:
            self.assertEqual([1] * 8, list(pool.map(ask, "abcdabcd")))

    def test_a_project_left_without_a_slot_is_logged_and_shown(self):
        self.useFixture(fixtures.MockPatchObject(governor, "STARVED_AFTER", 0))
        log = self.useFixture(fixtures.FakeLogger(governor.__name__))
        for project in ("a", "a", "a", "a", "b"):
            self.arrive(project)
        self.assertEqual(["b"], self.governor.readout().starved)
        self.arrive("a", dry_run=False)  # Which wakes the waiters.
        self.assertEqual(1, log.output.count("'b' is waiting"))
        self.assertNotIn("'a'", log.output)

    def test_a_project_that_has_a_slot_waits_for_one_that_has_none(self):
        self.limits = governor.GovernorLimits(slots=2, waiters=9, wait=PATIENCE)
        for project in "ab":
            self.arrive(project, dry_run=False)
        _, second = self.next_admitted(), self.next_admitted()
        for project in "ab":
            self.arrive(project, dry_run=False)
        second.finish.set()
        self.assertEqual("b", self.next_admitted().project)

    def test_a_request_waits_for_all_of_its_time_and_no_longer(self):
        clock = self.stop_the_clock()
        self.limits = governor.GovernorLimits(slots=2, waiters=3, wait=1)
        self.arrive("a")
        late = self.arrive("b")
        self.assertEqual(
            governor.GovernorReport(2, 1, 1, 0, []), self.governor.readout()
        )
        clock.monotonic.return_value += 1
        late.join(PATIENCE)
        self.assertEqual(429, late.error.code)

    def test_a_starved_project_is_logged_once_however_long_it_waits(self):
        clock = self.stop_the_clock()
        self.useFixture(fixtures.MockPatchObject(governor, "COURTESY", 0.001))
        log = self.useFixture(fixtures.FakeLogger(governor.__name__))
        for project in "aaab":
            self.arrive(project)
        clock.monotonic.return_value += governor.STARVED_AFTER
        looks = clock.monotonic.call_count
        self.until(lambda: clock.monotonic.call_count > looks + 30)
        self.assertEqual(1, log.output.count("'b' is waiting"))

    def test_a_dry_runs_pauses_share_one_allowance(self):
        clock, allowed, ends = self.stop_the_clock(), [], iter([True, True, False])

        def wait_for(condition, timeout):
            allowed.append(timeout)
            clock.monotonic.return_value += 0.125
            return next(ends)

        self.patch(self.governor._changed, "wait_for", wait_for)
        with self.governor.slot("a", dry_run=True), self.governor.create():
            for _ in range(3):
                self.governor.give_way()
        self.assertEqual([0.5, 0.375, 0.25], allowed)
        # Only a create that has ended has a reply to send.
        sleeps = [call.args[0] > 0 for call in clock.sleep.call_args_list]
        self.assertEqual([True, True, False], sleeps)

    def test_a_walk_that_fails_gives_its_slot_back(self):
        with contextlib.suppress(KeyError), self.governor.slot("a", dry_run=True):
            raise KeyError()
        self.assert_load(running=0, waiting=0)
