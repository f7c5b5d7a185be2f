"""A limit on the memory of the services that the plugin runs in."""

import contextlib
import pathlib
import re

import psutil

#: What each process may add to its data. It includes new threads' stacks.
ALLOWANCE = 1 << 30


@contextlib.contextmanager
def memory(sandbox, tally):
    """Past the limit an allocation raises MemoryError, and so fails its request."""
    names = {
        path.stem
        for service in ("api", "scheduler", "placement")
        for path in sandbox.log_files(service)
    }
    leaders = [sandbox.processes.find(name) for name in names]
    processes = [p for one in leaders for p in (one, *one.children(recursive=True))]
    peaks = {process: _peak(process) for process in processes}
    with contextlib.ExitStack() as stack:
        for process in processes:
            limits = process.rlimit(psutil.RLIMIT_DATA)
            stack.callback(process.rlimit, psutil.RLIMIT_DATA, limits)
            most = process.memory_info().data + ALLOWANCE
            process.rlimit(psutil.RLIMIT_DATA, (most, limits[1]))
        yield
        tally.growth = max(_peak(process) - peak for process, peak in peaks.items())


def _peak(process):
    status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024
