"""What the tests of dry runs share."""

import os
import pathlib

import fixtures

from tests.functional import plugin
from tests.functional.base import Node, Resident
from tests.functional.plugin import GB, ROOT

THIRD_PARTY = "tests.functional.third_party"
REPOSITORY = pathlib.Path(__file__).parents[2]


def node(name, cpus, gb, used=None, disk=100, **fields):
    """:param used: the (vCPUs, GB) of another project's server that is on it"""
    if used:
        fields["residents"] = [Resident(used[0], used[1] * GB, 1)]
    return Node(name, cpus, gb * GB, disk, **fields)


def tagged(*tags, project="tenant-a"):
    return Resident(1, GB, 1, project, tags)


class AskingTestCase(plugin.PluginTestCase):
    def setUp(self):
        # The services import the third-party filters and weighers from here.
        paths = filter(None, [str(REPOSITORY), os.environ.get("PYTHONPATH")])
        self.useFixture(
            fixtures.EnvironmentVariable("PYTHONPATH", os.pathsep.join(paths))
        )
        super().setUp()

    def post(self, caller, body):
        return caller.compute.post(f"{ROOT}/placement", body)

    def detail(self, *shapes, **fields):
        """An admin's answer about tenant-a."""
        project = self.tenant_a.project_id
        return self.ask(self.admin, *shapes, project_id=project, **fields)

    def placed_on(self, *shapes, **fields):
        return [member["node"] for member in self.detail(*shapes, **fields)["shapes"]]

    def candidates(self, shape, **fields):
        return self.detail(shape, **fields)["shapes"][0]["candidates"]

    def assert_fits(self, *shapes, **fields):
        self.assert_fields(self.ask(self.tenant_a, *shapes), fits=True, **fields)

    def assert_refused(self, *shapes, **fields):
        answer = self.ask(self.tenant_a, *shapes)
        self.assert_fields(answer, fits=False, **fields)
        return answer

    def assert_most(self, count, shape, **fields):
        """Exactly this many of a shape fit, and one more is refused in this way."""
        self.assert_fits(shape | {"count": count}, placed=count)
        return self.assert_refused(
            shape | {"count": count + 1}, placed=count, shape=count, **fields
        )

    def assert_create_fails_alike(self, answer, flavor, hints=None, **fields):
        words = "stage={stage} transient={transient} cause={cause}".format(**answer)
        fault = self.refused(self.tenant_a, flavor, hints, **fields)
        self.assertIn(words.lower(), fault)

    def group(self, policy, caller=None, name="group", **rules):
        body = {"name": name, "policy": policy} | ({"rules": rules} if rules else {})
        compute = (caller or self.tenant_a).compute
        made = compute.post("/os-server-groups", {"server_group": body})
        return made.ok()["server_group"]["id"]

    def image(self, caller=None, upload=True, **fields):
        glance = (caller or self.tenant_a).image
        body = {"disk_format": "raw", "container_format": "bare", **fields}
        image = glance.post("/v2/images", body).ok()["id"]
        if upload:
            binary = {"Content-Type": "application/octet-stream"}
            glance.put(f"/v2/images/{image}/file", bytes(1024), binary).ok()
        return image

    def set_inventory(self, provider, resource_class, **fields):
        self.update_provider(
            provider,
            "inventories",
            lambda old: old | {resource_class: old[resource_class] | fields},
        )

    def age_nodes(self):
        """Make the nodes' last change old enough for a scheduler to keep them."""
        for cell in self.sandbox.reachable_cell_databases():
            self.sandbox.sql(
                cell, "UPDATE compute_nodes SET updated_at = '2020-01-01 00:00:00'"
            )
