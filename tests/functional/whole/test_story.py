"""The story that the demo tells, step by step."""

from tests.functional import plugin
from tests.functional.base import Node, Resident

FREE = (14722, 12759, 12428)


class TestStory(plugin.PluginTestCase):
    def test_a_claim_keeps_room_that_a_quota_only_promises(self):
        self.nodes(
            *(
                Node(
                    f"node-{i}", 16, 32768, 500, residents=[Resident(4, 32768 - mb, 50)]
                )
                for i, mb in enumerate(FREE, 1)
            )
        )
        a, b = self.tenant_a, self.tenant_b
        large, medium, small = self.size(8, 16), self.size(4, 8), self.size(2, 4)

        self.assert_fields(
            self.ask(a, {"flavor": large}),
            fits=False,
            stage="sufficient_idle_memory",
            check="MEMORY_MB",
            cause="fragmentation",
            transient=True,
            holdable=False,
        )
        self.assertEqual(
            "No valid host was found. There are not enough hosts available. "
            "stage=sufficient_idle_memory transient=true cause=fragmentation",
            self.refused(a, large),
        )

        claim = self.book(a, {"flavor": medium, "count": 3})
        self.assert_counts(claim, available=3)
        for _ in FREE:
            self.create(b, small)
        self.refused(b, small)

        servers = [self.create(a, medium) for _ in FREE]
        self.assertEqual(
            {server["id"] for server in servers},
            {hold["server_id"] for hold in self.show(claim, a)["holds"]},
        )

        self.delete(a, servers.pop())
        self.assert_counts(claim, available=1, consumed=2)
        self.refused(b, small)
        servers.append(self.create(a, medium))
        self.assert_counts(claim, consumed=3)

        self.release(a, claim)
        for server in servers:
            self.wait(a, server, "ACTIVE")
        self.delete(a, servers.pop())
        self.create(b, medium)


class TestStoryOnServers(TestStory):
    backend = "servers"
