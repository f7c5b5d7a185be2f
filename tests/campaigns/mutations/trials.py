"""Runs the tests that reach a mutant, in a forked process, until one fails."""

import collections
import gc
import multiprocessing
import os
import resource
import signal
import time
import unittest

import coverage

_MEMORY = 4 << 30
#: What a test may take before it has been timed, in seconds.
_UNTIMED = 20


class Trials:
    def __init__(self, tests):
        self._tests = list(tests)
        self._seconds = collections.defaultdict(lambda: _UNTIMED)
        self._reaching = None
        self._last_kill = collections.defaultdict(dict)
        self._running = multiprocessing.RawValue("i")

    def measure(self, paths):
        """Learn which tests reach each line of these files, and how long they take."""
        tracer = coverage.Coverage(data_file=None, config_file=False, include=paths)
        with tracer.collect():
            for number, test in enumerate(self._tests):
                tracer.switch_context(str(number))
                began = time.process_time()
                if problem := _problem(test):
                    raise SystemExit(f"{test.id()} fails with no mutant:\n{problem}")
                self._seconds[number] = time.process_time() - began
        data = tracer.get_data()
        self._reaching = {path: data.contexts_by_lineno(path) for path in paths}
        # A child that collected garbage would copy every page.
        gc.freeze()

    def control(self, unchanged):
        """Stop if a trial fails by itself, which would pass for a kill."""
        if self._status(unchanged, range(len(self._tests))):
            test = self._tests[self._running.value]
            raise SystemExit(f"{test.id()} fails in a trial that changes nothing.")

    def judge(self, mutant):
        """Return ``killed``, ``timed out`` or ``survived``."""
        status = self._status([mutant], self._tests_for(mutant))
        if status == 0:
            return "survived"
        if status not in (1, -signal.SIGPROF, -signal.SIGALRM):
            raise SystemExit(f"The trial of {mutant} ended with status {status}.")
        self._last_kill[mutant.function.name][self._running.value] = time.monotonic()
        return "killed" if status == 1 else "timed out"

    def _tests_for(self, mutant):
        """First those that have just killed its neighbours, then the quickest."""
        numbers = range(len(self._tests))
        if self._reaching is not None:
            by_line = self._reaching[mutant.function.module.__file__]
            numbers = {int(n) for line in mutant.lines for n in by_line.get(line, ())}
        kills = self._last_kill[mutant.function.name]
        return sorted(numbers, key=lambda n: (-kills.get(n, 0), self._seconds[n]))

    def _status(self, mutants, numbers):
        if child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        status = 2
        try:
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
            for mutant in mutants:
                mutant.install()
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            status = int(any(map(self._fails, numbers)))
        finally:
            os._exit(status)

    def _fails(self, number):
        self._running.value = number
        # Either signal ends the process: one for a loop, the other for a deadlock.
        signal.setitimer(signal.ITIMER_PROF, 1 + 2 * self._seconds[number])
        signal.setitimer(signal.ITIMER_REAL, 3 + 10 * self._seconds[number])
        return _problem(self._tests[number])


def _problem(test):
    test.run(result := unittest.TestResult())
    return "".join(text for _, text in result.errors + result.failures)
