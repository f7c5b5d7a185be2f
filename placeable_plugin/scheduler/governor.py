"""Keeps questions from starving a scheduler worker's real work."""

import collections
import contextlib
import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from placeable_plugin.core import errors
from placeable_plugin.core.protocol.report_calls import GovernorReport

LOG = logging.getLogger(__name__)

#: A project that has had no slot for this many seconds is reported.
STARVED_AFTER = 2.0
#: While creates are being scheduled, the seconds between dry runs, and the longest
#: that one pauses. Threads share one interpreter, so any walk slows the creates.
COURTESY = 0.5
#: Paused dry runs wait this much longer, for a create's reply to be sent.
_REPLY = 0.02
#: A dry run starts beside another only once that has run for this many seconds.
#: Quick ones so go in single file, which costs them little and creates far less.
STAGGER = 0.25


@dataclass(frozen=True)
class GovernorLimits:
    slots: int
    waiters: int
    wait: float


@dataclass(eq=False)
class _Ticket:
    project: str
    dry_run: bool
    since: float
    turned_away: bool = False
    reported: bool = False
    started: float = 0.0
    paused: float = 0.0
    thread: int = field(default_factory=threading.get_ident)


class Governor:
    def __init__(self, limits: Callable[[], GovernorLimits]) -> None:
        """:param limits: read at each decision, so that a reload takes effect"""
        self._limits = limits
        self._changed = threading.Condition()
        self._running: list[_Ticket] = []
        self._waiting: list[_Ticket] = []
        self._turns = itertools.count(1)
        self._last_turn: dict[str, int] = {}
        self._creates = 0
        self._waiting_creates: list[_Ticket] = []
        self._last_dry_run = float("-inf")
        self._refused = 0

    @contextlib.contextmanager
    def slot(self, project: str, *, dry_run: bool) -> Iterator[None]:
        """Wait for a turn to walk, or raise a 429."""
        ticket = _Ticket(project, dry_run, time.monotonic())
        with self._changed:
            self._waiting.append(ticket)
            try:
                self._wait(ticket)
            finally:
                if not ticket.turned_away:
                    self._waiting.remove(ticket)
                self._changed.notify_all()
            ticket.started = time.monotonic()
            self._running.append(ticket)
            self._last_turn[project] = next(self._turns)
        try:
            yield
        finally:
            with self._changed:
                self._running.remove(ticket)
                if dry_run:
                    self._last_dry_run = time.monotonic()
                if not self._running and not self._waiting:
                    self._last_turn.clear()
                self._changed.notify_all()

    @contextlib.contextmanager
    def create(self) -> Iterator[None]:
        """Mark real work, which never waits."""
        with self._changed:
            self._creates += 1
        try:
            yield
        finally:
            with self._changed:
                self._creates -= 1
                self._changed.notify_all()

    @contextlib.contextmanager
    def waiting_create(self, project: str, most: int) -> Iterator[Callable[[], bool]]:
        """Mark a create as idle, and yield a test of whether it may go on waiting."""
        ticket = _Ticket(project, False, time.monotonic())
        with self._changed:
            self._creates -= 1
            self._waiting_creates.append(ticket)
            if len(self._waiting_creates) > most:
                self._turn_one_away(self._waiting_creates)
            self._changed.notify_all()
        try:
            yield lambda: not ticket.turned_away
        finally:
            with self._changed:
                self._creates += 1
                if not ticket.turned_away:
                    self._waiting_creates.remove(ticket)

    def give_way(self) -> None:
        """If this thread has a dry run's slot, let the creates finish first."""
        with self._changed:
            mine = (t for t in self._running if t.thread == threading.get_ident())
            ticket = next(mine, None)
            if not (ticket and ticket.dry_run and self._creates):
                return
            start = time.monotonic()
            over = self._changed.wait_for(
                lambda: not self._creates, COURTESY - ticket.paused
            )
        time.sleep(_REPLY if over else 0)
        ticket.paused += time.monotonic() - start

    def readout(self) -> GovernorReport:
        with self._changed:
            return GovernorReport(
                self._limits().slots,
                len(self._running),
                len(self._waiting),
                self._refused,
                sorted({t.project for t in self._waiting if self._starved(t)}),
            )

    def _wait(self, ticket: _Ticket) -> None:
        limits = self._limits()
        if self._next() is not ticket and len(self._waiting) > limits.waiters:
            self._turn_one_away(self._waiting)
        while self._next() is not ticket:
            left = ticket.since + limits.wait - time.monotonic()
            if ticket.turned_away or left <= 0:
                self._refused += 1
                raise errors.Error(
                    429, "busy", "The scheduler is busy. Try again shortly.", True
                )
            if not ticket.reported and self._starved(ticket):
                ticket.reported = True
                LOG.warning("Project %r is waiting for a walk slot", ticket.project)
            self._changed.wait(min(left, COURTESY / 2))

    def _turn_one_away(self, queue: list[_Ticket]) -> None:
        # The project with most waiters loses its newest, so a flood cannot keep
        # others out of the queue.
        waiters = collections.Counter(ticket.project for ticket in queue)
        loser = max(reversed(queue), key=lambda t: waiters[t.project])
        loser.turned_away = True
        queue.remove(loser)
        self._changed.notify_all()

    def _next(self) -> _Ticket | None:
        slots = self._limits().slots
        if len(self._running) >= slots:
            return None
        running = collections.Counter(ticket.project for ticket in self._running)
        now = time.monotonic()
        ages = [now - ticket.started for ticket in self._running if ticket.dry_run]
        may_ask = (
            len(ages) < slots - 1
            and all(age >= STAGGER for age in ages)
            and not (self._creates and (ages or now - self._last_dry_run < COURTESY))
        )
        return min(
            (ticket for ticket in self._waiting if may_ask or not ticket.dry_run),
            key=lambda t: (running[t.project], self._last_turn.get(t.project, 0)),
            default=None,
        )

    def _starved(self, ticket: _Ticket) -> bool:
        return time.monotonic() - ticket.since >= STARVED_AFTER and all(
            other.project != ticket.project for other in self._running
        )
