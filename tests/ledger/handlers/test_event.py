"""The order in which events are listed."""

import fixtures

from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.ledger.db import events, tables
from tests.ledger.guard.test_allocations import GuardTestCase
from tests.ledger.placement import LONG_AGO, new_id


class TestPolling(GuardTestCase):
    def commit(self, *ids):
        """Add events as transactions do that took these ids some time ago."""
        for id_ in ids:
            row = {"type": str(id_), "project_id": "a", "details": {}, "at": LONG_AGO}
            self.cloud.execute(
                tables.events.insert().values(id=id_, uuid=new_id(), **row)
            )

    def poll(self, seen, limit=2):
        while page := self.cloud.call(
            calls.ListEvents(limit, "a", marker=seen[-1].id if seen else None)
        ):
            seen += page
        return [int(event.type) for event in seen]

    def test_an_event_that_commits_after_a_later_one_is_not_missed(self):
        seen = []
        self.commit(5, 7, 9)
        self.assertEqual([5, 7, 9], self.poll(seen))
        self.commit(10, 6, 2)
        self.assertEqual([5, 7, 9, 2, 6, 10], self.poll(seen))
        self.assertEqual([5, 7, 9, 2, 6, 10], self.poll([], limit=4))

    def test_a_backlog_is_listed_whole_and_in_order(self):
        self.useFixture(fixtures.MockPatchObject(events, "_ORDERED_AT_ONCE", 2))
        self.commit(*range(1, 6))
        found = self.cloud.call(calls.ListEvents(99))
        self.assertEqual("12345", "".join(event.type for event in found))
