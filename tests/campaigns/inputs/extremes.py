"""The requests that a generator is unlikely to hit on, each with its due status."""

import json
import uuid
from urllib import parse

from tests.campaigns.inputs.generated import create
from tests.campaigns.inputs.scene import HOSTS
from tests.functional.plugin import ROOT

MOST = 2**31 - 1
RAW = {"cpus": 1, "memory": 1}
ASK, CLAIMS = f"{ROOT}/placement", f"{ROOT}/claims"
#: Text that is a name like any other, and must come back as it was sent.
NAMES = [
    "\N{ROCKET}" * 255,
    "e\N{COMBINING ACUTE ACCENT}\N{RIGHT-TO-LEFT OVERRIDE}\uffff\U0010ffff",
    " OWN ",
    "%s %(a)s {0} :x \\ _ '\"; -- ../?a=b&c#d",
]
NOT_NAMES = ["", " ", "a\0b", "a\r\nb: c", "\x85", "\ud800", "\udc80", "x" * 256]


def claim(*shapes, **fields):
    return {"claim": {"name": "new", "expires_in": 3600, "shapes": shapes, **fields}}


def send_all(scene, judge):
    tenant, admin = scene.cloud.tenant_a, scene.cloud.admin
    for kind, caller in [
        (_numbers, tenant),
        (_lists, tenant),
        (_nesting, tenant),
        (_text, tenant),
        (_urls, tenant),
        (_admins_fields, admin),
    ]:
        for status, method, path, *rest in kind(scene):
            answer = judge.send(caller, method, path, *rest, expect=status)
            scene.undo(judge, caller, answer)
    _names_come_back(scene, judge)
    _odd_hints_harm_no_drain(scene, judge)


def _own(scene):
    return f"{CLAIMS}/{scene.claim['id']}"


def _numbers(scene):
    huge = {"cpus": MOST, "memory": MOST, "disk": MOST}
    yield 200, "POST", ASK, {"shapes": [huge | {"count": 64, "image": "sandbox"}]}
    yield 400, "POST", ASK, {"shapes": [RAW | {"count": MOST}] * 3}
    yield 507, "POST", CLAIMS, claim(huge | {"count": 1000})
    yield 403, "POST", CLAIMS, claim(*[RAW | {"count": MOST}] * 3)
    yield 403, "PUT", _own(scene), claim(RAW | {"count": MOST})
    yield 400, "POST", CLAIMS, claim(RAW, expires_in=MOST)
    for moment in ("0001-01-01T00:00+23:59", "0001-01-01", "9999-12-31T23:59-23:59"):
        yield 400, "PUT", _own(scene), {"claim": {"expires_at": moment}}
    named = {"placeable:claim": "own"}
    yield 409, "POST", "/servers", create(scene.flavor, named, max_count=MOST)
    # For these images Nova makes a set of every vCPU, and a cell for every node.
    for properties in ({"hw_cpu_policy": "dedicated"}, {"hw_numa_nodes": str(MOST)}):
        laid_out = huge | {"image": scene.cloud.image(**properties)}
        yield 400, "POST", ASK, {"shapes": [laid_out]}
        yield 400, "POST", CLAIMS, claim(laid_out)


def _lists(scene):
    """Most are nearly as long as Nova's limit of 112 KB lets them be."""
    different = [{"cpus": 1, "memory": size} for size in range(1, 4400)]
    tags = [f"{number:060}" for number in range(50)]
    tagged = {"tags": tags, "affinity": {"prefer_with_tag": tags}}
    servers = [str(uuid.UUID(int=number)) for number in range(2800)]
    yield 400, "POST", ASK, {"shapes": different}
    yield 400, "POST", ASK, {"shapes": [{}] * 38000}
    yield 200, "POST", ASK, {"shapes": different[:64]}
    yield 200, "POST", ASK, {"shapes": [RAW | tagged] * 17}
    yield 403, "POST", CLAIMS, claim(*different)
    yield 403, "PUT", _own(scene), claim(*different)
    yield 507, "POST", CLAIMS, claim(*different[:1000])
    yield 400, "POST", CLAIMS, claim(RAW | {"disk_spec": [{}] * 38000})
    yield 403, "POST", CLAIMS, claim(RAW | {"count": 2800, "servers": servers})
    yield 507, "POST", CLAIMS, claim(RAW | {"count": 1000, "servers": servers[:1000]})
    metadata = dict.fromkeys(map(str, range(9000)), "")
    yield 400, "POST", CLAIMS, claim(RAW, match={"metadata": metadata})
    yield 400, "POST", CLAIMS, claim(RAW, match={"metadata": {"k" * 100000: 1}})
    yield 400, "POST", CLAIMS, claim(RAW, match="x" * 100000)
    yield 400, "POST", ASK, metadata
    yield 413, "POST", ASK, {"shapes": [RAW] * 6000}
    too_large = create("4", {"placeable:claim": "own", "group": []})
    yield 409, "POST", "/servers", too_large
    many = {"placeable:prefer_with_tag": ["a"] * 25000}
    yield 400, "POST", "/servers", create(scene.flavor, many)


def _nesting(scene):
    """Python's limit is 1,000 frames, so the depths near it fail at different steps."""
    hole = "the hole"
    for depth in (300, 900, 930, 945, 960, 975, 990, 18000):
        for deep in ("[" * depth + "]" * depth, '{"a":' * depth + "1" + "}" * depth):
            for status, path, body in [
                (400, ASK, {"shapes": [RAW | {"tags": hole}]}),
                (400, CLAIMS, claim(RAW, match=hole)),
                (400, CLAIMS, claim(RAW, match={"metadata": {"a": hole}})),
                (400, "/servers", create(scene.flavor, {"placeable:claim": hole})),
            ]:
                # A body that Nova's own parser cannot read is Nova's to answer.
                if path != "/servers" or depth <= 900:
                    text = json.dumps(body).replace(f'"{hole}"', deep)
                    yield status, "POST", path, text.encode()


