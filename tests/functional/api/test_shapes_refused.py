"""Input that a dry run, a claim or a hint must refuse."""

import json

from tests.functional import asking
from tests.functional.plugin import ROOT, shape

RAW = {"cpus": 1, "memory": 512}
UNKNOWN = "3f0e6a52-0000-4000-8000-000000000000"
NOT_NUMBERS = [
    -1,
    1.5,
    True,
    None,
    "",
    "two",
    "1.5",
    "\N{SUPERSCRIPT TWO}",
    [1],
    2**31,
    10**30,
    1e300,
]
NOT_NAMES = [
    7,
    None,
    "",
    " ",
    "a\0b",
    "a\nb",
    "x" * 256,
    ["a"],
    "missing",
    UNKNOWN,
    "\N{ROCKET}",
    "' OR 1=1 --",
    "../..",
    "%",
]
NOT_TAGS = [
    [""],
    ["a,b"],
    ["a/b"],
    ["a\0"],
    ["x" * 61],
    [1],
    [["a"]],
    [{"a": 1}],
    [str(n) for n in range(51)],
]

#: Each with the field that its error must name.
BAD_SHAPES = [
    *(
        (RAW | {key: value}, key)
        for key in ("cpus", "memory", "disk", "count")
        for value in NOT_NUMBERS
    ),
    *((RAW | {key: 0}, key) for key in ("cpus", "memory", "count")),
    *(({"flavor": value}, "flavor") for value in NOT_NAMES),
    *(
        (RAW | {key: value}, key)
        for key in ("availability_zone", "image", "server_group")
        for value in NOT_NAMES
    ),
    *((RAW | {"tags": tags}, "tags") for tags in [*NOT_TAGS, "web"]),
    *(
        (RAW | {"affinity": {"prefer_with_tag": tags}}, "prefer_with_tag")
        for tags in [*NOT_TAGS, "web"]
    ),
    *(
        (RAW | {"disk_spec": disks}, "disk_spec")
        for disks in (8, [8], [{"size": 0}], [{"gb": 8}], [{"size": 2**31 - 1}] * 2)
    ),
    (RAW | {"affinity": ["web"]}, "affinity"),
    (RAW | {"affinity": {"near": ["web"]}}, "near"),
    (
        RAW | {"affinity": {"require_with_tag": ["a"], "require_without_tag": ["a"]}},
        "affinity",
    ),
    (RAW | {"disk": 1, "disk_spec": []}, "disk_spec"),
    (RAW | {"flavor": "m1.tiny"}, "flavor"),
    (RAW | {"availability_zone": "nova:node-1"}, "availability_zone"),
    (RAW | {"spread": "yes"}, "spread"),
    (RAW | {"boot_from_volume": 1}, "boot_from_volume"),
    (RAW | {"ram": 1}, "ram"),
    ({"cpus": 1}, "memory"),
    ({}, "flavor"),
    ("m1.tiny", "shapes[1]"),
]


