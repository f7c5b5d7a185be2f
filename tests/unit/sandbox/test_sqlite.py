"""The embedded backend's SQLite takes its write lock when MariaDB would lock rows."""

import contextlib
import sqlite3

import fixtures
import sqlalchemy as sa
import testtools
from oslo_db.sqlalchemy import engines
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler

from placeable_plugin.sandbox.services import sqlite


class TestLocking(testtools.TestCase):
    def setUp(self):
        super().setUp()
        # These put back, after the test, what install() replaces.
        self.patch(sa, "create_engine", sa.create_engine)
        self.patch(SQLiteCompiler, "for_update_clause", None)
        self.addCleanup(sa.Table.argument_for, "sqlite", "autoincrement", False)
        sqlite.install()
        self.path = self.useFixture(fixtures.TempDir()).join("test.db")
        self.engine = engines.create_engine(f"sqlite:///{self.path}")
        self.addCleanup(self.engine.dispose)
        key = sa.Column("id", sa.Integer, primary_key=True)
        self.table = sa.Table("things", sa.MetaData(), key)
        self.table.create(self.engine)

    def is_locked(self):
        with contextlib.closing(sqlite3.connect(self.path, timeout=0)) as other:
            try:
                other.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False

    def test_a_transaction_locks_from_its_first_write_or_locking_read(self):
        for statement in (self.table.select().with_for_update(), self.table.delete()):
            with self.engine.begin() as connection:
                connection.execute(self.table.select()).all()
                self.assertFalse(self.is_locked())
                connection.execute(statement)
                self.assertTrue(self.is_locked())
            self.assertFalse(self.is_locked())

    def test_a_reader_can_write_after_another_writer_has_committed(self):
        with self.engine.connect() as reader:
            reader.execute(self.table.select()).all()
            with self.engine.begin() as writer:
                writer.execute(self.table.insert())
            reader.execute(self.table.insert())
            reader.rollback()
            self.assertEqual([(1,)], reader.execute(self.table.select()).all())

    def test_the_id_of_a_deleted_row_is_not_used_again(self):
        with self.engine.begin() as connection:
            for statement in (self.table.insert(), self.table.delete()) * 2:
                connection.execute(statement)
            made = connection.execute(self.table.insert())
        self.assertEqual((3,), made.inserted_primary_key)
