"""What a dry run sends to MariaDB, by the server's own log."""

import collections
import re

import pymysql

from placeable_plugin.sandbox import mariadb, site
from tests.functional import asking
from tests.functional.asking import node, tagged
from tests.functional.plugin import shape

_PLAIN = {"nova_api": 4, "nova_cell0": 1, "nova_cell1": 4, "placement": 6}
PINNED = {
    "flavor": _PLAIN,
    "refused": _PLAIN,
    "tags": _PLAIN | {"nova_cell1": 5},
    "group": _PLAIN | {"nova_api": 9, "nova_cell1": 6},
}
_YET_TO_REPORT = """SELECT 1 FROM services WHERE report_count = 0
    AND `binary` IN ('nova-conductor', 'nova-scheduler')"""
_NO_DATA = re.compile(r"SELECT 1$|COMMIT|ROLLBACK|SET |SHOW |SELECT (@@|\w+\(\)$)")


class TestReads(asking.AskingTestCase):
    backend = "servers"
    # Nothing but the request under test may use the databases.
    options = (
        "placeable.upkeep_interval=3600",
        "DEFAULT.report_interval=3600",
        "DEFAULT.service_down_time=7200",
        "scheduler.max_placement_results=1",
    )

    def statements(self, *shapes):
        """How many each database gets for a dry run that finds the caches warm."""
        self.ask(self.tenant_a, *shapes)
        where = self.sandbox.site
        with (
            pymysql.connect(
                host=site.HOST,
                port=where.ports["mariadb"],
                user=mariadb.ADMIN,
                password=where.secret,
            ) as connection,
            connection.cursor() as cursor,
        ):
            cursor.execute("TRUNCATE mysql.general_log")
            cursor.execute("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1")
            try:
                self.ask(self.tenant_a, *shapes)
            finally:
                cursor.execute("SET GLOBAL general_log = 0")
            cursor.execute(
                "SELECT user_host, argument FROM mysql.general_log "
                "WHERE command_type = 'Query'"
            )
            sent = [row for row in cursor if not _NO_DATA.match(row[1])]
        self.assertEqual([], [s for _, s in sent if not re.match(r"\(*SELECT", s)])
        return dict(collections.Counter(user.partition("[")[0] for user, _ in sent))

    def test_reads_grow_with_neither_tags_nor_members_nor_other_projects(self):
        # Each service reports once soon after it starts, whatever the interval.
        self.wait_for(lambda: not self.sandbox.sql("nova_cell1", _YET_TO_REPORT))
        counts = []
        for scale in 1, 25:
            tags = [f"tag-{number}" for number in range(scale)]
            theirs = [tagged(*tags, project="tenant-b")] * scale
            self.nodes(
                *(
                    node(f"n{number}", 64, 64, residents=[tagged(*tags), *theirs])
                    for number in range(1 + scale)
                )
            )
            self.book(self.tenant_a, shape(1, 1, scale))
            self.book(self.tenant_b, shape(1, 1, scale))
            self.age_nodes()
            affinity = {"require_with_tag": tags, "prefer_without_tag": tags}
            group = self.group("anti-affinity")
            counts.append(
                {
                    "flavor": self.statements({"flavor": "1", "count": scale}),
                    "refused": self.statements(shape(60, 64, scale)),
                    "tags": self.statements(shape(1, 1, scale, affinity=affinity)),
                    "group": self.statements(
                        shape(1, 1, 1 + scale, server_group=group)
                    ),
                }
            )
        self.assertEqual([PINNED, PINNED], counts)

    def test_the_candidate_limit_hides_no_host(self):
        self.nodes("20x4:8192:100")
        self.assert_most(20, shape(4, 8))
        # With shared storage the walk has to ask Placement for candidates.
        self.share_storage(100, *(f"node-{number}" for number in range(1, 21)))
        self.assert_most(20, shape(4, 8))

    def test_text_that_mariadb_cannot_store_is_no_server_error(self):
        self.nodes("4:8192:100")
        rocket = "\N{ROCKET}"
        for key in "availability_zone", "image", "server_group":
            body = {"shapes": [shape(1, 1, **{key: rocket})]}
            self.assert_error(self.post(self.tenant_a, body), 400)
        body = {"shapes": [{"flavor": rocket}]}
        self.assert_error(self.post(self.tenant_a, body), 400)
        self.assert_refused(shape(1, 1, affinity={"require_with_tag": [rocket]}))
