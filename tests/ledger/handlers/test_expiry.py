"""A claim can expire between any two queries of one read."""

import contextlib
import itertools

import sqlalchemy as sa
import testtools

from tests.ledger.placement import Placement


class TestExpiryDuringARead(testtools.TestCase):
    @contextlib.contextmanager
    def expiring_before_query(self, cloud, number):
        numbers = itertools.count()

        def expire(connection, cursor, statement, *args):
            if "FROM placeable_" in statement and next(numbers) == number:
                cursor.execute("UPDATE placeable_claims SET expires_at = created_at")

        sa.event.listen(cloud.engine, "before_cursor_execute", expire)
        try:
            yield
        finally:
            sa.event.remove(cloud.engine, "before_cursor_execute", expire)

    def test_the_claim_is_read_whole_or_as_expired(self):
        seen = []
        for number in range(3):
            cloud = Placement()
            claim = cloud.book("a", {cloud.provider(VCPU=4): {"VCPU": 2}})
            with self.expiring_before_query(cloud, number):
                found = cloud.show(claim)
            seen.append((found.state, found.holds == claim.holds))
        self.assertEqual([("expired", False), ("active", True), ("active", True)], seen)
