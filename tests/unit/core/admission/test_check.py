"""The one check of admission, as a dry run makes it."""

import testtools

from placeable_plugin.core.admission import rows
from placeable_plugin.core.admission.check import Ceilings
from placeable_plugin.core.admission.floors import NO_FLOORS, Floors
from placeable_plugin.core.admission.projection import Projection
from placeable_plugin.core.admission.quota import Allowance
from placeable_plugin.core.model.providers import Providers
from tests.unit.core.plain import claim, hold, inventory, provider, shape

PROVIDERS = Providers([provider("a", VCPU=inventory(16, held=2))])
HAS = claim(shape(2, 0, 0), holds=[hold(held={"a": {"VCPU": 2}})])


def floors(**by_project):
    nothing = {"cpus": 0, "memory": 0, "disk": 0}
    return Floors(
        nothing | {"cpus": 14},
        {p: nothing | {"cpus": n} for p, n in by_project.items()},
    )


def refusal(count, ceilings=(99, 99, 100), quota=None, floors=NO_FLOORS, claims=(HAS,)):
    """The ``check`` of the error for so many one-vCPU holds."""
    project = Projection("project", claims, PROVIDERS, floors)
    error = project.first_error(
        [shape(1, 0, 0, count=count)], Ceilings(*ceilings), quota or {}
    )
    return error and error.fields["check"]


class TestAdmission(testtools.TestCase):
    def assert_most(self, most, check, **given):
        self.assertEqual([None, check], [refusal(n, **given) for n in (most, most + 1)])

    def test_each_ceiling_admits_up_to_its_limit_with_what_is_held_already(self):
        self.assert_most(5, "max_holds_per_claim", ceilings=(5, 99, 100))
        self.assert_most(3, "cores", quota={"cores": Allowance(6, 1)})
        self.assert_most(2, "VCPU", ceilings=(99, 99, 25))
        self.assert_most(4, "cpus", floors=floors(other=10))

    def test_a_project_may_book_its_own_floor_even_in_a_shortfall(self):
        self.assert_most(3, "cpus", floors=floors(other=20, project=3))

    def test_only_the_projects_own_claims_count(self):
        self.assertEqual("max_claims_per_project", refusal(1, ceilings=(9, 1, 100)))
        others = [claim(shape(), project_id="other")]
        self.assertIsNone(refusal(1, ceilings=(9, 1, 100), claims=others))

    def test_a_drain_is_outside_quota_and_share(self):
        drain = claim(*HAS.shapes, holds=HAS.holds, drain_host="host")
        self.assert_most(4, "VCPU", ceilings=(99, 99, 25), claims=[drain])
        self.assert_most(5, "cores", quota={"cores": Allowance(6, 1)}, claims=[drain])


class TestRows(testtools.TestCase):
    def test_a_claim_may_reach_the_ceiling_or_stay_as_far_over_it_as_it_is(self):
        for had, largest in (0, 4), (5, 5):
            self.assertIsNone(rows.too_many_holds(had, largest, most=4))
            error = rows.too_many_holds(had, largest + 1, most=4)
            self.assertEqual((403, "over_held_limit"), (error.code, error.reason))
            self.assertEqual({"check": "max_holds_per_claim"}, error.fields)
            self.assertIn("at most 4", error.message)
