"""Starts and ends the processes of one sandbox.

Each is recorded under ``run/``, so that any other process can end it.
"""

import contextlib
import dataclasses
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import psutil

from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.site import HOST, Site

START_TIMEOUT = 300
STOP_TIMEOUT = 15
REAP_TIMEOUT = 2
POLL_INTERVAL = 0.05

Progress = Callable[[str], None]


@dataclasses.dataclass(frozen=True)
class Program:
    """A service, or with no ``ready`` a job, which is done when it exits."""

    name: str
    argv: Sequence[str]
    ready: Callable[[], bool] | None = None
    # Programs that come first, when they are started together with this one.
    needs: Sequence[str] = ()
    env: Mapping[str, str] = dataclasses.field(default_factory=dict)


def python(site: Site, role: str, *args: str) -> list[str]:
    """The command that runs one of the roles in ``services``."""
    module = "placeable_plugin.sandbox.services"
    return [sys.executable, "-m", module, str(site.root), role, *args]


def python_service(
    site: Site, name: str, role: str, needs: Sequence[str] = ()
) -> Program:
    ready = site.run / f"{name}.ready"
    return Program(name, python(site, role, name), ready.exists, needs)


def environment(site: Site) -> dict[str, str]:
    # oslo.config reads OS_* variables, and loopback needs no proxy.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("OS_")}
    return {
        **inherited,
        "no_proxy": HOST,
        "PYTHONUNBUFFERED": "1",
        **{
            f"OS_{project}_CONFIG_DIR": str(site.etc)
            for project in ("KEYSTONE", "GLANCE", "PLACEMENT", "NOVA")
        },
    }


class Processes:
    def __init__(self, site: Site, progress: Progress = lambda message: None) -> None:
        self._site = site
        self._progress = progress
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def running(self) -> list[str]:
        names = sorted(path.stem for path in self._site.run.glob("*.pid"))
        return [name for name in names if self.find(name)]

    def find(self, name: str) -> psutil.Process | None:
        try:
            pid, born = (self._site.run / f"{name}.pid").read_text().split()
            process = psutil.Process(int(pid))
            # The kernel may have given a dead service's id to another process.
            return process if _birth(process) == born and _alive(process) else None
        except (FileNotFoundError, ValueError, psutil.Error):
            return None

    def start(self, programs: Iterable[Program]) -> None:
        """Start each program once those it needs are ready, and wait for all."""
        waiting = {program.name: program for program in programs}
        started: set[str] = set()
        deadline = time.monotonic() + START_TIMEOUT
        while waiting:
            for name, program in list(waiting.items()):
                if name not in started:
                    if not waiting.keys() & program.needs:
                        self._spawn(program)
                        started.add(name)
                elif self._is_ready(program):
                    del waiting[name]
                    self._progress(f"{name} is {'ready' if program.ready else 'done'}")
                elif time.monotonic() > deadline:
                    raise self._failure(name, f"is not ready after {START_TIMEOUT} s")
            time.sleep(POLL_INTERVAL)

    def stop(self, names: Iterable[str]) -> None:
        """Ask the services to end, and kill those that take too long."""
        names = list(names)
        family = self._family(names)
        for leader in filter(None, map(self.find, names)):
            with contextlib.suppress(psutil.NoSuchProcess):
                leader.terminate()
        _wait_until_gone(family)
        self._kill(names, family)

    def kill(self, names: Iterable[str]) -> None:
        names = list(names)
        self._kill(names, self._family(names))

    def _family(self, names: Iterable[str]) -> list[psutil.Process]:
        family = []
        for leader in filter(None, map(self.find, names)):
            with contextlib.suppress(psutil.NoSuchProcess):
                family += [leader, *leader.children(recursive=True)]
        return family

    def _kill(self, names: Sequence[str], family: Sequence[psutil.Process]) -> None:
        # The group also has any child that was born since the family was listed.
        for leader in filter(None, map(self.find, names)):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(leader.pid, signal.SIGKILL)
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        _wait_until_gone(family)
        for name in names:
            if child := self._children.pop(name, None):
                child.wait()
            (self._site.run / f"{name}.pid").unlink(missing_ok=True)
        # The system's first process reaps the others, and some take their time.
        psutil.wait_procs(family, timeout=REAP_TIMEOUT)

    def _spawn(self, program: Program) -> None:
        site = self._site
        (site.run / f"{program.name}.ready").unlink(missing_ok=True)
        # The shell becomes the program only once it is on record. If this process
        # dies before that, the pipe closes and the shell exits.
        gate = ["/bin/sh", "-c", 'read -r _ && exec "$@"', "sh"]
        with (site.log / f"{program.name}.log").open("ab") as log:
            child = self._children[program.name] = subprocess.Popen(
                [*gate, *program.argv],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=site.run,
                env={**environment(site), **program.env},
                start_new_session=True,
            )
        assert child.stdin
        with child.stdin:
            record = f"{child.pid} {_birth(psutil.Process(child.pid))}"
            (site.run / f"{program.name}.pid").write_text(record)
            child.stdin.write(b"\n")

    def _is_ready(self, program: Program) -> bool:
        status = self._children[program.name].poll()
        if status is None:
            return program.ready is not None and program.ready()
        if status or program.ready:
            raise self._failure(program.name, f"exited with status {status}")
        return True

    def _failure(self, name: str, what: str) -> SandboxError:
        log = self._site.log / f"{name}.log"
        tail = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
        return SandboxError(f"{name} {what}. The end of {log}:\n{tail}")


def _birth(process: psutil.Process) -> str:
    # Time since boot, which a change to the wall clock does not move.
    with open(f"/proc/{process.pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[19]


def _alive(process: psutil.Process) -> bool:
    try:
        # A leader is a zombie before its last thread has let go of its ports.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False


def _wait_until_gone(processes: Sequence[psutil.Process]) -> None:
    deadline = time.monotonic() + STOP_TIMEOUT
    while any(map(_alive, processes)) and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL)
