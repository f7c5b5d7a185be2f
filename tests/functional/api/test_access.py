"""Every route: who may call it, where it is, and that the OpenAPI file is true."""

import pathlib

import jsonschema
import stevedore
import yaml
from nova import objects

from tests.functional import plugin
from tests.functional.plugin import ROOT, shape

OPENAPI = yaml.safe_load(
    (
        pathlib.Path(__file__).parents[3] / "doc/source/reference/openapi.yaml"
    ).read_text()
)
OPERATIONS = {
    (method.upper(), path): operation
    for path, item in OPENAPI["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}
CAPABILITIES = ["placement-dry-run", "claim-shape-holds", "capacity-reports"]
BODIES = {
    ("POST", "/placement"): {"shapes": [shape(1, 1), shape(64, 1)]},
    ("POST", "/claims"): {
        "claim": {"name": "new", "expires_in": 600, "shapes": [shape(1, 1)]}
    },
    ("PUT", "/claims/{id}"): {"claim": {"expires_in": 600}},
}
#: For anonymous, a reader, a member, another project's member and an admin.
STATUSES = {
    ("GET", "/"): (401, 200, 200, 200, 200),
    ("POST", "/placement"): (401, 200, 200, 200, 200),
    ("POST", "/claims"): (401, 403, 201, 201, 201),
    ("GET", "/claims"): (401, 200, 200, 200, 200),
    ("GET", "/claims/{id}"): (401, 200, 200, 404, 200),
    ("PUT", "/claims/{id}"): (401, 403, 200, 404, 200),
    ("POST", "/claims/{id}/rebook"): (401, 403, 200, 404, 200),
    ("GET", "/events"): (401, 200, 200, 200, 200),
    ("GET", "/resources"): (401, 403, 403, 403, 200),
    ("GET", "/headroom"): (401, 403, 403, 403, 200),
    ("GET", "/metrics"): (401, 403, 403, 403, 200),
    ("DELETE", "/claims/{id}"): (401, 403, 204, 404, 204),
}


def send(caller, route, claim):
    method, path = route
    return caller.compute.request(
        method, ROOT + path.format(**claim), BODIES.get(route)
    )


def check(value, schema):
    jsonschema.validate(value, {**schema, "components": OPENAPI["components"]})


class TestAccess(plugin.PluginTestCase):
    def assert_documented(self, route, answer):
        responses = OPERATIONS[route]["responses"]
        response = responses["default" if answer.status >= 400 else str(answer.status)]
        if name := response.get("$ref", "").rpartition("/")[2]:
            response = OPENAPI["components"]["responses"][name]
        if answer.text:
            media = response["content"][answer.headers["Content-Type"].split(";")[0]]
            check(answer.json or answer.text, media["schema"])

    def test_routes_policy_and_the_openapi_file_name_each_other(self):
        objects.register_all()
        from placeable_plugin.api import policy

        served = {("GET", "/"): "placeable:capabilities"} | {
            (route.method, route.path): f"placeable:{route.rule}"
            for extension in stevedore.ExtensionManager("placeable.api.extensions")
            for route in extension.plugin.routes
        }
        self.assertEqual(served, {r: o["x-policy"] for r, o in OPERATIONS.items()})
        self.assertEqual(served.keys(), STATUSES.keys())
        rules = {rule.name: rule.operations for rule in policy.list_rules()}
        for (method, path), rule in served.items():
            self.assertIn({"method": method, "path": ROOT + path}, rules[rule])
        for route, operation in OPERATIONS.items():
            self.assertEqual(route in BODIES, "requestBody" in operation, route)
            if route in BODIES:
                media = operation["requestBody"]["content"]["application/json"]
                check(BODIES[route], media["schema"])

    def test_each_route_answers_each_kind_of_caller_as_documented(self):
        self.nodes("1x16:32768:100")
        self.size(1, 1)
        node = self.provider("node-1")
        callers = (
            self.anonymous,
            self.reader,
            self.tenant_a,
            self.tenant_b,
            self.admin,
        )
        for column, caller in enumerate(callers):
            claim = self.book(self.tenant_a, shape(1, 1))
            hidden = [] if caller is self.admin else ["node-1", node]
            hidden += [self.tenant_a.project_id] if caller is self.tenant_b else []
            for route, statuses in STATUSES.items():
                answer = send(caller, route, claim)
                about = (caller.user, route, answer.text)
                self.assertEqual(statuses[column], answer.status, about)
                self.assertEqual([], [t for t in hidden if t in answer.text], about)
                if answer.status != 401:
                    self.assert_documented(route, answer)

    def test_a_user_with_no_role_of_ours_is_refused_everywhere(self):
        self.nodes("1x4:8192:100")
        claim = self.book(self.tenant_a, shape(1, 1))
        nobody = self.admin.new_user(self.tenant_a, roles=["service"])
        for route in STATUSES:
            self.assert_error(send(nobody, route, claim), 403, reason="forbidden")

    def test_an_admins_fields_are_refused_to_a_member(self):
        self.nodes("1x4:8192:100")
        a, other = self.tenant_a, self.tenant_b.project_id
        one = shape(1, 1)
        for answer in (
            a.compute.post(f"{ROOT}/placement", {"shapes": [one], "project_id": other}),
            a.compute.post(
                f"{ROOT}/placement", {"shapes": [one], "exclude_hosts": ["node-1"]}
            ),
            self.post_claim(a, one, project_id=other),
            self.post_claim(a, one, limits={"cpus": 2}),
            a.compute.get(f"{ROOT}/claims?all_projects=true"),
            a.compute.get(f"{ROOT}/events?project_id={other}"),
        ):
            self.assert_error(answer, 403, reason="forbidden")

    def test_the_operator_chooses_the_extensions_and_overrides_rules(self):
        self.nodes("1x4:8192:100")
        self.sandbox.configure("nova.conf", "placeable.enabled_extensions=reports")
        rules = self.sandbox.site.etc / "policy.yaml"
        rules.write_text('"placeable:reports:metrics": "role:reader"\n')
        self.sandbox.restart("api")
        self.assertEqual(200, self.reader.compute.get(f"{ROOT}/metrics").status)
        self.assert_error(self.reader.compute.get(f"{ROOT}/resources"), 403)
        found = self.reader.compute.get(ROOT).ok()
        self.assertEqual(["capacity-reports"], found["capabilities"])
        self.assert_error(self.reader.compute.get(f"{ROOT}/claims"), 404)


class TestCapabilities(plugin.PluginTestCase):
    def test_they_are_listed_with_or_without_a_project_at_any_microversion(self):
        self.nodes()
        a = self.tenant_a
        for path in (ROOT, f"{ROOT}/", f"/{a.project_id}{ROOT}"):
            for version in ("2.1", "2.17", "2.53", "latest"):
                header = {"OpenStack-API-Version": f"compute {version}"}
                found = a.compute.get(path, headers=header).ok()
                self.assertEqual(CAPABILITIES, found["capabilities"], (path, version))
        self.assert_fields(
            found["limits"], max_dry_run_members=64, max_lifetime=2592000
        )

    def test_a_wrong_url_or_method_gets_the_usual_error(self):
        self.nodes()
        compute = self.tenant_a.compute
        self.assert_error(compute.get(f"/{self.tenant_b.project_id}{ROOT}"), 400)
        self.assert_error(compute.get(f"{ROOT}/nothing"), 404)
        answer = compute.delete(f"{ROOT}/placement")
        self.assert_error(answer, 405)
        self.assertEqual("POST", answer.headers["Allow"])


class TestOutagesOnServers(plugin.PluginTestCase):
    backend = "servers"

    def held_metrics(self):
        lines = self.admin.compute.get(f"{ROOT}/metrics").text.splitlines()
        self.assertIn("placeable_claims 1.0", lines)
        return [line for line in lines if "held" in line or 'window="1h"' in line]

    def test_a_part_that_is_down_is_a_503_and_never_a_missing_feature(self):
        self.nodes("1x4:8192:100")
        claim = self.book(self.tenant_a, shape(1, 1))
        before = self.held_metrics()
        self.sandbox.kill("placement")
        for path in ("", "/resources", "/headroom", "/metrics"):
            answer = self.admin.compute.get(ROOT + path)
            self.assert_error(answer, 503, reason="unavailable", transient=True)
        self.sandbox.start("placement")

        self.sandbox.kill("scheduler")
        answer = self.tenant_a.compute.get(ROOT)
        error = self.assert_error(answer, 503, capabilities=CAPABILITIES)
        self.assertIn("scheduler", error["message"])
        self.assert_counts(claim, available=1)
        self.sandbox.start("scheduler")
        # No worker that saw the booking is left, but for the API.
        self.assertEqual(before, self.held_metrics())
        self.assertEqual(
            CAPABILITIES, self.reader.compute.get(ROOT).ok()["capabilities"]
        )
