"""What the hosts' tests need to run from installed packages, plugin or no plugin."""

import importlib
import logging
import os
import socket
import sys
import warnings

from tests.campaigns.hosts.patching import around

_ENVIRONMENT = {
    # As nova-api and nova-scheduler run.
    "OS_NOVA_DISABLE_EVENTLET_PATCHING": "true",
    # Nova's fixtures look for it in a checkout.
    "OS_WSGI__API_PASTE_CONFIG": f"{sys.prefix}/etc/nova/api-paste.ini",
    "OS_TEST_TIMEOUT": "160",
    "OS_STDOUT_CAPTURE": "1",
    "OS_STDERR_CAPTURE": "1",
}


def prepare():
    """Call before anything imports Nova."""
    os.environ.update(_ENVIRONMENT | os.environ)
    socket.socket.connect = socket.getaddrinfo = _refuse_network
    # It chooses threads or eventlet, which must come before any other import.
    importlib.import_module("nova.tests.functional")
    importlib.import_module("nova.test")
    # What is logged between tests would go to the terminal.
    logging.getLogger().handlers = [logging.NullHandler()]
    sys.excepthook = sys.__excepthook__
    _allow_noload()
    _reuse_connections()
    _let_readers_pass()


def _refuse_network(*args, **kwargs):
    raise OSError("These tests intercept all their requests, and need no network")


def _allow_noload():
    """Nova's tests fail on this warning, which Nova draws from SQLAlchemy 2.1."""
    from nova.tests import fixtures

    @around(fixtures.WarningsFixture, "setUp")
    def ignore(stock, self):
        stock(self)
        warnings.filterwarnings("ignore", r"The noload\(\) option is deprecated")


def _reuse_connections():
    """Or each transaction opens a SQLite file, parses its schema and syncs it."""
    import sqlalchemy as sa

    @around(sa, "create_engine")
    def pooled(stock, url, **options):
        if sa.make_url(url).database:
            options.update(poolclass=sa.QueuePool, max_overflow=-1, pool_pre_ping=False)
        engine = stock(url, **options)
        sa.event.listen(
            engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = OFF")
        )
        return engine


def _let_readers_pass():
    """Some tests run periodic tasks from inside a migration, while they poll it.

    A task then holds the cell fixture's read lock and waits for a thread that needs
    it too, which queues behind the poll's wish to write: a deadlock.
    """
    import fixtures
    from nova import test

    @around(test.TestCase, "setUp")
    def unqueued(stock, self):
        if "NUMALiveMigrationRollbackTests" in self.id():
            lock = "fasteners.ReaderWriterLock.has_pending_writers"
            self.useFixture(fixtures.MockPatch(lock, False))
        stock(self)
