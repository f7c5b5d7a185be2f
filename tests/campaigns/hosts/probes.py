"""Tests in Nova's style, which show that the campaign tests what it says it does."""

from unittest import mock

from nova.tests.functional import integrated_helpers


class Probes(integrated_helpers.ProviderUsageBaseTestCase):
    compute_driver = "fake.SmallFakeDriver"

    def setUp(self):
        super().setUp()
        self._start_compute("host1")

    def test_held_room_is_held(self):
        """Passes only if the API filter, the scheduler and the ledger all work."""
        self.flags(max_held_percent=100, group="placeable")
        flavor = self._create_flavor(vcpu=1, memory_mb=6144)
        claim = {"name": "all", "expires_in": 600, "shapes": [{"flavor": flavor}]}
        claim = self.api.api_post("/os-placeable/claims", {"claim": claim}).body[
            "claim"
        ]
        unheld = self._build_server(flavor_id=flavor, networks="none")
        unheld = self.api.post_server(
            {"server": unheld, "os:scheduler_hints": {"placeable:hold": "none"}}
        )
        fault = self._wait_for_state_change(unheld, "ERROR")["fault"]
        self.assertIn("stage=sufficient_idle_memory", fault["message"])
        server = self._create_server(flavor_id=flavor, networks="none")
        claim = self.api.api_get(f"/os-placeable/claims/{claim['id']}").body["claim"]
        self.assertEqual([server["id"]], [hold["server_id"] for hold in claim["holds"]])

    def test_falling_back(self):
        """Nova sees nothing wrong here, and the campaign must."""
        with mock.patch(
            "placeable_plugin.nova_adapter.calls.ledger.call", side_effect=OSError
        ):
            self._create_server(networks="none")
