"""Requests that Schemathesis makes from the OpenAPI file, and Hypothesis for hints."""

import pathlib
import random

import hypothesis
import requests
import schemathesis
import yaml
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

from placeable_plugin.api.schemas.hint import HINTS
from tests.campaigns.inputs import scene as scenes
from tests.functional.base import IMAGE_ID
from tests.functional.plugin import ROOT

OPENAPI = pathlib.Path(__file__).parents[3] / "doc/source/reference/openapi.yaml"
_CHECKS = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
#: With NUL and lone surrogates, which the default leaves out or makes rare.
_ANY_TEXT = st.text(st.characters() | st.sampled_from("\0\ud800\udc80\n,/%:"))
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_ANY_TEXT, inner),
    max_leaves=4,
)
_WORDS = st.text(st.characters(categories=["L", "N", "S"]), min_size=1, max_size=12)


def _each(strategy, seed, examples, action):
    # The judge collects the faults, so there is nothing to shrink.
    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def run(value):
        action(value)

    run()


def from_openapi(scene, judge, seed, examples):
    cloud, chance = scene.cloud, random.Random(seed)
    document = yaml.safe_load(OPENAPI.read_text())
    # The judge sends every request, to the sandbox and with a real token.
    del document["security"], document["servers"]
    for name, strategy in {
        "text": _WORDS,
        "tag": _WORDS,
        "flag": st.sampled_from(["", "true", "0", "No"]),
        "project-id": st.sampled_from([cloud.tenant_a.project_id, "unknown"]),
    }.items():
        schemathesis.openapi.format(name, strategy)

    def send(case, *, mend):
        caller = chance.choice([cloud.tenant_a, cloud.admin])
        if mend:
            _mend(case, scene, chance)
        base = caller.compute.url
        sent = requests.Request(**case.as_transport_kwargs(base + ROOT)).prepare()
        body = sent.body.encode() if isinstance(sent.body, str) else sent.body
        headers = {key: sent.headers[key] for key in case.headers or ()}
        path = sent.url.removeprefix(base)
        if not path.startswith(ROOT):  # An id of ".." leads out of the plugin.
            return
        answer = judge.send(caller, sent.method, path, body, headers)
        received = {key: [value] for key, value in answer.headers.items()}
        try:
            case.validate_response(
                schemathesis.Response(
                    answer.status, received, answer.text.encode(), sent, 0, False
                ),
                _CHECKS,
            )
        except BaseExceptionGroup as failures:
            judge.fault("it is not as documented", f"{path} {failures.exceptions}")
        scene.undo(judge, caller, answer)

    modes = schemathesis.GenerationMode
    for found in schemathesis.openapi.from_dict(document).get_all_operations():
        operation = found.ok()
        ways = [(modes.POSITIVE, False)]
        if operation.body or operation.query or operation.path_parameters:
            ways += [(modes.POSITIVE, True), (modes.NEGATIVE, False)]
        for mode, mend in ways:
            _each(
                operation.as_strategy(mode),
                chance.getrandbits(32),
                examples if operation.body else max(examples // 4, 2),
                lambda case, mend=mend: send(case, mend=mend),
            )


def _mend(case, scene, chance):
    """Meet the rules between fields, and name what exists, to get past validation."""
    if case.path_parameters:
        case.path_parameters = {"id": scene.claim["id"]}
        case.headers = {}
    if case.query:
        case.query = {k: v for k, v in case.query.items() if k != "marker"}
    if not isinstance(case.body, dict):
        return
    body = case.body.get("claim") if "/claims" in case.path else case.body
    if "/claims" in case.path:
        body.pop("expires_at", None)
        body["expires_in"] = 1000 + body.get("expires_in", 0) % 86400
    elif "claim" in body:
        body["claim"] = scene.claim["name"]
    for key in ("drain_host", "limits", "project_id", "use_holds"):
        if chance.random() < 0.8:
            body.pop(key, None)
    real = {
        "drain_host": scenes.HOSTS[0],
        "exclude_hosts": [scenes.HOSTS[1]],
        "flavor": scene.flavor,
        "image": "sandbox",
        "availability_zone": "nova",
        "server_group": scene.group,
    }
    body |= {key: real[key] for key in body.keys() & real}
    for shape in body.setdefault("shapes", [{}]):
        shape |= {key: real[key] for key in shape.keys() & real}
        shape["count"] = len(shape.get("servers", ())) + 1 + shape.get("count", 0) % 4
        if "flavor" in shape:
            for key in ("cpus", "memory", "disk", "disk_spec"):
                shape.pop(key, None)
            continue
        if "disk_spec" in shape:
            shape.pop("disk", None)
        for key, most in (("cpus", 8), ("memory", 16384)):
            amount = shape.get(key, 1)
            shape[key] = amount if chance.random() < 0.2 else 1 + amount % most


def hints(scene, judge, seed, examples):
    caller = scene.cloud.tenant_a
    known = list(HINTS["properties"])
    meant = st.sampled_from(["none", "own", scene.claim["holds"][0]["id"]]) | _WORDS
    ours = st.dictionaries(
        st.sampled_from(known) | _ANY_TEXT.map("placeable:{}".format),
        meant | st.lists(meant, max_size=3) | _JSON,
        min_size=1,
        max_size=2,
    )
    usable = st.fixed_dictionaries(
        {"placeable:claim": st.just("own")},
        optional=dict.fromkeys(known[2:], _WORDS),
    )
    others = st.dictionaries(_ANY_TEXT, _ANY_TEXT, max_size=2)

    def send(pair):
        body = create(scene.flavor, pair[1] | pair[0])
        scene.undo(judge, caller, judge.send(caller, "POST", "/servers", body))

    _each(st.tuples(ours, others), seed, examples * 3, send)
    _each(st.tuples(usable, others), seed, max(examples // 5, 2), send)


def create(flavor, hints, **fields):
    server = {
        "name": "s",
        "flavorRef": flavor,
        "imageRef": IMAGE_ID,
        "networks": "none",
    }
    return {"server": server | fields, "os:scheduler_hints": hints}