def _text(scene):
    for name in NOT_NAMES:
        yield 400, "POST", CLAIMS, claim(RAW, name=name)
        yield 400, "POST", CLAIMS, claim(RAW, match={"metadata": {name: "a"}})
        yield 400, "POST", "/servers", create("1", {"placeable:claim": name})
        yield 400, "POST", "/servers", create("1", {f"placeable:{name}": "a"})
        yield 400, "GET", f"{CLAIMS}?name={_quoted(name)}"
        yield 400, "GET", f"{ROOT}/events?{_quoted(name)}=1"
    for name in NAMES + NOT_NAMES:
        for key in ("availability_zone", "image", "server_group"):
            yield 400, "POST", ASK, {"shapes": [RAW | {key: name}]}
        yield 400, "POST", ASK, {"shapes": [{"flavor": name}]}
        yield 400, "GET", f"{CLAIMS}?marker={_quoted(name)}"
    for name in NAMES:
        yield 404, "POST", ASK, {"shapes": [RAW], "claim": name}
        yield 404, "POST", "/servers", create("1", {"placeable:claim": name})
    for body in (b"\xff\xfe{\0}\0", b"\xef\xbb\xbf{}", b"\0", b'{"a":1}{"a":1}'):
        yield 400, "POST", CLAIMS, body


def _urls(scene):
    for part in ("%00", "%ff", "%ed%a0%80", "%0d%0a", "%F0%9F%9A%80", "a" * 8000):
        yield (400, 404), "GET", f"{CLAIMS}/{part}"
        yield (400, 404), "DELETE", f"{ROOT}/{part}"
        yield 400, "GET", f"{ROOT}/events?claim_id={part}"
    for limit in ("-1", "1.5", "1e3", "%D9%A1", "9" * 5000, str(MOST + 1)):
        yield 400, "GET", f"{CLAIMS}?limit={limit}"
    yield 200, "GET", f"{CLAIMS}?" + "&".join([f"limit={MOST}"] * 400)
    for etag in ('"', "W/", "\xff", '"a",' * 1500):
        change = {"claim": {"name": "other"}}
        yield 412, "PUT", _own(scene), change, {"If-Match": etag}
    for charset in ("utf-16", "unknown", '"'):
        header = {"Content-Type": f"application/json; charset={charset}"}
        yield 200, "GET", f"{CLAIMS}?name=a", None, header
        yield 200, "POST", ASK, {"shapes": [RAW]}, header


def _admins_fields(scene):
    question = {"shapes": [RAW | {"count": 64}]}
    yield 200, "POST", ASK, question | {"exclude_hosts": [HOSTS[0]] * 7000}
    yield 200, "POST", ASK, question | {"project_id": "p" * 255}
    yield 200, "GET", f"{ROOT}/headroom?project_id={'p' * 255}"
    yield 201, "POST", CLAIMS, claim(RAW, project_id="p" * 255)
    yield 507, "POST", CLAIMS, claim(RAW, limits={"cpus": MOST, "memory": MOST})
    for name in NAMES + NOT_NAMES:
        yield 400, "POST", ASK, {"drain_host": name}
        yield 400, "POST", ASK, question | {"exclude_hosts": [name]}
        yield 400, "GET", f"{CLAIMS}?project_id={_quoted(name)}"


def _names_come_back(scene, judge):
    tenant, admin = scene.cloud.tenant_a, scene.cloud.admin
    for name in NAMES:
        tags = [name[:60].replace("/", "")]
        match = {"user_id": name, "tags": tags, "metadata": {name: "\0" + name[1:]}}
        body = claim(RAW | {"tags": tags}, name=name, match=match)
        made = judge.send(tenant, "POST", CLAIMS, body, expect=201)
        found = judge.send(tenant, "GET", f"{CLAIMS}?name={_quoted(name)}", expect=200)
        got = [
            (one["name"], one["match"], one["shapes"][0]["tags"])
            for one in found.json.get("claims", ())
        ]
        if got != [(name, match, tags)]:
            judge.fault("text did not come back as it was sent", f"{name!r} {got}")
        for report in ("resources", "metrics?headroom=no"):
            judge.send(admin, "GET", f"{ROOT}/{report}", expect=200)
        scene.undo(judge, tenant, made)


def _odd_hints_harm_no_drain(scene, judge):
    """Nova keeps any hint, and a drain carries every tenant's to the scheduler."""
    cloud = scene.cloud
    odd = {"a\ud800": "\udc80\0", "b": [1, 2.5]}
    for ours in ({"placeable:claim": "own"}, {}):
        body = create(scene.flavor, odd | ours)
        made = judge.send(cloud.tenant_a, "POST", "/servers", body, expect=202)
        if made.status == 202:
            server = cloud.wait(cloud.tenant_a, made.json["server"], "ACTIVE")
            drain = {"drain_host": cloud.host_of(server)}
            judge.send(cloud.admin, "POST", ASK, drain, expect=200)
            body = {"claim": drain | {"name": "drain", "expires_in": 3600}}
            booked = judge.send(cloud.admin, "POST", CLAIMS, body, expect=201)
            scene.undo(judge, cloud.admin, booked)
            scene.undo(judge, cloud.tenant_a, made)


def _quoted(text):
    return parse.quote(text, safe="", errors="surrogatepass")
