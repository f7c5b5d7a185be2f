"""Doing things together, and waiting for them."""

import concurrent.futures
import threading
import time


def at_once(jobs):
    """Start the jobs together, and return their results."""
    barrier = threading.Barrier(len(jobs))

    def run(job):
        barrier.wait()
        return job()

    with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


def until(condition, seconds):
    """Poll until ``condition()`` is true or the time is up. Returns its last value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return value