class TestBadInput(asking.AskingTestCase):
    def setUp(self):
        super().setUp()
        self.nodes("128:131072:100")

    def assert_invalid(self, answer, field):
        error = self.assert_error(answer, 400, transient=False)
        self.assertIn(field, error["message"])
        self.assertLess(len(answer.text), 2000)

    def test_a_bad_shape_is_refused_by_name_and_nothing_is_booked(self):
        for bad, field in BAD_SHAPES:
            answer = self.post(self.tenant_a, {"shapes": [RAW, bad]})
            self.assert_invalid(answer, field)
            self.assert_invalid(answer, "shapes[1]")
            self.assert_invalid(self.post_claim(self.tenant_a, RAW, bad), field)
        self.assertEqual([], self.tenant_a.compute.get(f"{ROOT}/claims").ok()["claims"])
        self.assertEqual([], self.events(self.tenant_a))

    def test_a_bad_question_is_refused_by_name(self):
        good = {"shapes": [RAW]}
        for body, field in [
            ({}, "shapes"),
            ([], "request"),
            ({"shapes": []}, "shapes"),
            ({"shapes": RAW}, "shapes"),
            ({"shapes": [RAW | {"servers": []}]}, "servers"),
            (good | {"\0" * 5000: 1}, "request"),
            (good | {"use_holds": "no"}, "use_holds"),
            (good | {"use_holds": False, "claim": "ci"}, "claim"),
            (good | {"claim": "a\0"}, "claim"),
            (good | {"project_id": "a b"}, "project_id"),
            (good | {"exclude_hosts": "node-1"}, "exclude_hosts"),
        ]:
            self.assert_invalid(self.post(self.admin, body), field)

    def test_a_body_that_cannot_be_read_is_refused(self):
        values = [b"NaN", b"1e999", b"9" * 5000, b'"\\ud800"', b'"\xff"']
        values += [b"[" * depth + b"]" * depth for depth in (100, 900, 960, 20000)]
        bodies = [b'{"shapes": [{"memory": 1, "cpus": %s}]}' % v for v in values]
        for body in [b"", b"{", b"null", *bodies]:
            self.assert_invalid(self.post(self.tenant_a, body), "")

    def test_a_dry_run_takes_at_most_64_members(self):
        self.assert_fits(RAW | {"count": 60}, RAW | {"count": 4}, placed=64)
        for shapes in [RAW] * 65, [RAW | {"count": 64}, RAW], [RAW | {"count": 10**3}]:
            self.assert_invalid(self.post(self.tenant_a, {"shapes": shapes}), "64")

    def test_bad_affinity_hints_are_refused_before_nova_accepts_the_create(self):
        key = "placeable:require_with_tag"
        deep = json.loads("[" * 800 + "]" * 800)
        for hints, field in [
            *(({key: tags}, key) for tags in [*NOT_TAGS, {"a": 1}, None, "\ud800"]),
            ({key: deep}, key),
            ({"placeable:require_tag": "a"}, "placeable:require_tag"),
            ({key: "a", "placeable:require_without_tag": "a"}, "both"),
        ]:
            self.assert_invalid(self.post_server(self.tenant_a, "1", hints), field)
        self.assertEqual([], self.settle(self.tenant_a))

    def test_what_a_create_refuses_a_dry_run_refuses_with_the_same_status(self):
        a, b = self.tenant_a, self.tenant_b
        private = self.flavor(**{"os-flavor-access:is_public": False})
        no_alias = self.size(1, 1, {"pci_passthrough:alias": "unknown:1"})
        uneven = self.size(3, 1, {"hw:numa_nodes": "2"})
        pinned = self.image(hw_cpu_policy="dedicated")
        unpinned = self.size(1, 1, {"hw:cpu_policy": "shared"})
        for flavor, image, group in [
            (private, None, None),
            (no_alias, None, None),
            (uneven, None, None),
            (unpinned, pinned, None),
            (self.flavor(disk=0), "sandbox", None),
            ("1", self.image(b), None),
            ("1", self.image(b, visibility="private"), None),
            ("1", self.image(upload=False), None),
            ("1", self.image(min_ram=513), None),
            ("1", self.image(min_disk=2), None),
            ("1", None, self.group("affinity", b)),
        ]:
            keys = {"flavor": flavor, "image": image, "server_group": group}
            body = {"shapes": [{key: value for key, value in keys.items() if value}]}
            fields = {"imageRef": image} if image and image != "sandbox" else {}
            create = self.post_server(a, flavor, group and {"group": group}, **fields)
            self.assertIn(create.status, (400, 403))
            self.assert_error(self.post(a, body), create.status)
            if create.status == 400:
                on_behalf = body | {"project_id": a.project_id}
                self.assert_error(self.post(self.admin, on_behalf), 400)

    def test_what_is_shared_with_a_project_it_may_use(self):
        project = self.tenant_a.project_id
        flavor = self.flavor(**{"os-flavor-access:is_public": False})
        access = {"addTenantAccess": {"tenant": project}}
        self.admin.compute.post(f"/flavors/{flavor}/action", access).ok()
        image = self.image(self.tenant_b)
        members = f"/v2/images/{image}/members"
        self.tenant_b.image.post(members, {"member": project}).ok()
        self.assert_fits({"flavor": flavor, "image": image})
        self.assertTrue(self.detail({"flavor": flavor, "image": image})["fits"])

    def test_a_name_that_two_things_have_is_refused(self):
        for _ in range(2):
            self.group("affinity", name="twin")
        body = {"shapes": [shape(1, 1, server_group="twin")]}
        self.assert_invalid(self.post(self.tenant_a, body), "give its id")

    def test_a_flavor_with_a_cyborg_profile_is_refused(self):
        flavor = self.size(1, 1, {"accel:device_profile": "fpga"})
        body = {"shapes": [{"flavor": flavor}]}
        self.assert_invalid(self.post(self.tenant_a, body), "Cyborg")
