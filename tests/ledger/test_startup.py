"""The schema, and what Placement checks before it serves."""

import os
import pathlib
import subprocess
import sys

import fixtures
import sqlalchemy as sa
import testtools
from placement.db.sqlalchemy import models

from placeable_plugin.ledger.db import schema
from tests.ledger import drift


class TestStartUp(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.etc = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        url = f"sqlite:///{self.etc / 'placement.db'}"
        (self.etc / "placement.conf").write_text(
            "[api]\nauth_strategy = noauth2\n"
            f"[placement_database]\nconnection = {url}\n"
        )
        self.engine = sa.create_engine(url)
        self.addCleanup(self.engine.dispose)
        models.BASE.metadata.create_all(self.engine)

    def start(self, first="pass"):
        return subprocess.run(
            [sys.executable, "-c", f"{first}; import placeable_plugin.ledger.wsgi"],
            env={**os.environ, "OS_PLACEMENT_CONFIG_DIR": str(self.etc)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def test_placement_starts_only_once_the_schema_is_there(self):
        refused = self.start()
        self.assertEqual(1, refused.returncode)
        self.assertIn("Run 'placeable-manage db sync'", refused.stdout)
        schema.db_sync(self.engine)
        started = self.start()
        self.assertEqual(0, started.returncode, started.stdout)

    def test_placement_does_not_start_without_a_private_name(self):
        schema.db_sync(self.engine)
        refused = self.start(
            "from placement.objects import allocation; del allocation._set_allocations"
        )
        self.assertEqual(1, refused.returncode)
        self.assertIn("does not support this Placement", refused.stdout)
        self.assertIn("_set_allocations", refused.stdout)

    def test_the_migrations_make_the_tables_that_the_code_expects(self):
        self.assertNotEqual([], drift.differences(self.engine))
        schema.db_sync(self.engine)
        self.assertEqual([], drift.differences(self.engine))

    def test_an_interrupted_sync_can_be_run_again(self):
        schema.db_sync(self.engine)
        with self.engine.begin() as connection:
            connection.exec_driver_sql("DELETE FROM placeable_version")
            connection.exec_driver_sql("DROP INDEX placeable_events_at_idx")
            connection.exec_driver_sql("DROP TABLE placeable_locks")
        self.assertTrue(schema.is_behind(self.engine))
        schema.db_sync(self.engine)
        self.assertFalse(schema.is_behind(self.engine))
        self.assertEqual([], drift.differences(self.engine))
