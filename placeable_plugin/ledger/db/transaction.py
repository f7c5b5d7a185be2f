"""Transactions that take their locks before they read.

On MariaDB a transaction's first read fixes its snapshot, and a lock taken later
does not refresh it. So a job that finds that it needs another lock starts again.
"""

import contextlib
import datetime
import functools
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import sqlalchemy as sa
from oslo_db import api as db_api
from oslo_db import exception as db_exc
from oslo_log import log as logging
from sqlalchemy import orm

from placeable_plugin.core import errors
from placeable_plugin.ledger import private
from placeable_plugin.ledger.db import tables

LOG = logging.getLogger(__name__)

T = TypeVar("T")

#: Deadlock, lock time-out, and a row that changed since the snapshot.
_CONFLICTS = (1213, 1205, 1020)
#: The seconds after which a write that keeps meeting conflicts is not tried again.
_PATIENCE = 15

_providers = private.providers
_IDS = sa.select(_providers.c.uuid, _providers.c.id).where(
    _providers.c.uuid.in_(sa.bindparam("uuids", expanding=True))
)
_LOCK = (
    sa.select(_providers.c.id)
    .where(_providers.c.id.in_(sa.bindparam("ids", expanding=True)))
    .order_by(_providers.c.id)
    .with_for_update()
)


class _Again(Exception):
    """Roll back, and run the job with more locks."""


class _NoLockRow(Exception):
    pass


class Transaction:
    """Locks are taken in one order: project, cloud, then providers by id."""

    def __init__(self, context: Any, lock: str | None) -> None:
        self._context = context
        self._rows = {lock} if lock else set()
        self._providers: dict[str, int | None] = {}

    @property
    def session(self) -> orm.Session:
        return self._context.session

    @functools.cached_property
    def now(self) -> datetime.datetime:
        return now(self.session)

    def require(
        self,
        providers: Iterable[str] = (),
        *,
        project_id: str | None = None,
        cloud: bool = False,
    ) -> None:
        """Go on if these are locked, and otherwise start again with them."""
        missing = set(providers) - self._providers.keys()
        if missing:
            self._providers |= dict.fromkeys(missing)
            found = self.session.execute(_IDS, {"uuids": list(missing)})
            self._providers |= dict(found.all())
        rows = {project_id} if project_id else set()
        if cloud:
            rows.add(tables.CLOUD)
        if missing or rows - self._rows:
            self._rows |= rows
            raise _Again()

    def touch(self, providers: Iterable[str]) -> None:
        """Say that held room on these providers grows, as an allocation would.

        Galera sees a conflict only between writes, and a provider's stamp
        counts on its generation.
        """
        providers = set(providers)
        self.require(providers)
        if ids := [self._providers[uuid] for uuid in providers]:
            self.session.execute(
                _providers.update()
                .where(_providers.c.id.in_(ids))
                .values(generation=_providers.c.generation + 1)
            )

    def _attempt(self, job: Callable[["Transaction"], T]) -> T:
        while True:
            vars(self).pop("now", None)
            try:
                with private.database.writer.using(self._context):
                    self._lock()
                    return job(self)
            except _Again:
                continue
            except _NoLockRow as exc:
                self._add_lock_row(*exc.args)

    def _lock(self) -> None:
        locks = tables.locks
        for name in sorted(self._rows, key=lambda name: name == tables.CLOUD):
            turn = (
                locks.update().where(locks.c.name == name).values(turn=locks.c.turn + 1)
            )
            if not changed(self.session, turn):
                raise _NoLockRow(name)
        if ids := [id_ for id_ in self._providers.values() if id_]:
            self.session.execute(_LOCK, {"ids": ids})

    def _add_lock_row(self, name: str) -> None:
        with (
            contextlib.suppress(db_exc.DBDuplicateEntry),
            private.database.writer.using(self._context) as session,
        ):
            session.execute(tables.locks.insert().values(name=name, turn=0))


def write(
    context: Any, job: Callable[[Transaction], T], *, lock: str | None = None
) -> T:
    """Run a job until it commits. Conflicts are retried here, and no further in.

    :param lock: a row to lock from the start, such as a project's
    """
    attempt = Transaction(context, lock)._attempt
    return retrying(lambda: attempt(job))


def retrying(function: Callable[[], T]) -> T:
    """Call a function again after each conflict, and raise a 503 if they go on."""
    deadline = time.monotonic() + _PATIENCE
    retry = db_api.wrap_db_retry(
        retry_interval=0.005,
        max_retry_interval=0.25,
        max_retries=60,
        jitter=True,
        exception_checker=lambda exc: time.monotonic() < deadline and _is_conflict(exc),
    )
    try:
        return retry(function)()
    except Exception as exc:
        if not _is_conflict(exc):
            raise
        LOG.warning("A write could not get its locks in time: %s", exc)
    raise errors.unavailable("Placement's database")


def read(context: Any) -> contextlib.AbstractContextManager[orm.Session]:
    return private.database.reader.using(context)


def now(session: orm.Session) -> datetime.datetime:
    return session.execute(sa.select(tables.Now())).scalar_one()


def changed(session: orm.Session, statement: sa.Update | sa.Delete) -> int:
    """Run a statement, and return how many rows it matched."""
    return session.connection().execute(statement).rowcount


def is_outage(exc: Exception) -> bool:
    """Whether the database did not answer, as opposed to refusing a statement."""
    connecting = isinstance(exc, sa.exc.OperationalError) and not exc.statement
    lost = isinstance(exc, db_exc.DBConnectionError | sa.exc.TimeoutError)
    return connecting or lost or _is_conflict(exc)


def _is_conflict(exc: BaseException | None) -> bool:
    if isinstance(exc, private.ConcurrentUpdate):
        return True
    # Placement swallows a lost race to insert a project, user or consumer, which
    # leaves our outer transaction rolled back.
    races = (db_exc.DBDeadlock, db_exc.DBDuplicateEntry, sa.exc.PendingRollbackError)
    while exc is not None:
        if isinstance(exc, races) or (exc.args and exc.args[0] in _CONFLICTS):
            return True
        exc = exc.__cause__ or exc.__context__
    return False
