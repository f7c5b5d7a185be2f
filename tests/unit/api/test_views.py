import json

import testtools

from placeable_plugin.api.views import claim as claims
from placeable_plugin.api.views import event as events
from placeable_plugin.core.model.event import Event
from tests.unit.core.plain import DISPLACED, NOW, claim, hold, shape

TIME = "2030-01-02T03:04:05Z"


def view(one, admin=False):
    return claims.render(one, lambda node: {"host_id": f"hash of {node}"}, admin=admin)


class TestViews(testtools.TestCase):
    def test_a_claim_has_the_fields_of_the_api(self):
        one = claim(
            shape(declared={"flavor": "f"}),
            holds=[hold(server_id="s")],
            user_id="u",
            expires_at=NOW.replace(year=2031),
            created_at=NOW.replace(year=2029),
        )
        expected = {
            "id": "c",
            "name": "name",
            "project_id": "project",
            "user_id": "u",
            "state": "active",
            "match": "any",
            "expires_at": "2031-01-02T03:04:05Z",
            "created_at": "2029-01-02T03:04:05Z",
            "updated_at": TIME,
            "shapes": [{"flavor": "f"}],
            "limits": None,
            "warnings": [],
            "counts": {"available": 0, "consumed": 1, "displaced": 0},
            "holds": [
                {
                    "id": "h",
                    "entry": 0,
                    "cpus": 2,
                    "memory": 4096,
                    "disk": 10,
                    "state": "consumed",
                    "server_id": "s",
                    "host_id": "hash of a",
                    "resources": {"VCPU": 2, "MEMORY_MB": 4096, "DISK_GB": 10},
                    "numa_cells": [],
                    "for_server": None,
                    "overbooked": False,
                    "flag": None,
                    "displaced": None,
                }
            ],
        }
        self.assertEqual(expected, view(one))

    def test_a_displaced_hold_is_on_no_host_and_says_which_it_left(self):
        shown = view(claim(shape(), holds=[hold(displaced=DISPLACED)] * 2))
        self.assertEqual(2, shown["counts"]["displaced"])
        self.assertEqual("displaced", shown["holds"][0]["state"])
        self.assertIsNone(shown["holds"][0]["host_id"])
        left = {"host_id": "hash of a", "reason": "silent", "at": TIME}
        self.assertEqual(left, shown["holds"][0]["displaced"])

    def test_a_shape_that_no_flavor_fits_within_gets_a_warning(self):
        (warning,) = view(claim(shape(), shape(usable=False)))["warnings"]
        self.assertIn("shapes[1]", warning)

    def test_only_an_admin_sees_what_is_drained(self):
        drain = claim(shape(drains="secret server"), drain_host="secret host")
        self.assertNotIn("secret", json.dumps(view(drain)))
        shown = view(drain, admin=True)
        self.assertEqual("secret host", shown["drain_host"])
        self.assertEqual("secret server", shown["holds"][0]["drains"])

    def test_an_event_has_every_field_with_its_time_as_text(self):
        event = Event("moved", "p", "c", "h", "s", {"reason": "r"}, "e", NOW)
        self.assertEqual(vars(event) | {"at": TIME}, events.render(event))
