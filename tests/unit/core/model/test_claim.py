import datetime

import testtools

from placeable_plugin.core.model.claim import booked
from tests.unit.core.plain import DISPLACED, NOW, claim, hold, shape


class TestClaim(testtools.TestCase):
    def test_holds_are_listed_by_state_beside_their_shapes(self):
        holds = [hold(), hold(entry=1, server_id="s"), hold(displaced=DISPLACED)]
        one = claim(shape(1), shape(2), holds=holds)
        self.assertEqual(holds, [item.hold for item in booked([one])])
        states = "available", "consumed", "displaced"
        for state, wanted in zip(states, holds, strict=True):
            (item,) = booked([one], state)
            self.assertEqual(
                (wanted, one.shapes[wanted.entry]), (item.hold, item.shape)
            )

    def test_the_etag_changes_with_all_that_an_update_can_set(self):
        claims = [
            claim(),
            claim(name="other"),
            claim(match="explicit"),
            claim(limits={"cpus": 1}),
            claim(expires_at=NOW + datetime.timedelta(seconds=1)),
            claim(shape(declared={"count": 1})),
            claim(shape(declared={"count": 2})),
        ]
        self.assertEqual(len(claims), len({one.etag for one in claims}))

    def test_the_etag_ignores_the_holds_and_the_order_of_keys(self):
        before = claim(limits={"cpus": 1, "disk": 2})
        after = claim(limits={"disk": 2, "cpus": 1}, holds=[hold(server_id="s")])
        self.assertEqual(before.etag, after.etag)
