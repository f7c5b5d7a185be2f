"""A tenant learns nothing of hosts or other projects, by reading or by guessing."""

import json
import re
import uuid

from tests.campaigns.inputs.extremes import ASK, CLAIMS, RAW, claim
from tests.campaigns.inputs.generated import create
from tests.campaigns.inputs.scene import HOSTS
from tests.functional.plugin import ROOT, shape

EVENTS = {
    *("booked", "changed", "consumed", "moved", "displaced", "rebooked"),
    *("overbooked", "ended", "create_refused", "hold_missed"),
}
_UUID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HOLE = "the-hole"


def guess(scene, judge):
    """Naming what exists for others gets the same answer as naming nothing at all."""
    tenant = scene.cloud.tenant_a
    for kinds, method, path, body in _guesses(scene):
        for kind in kinds.split(", "):
            real = scene.foreign[kind]
            nothing = str(uuid.uuid4()) if _UUID.fullmatch(real) else "nothing"
            seen = []
            for name in (real, nothing):
                filled = body and json.loads(json.dumps(body).replace(_HOLE, name))
                answer = judge.send(tenant, method, path.replace(_HOLE, name), filled)
                scene.undo(judge, tenant, answer)
                # A booking that is made has ids, times and a host of its own.
                text = (
                    answer.json["claim"]["counts"]
                    if answer.status == 201
                    else answer.text.replace(name, _HOLE)
                )
                seen.append((answer.status, text))
            if seen[0] != seen[1]:
                judge.fault(f"it reveals a {kind}", f"{method} {path} {body} {seen}")


def _guesses(scene):
    def about(**keys):
        return {"shapes": [RAW | keys]}

    for method in ("GET", "PUT", "DELETE"):
        change = {"claim": {"name": "a"}} if method == "PUT" else None
        yield "claim", method, f"{CLAIMS}/{_HOLE}", change
    yield "claim", "POST", f"{CLAIMS}/{_HOLE}/rebook", None
    yield "claim", "GET", f"{CLAIMS}?marker={_HOLE}", None
    yield "claim name", "GET", f"{CLAIMS}?name={_HOLE}", None
    yield "claim name", "POST", CLAIMS, claim(RAW, name=_HOLE)
    yield "project", "GET", f"{CLAIMS}?project_id={_HOLE}", None
    yield "claim", "GET", f"{ROOT}/events?claim_id={_HOLE}", None
    yield "server", "GET", f"{ROOT}/events?server_id={_HOLE}", None
    yield "event", "GET", f"{ROOT}/events?marker={_HOLE}", None
    yield "server", "POST", CLAIMS, claim(shape(1, 1, servers=[_HOLE]))
    yield "claim, claim name", "POST", ASK, about() | {"claim": _HOLE}
    yield "flavor", "POST", ASK, {"shapes": [{"flavor": _HOLE}]}
    yield "image, image name", "POST", ASK, about(image=_HOLE)
    yield "group, group name", "POST", ASK, about(server_group=_HOLE)
    yield "tag", "POST", ASK, about(affinity={"require_with_tag": [_HOLE]})
    yield "tag", "POST", ASK, about(affinity={"require_without_tag": [_HOLE]})
    yield "host", "POST", ASK, about(availability_zone=f"nova:{_HOLE}")
    yield "host", "POST", ASK, about() | {"exclude_hosts": [_HOLE]}
    yield "host", "POST", ASK, {"drain_host": _HOLE}
    for kinds, hint in (("hold", "hold"), ("claim, claim name", "claim")):
        body = create(scene.flavor, {f"placeable:{hint}": _HOLE})
        yield kinds, "POST", "/servers", body


def live_through_everything(scene, judge):
    """Cause every type of event and each kind of fault, then read all that there is."""
    cloud, tenant = scene.cloud, scene.cloud.tenant_a

    def send(method, path, body=None, expect=200):
        judge.forget()
        return judge.send(tenant, method, path, body, expect=expect).json

    def await_event(type_):
        cloud.wait_for(lambda: cloud.events(tenant, type_))

    def serve(*hosts):
        for host in HOSTS:
            off = {"status": "disabled", "disabled_reason": "hidden-reason"}
            cloud.update_service(
                host, **({"status": "enabled"} if host in hosts else off)
            )

    own = f"{CLAIMS}/{scene.claim['id']}"
    send("PUT", own, {"claim": {"shapes": [shape(1, 1, 3, spread=True)]}})
    server = cloud.create(tenant, scene.flavor)
    home = cloud.host_of(server)
    cloud.refused(tenant, cloud.size(8, 16))
    cloud.create(tenant, cloud.size(1, 2))
    send("POST", ASK, {"shapes": [shape(4, 8, 4)]})
    send("POST", CLAIMS, claim(shape(4, 8, 4)), 507)
    send("POST", CLAIMS, claim(shape(1, 1, 4, spread=True)), 409)
    holds = {hold["state"]: hold["id"] for hold in send("GET", own)["claim"]["holds"]}
    apart = {"placeable:require_with_tag": "absent"}
    for state, more in (("consumed", {}), ("available", apart)):
        hints = {"placeable:hold": holds[state], **more}
        send("POST", "/servers", create(scene.flavor, hints), 409)

    for host in HOSTS:
        cloud.sandbox.computes.fail(host)
    cloud.create(tenant, scene.flavor, {"placeable:claim": "own"}, expect="ERROR")
    for host in HOSTS:
        cloud.sandbox.computes.resume(host)

    serve(home)
    cloud.wait_for(lambda: cloud.show(scene.claim)["counts"]["displaced"] == 2)
    send("GET", own)
    serve(*HOSTS)
    send("POST", f"{own}/rebook")
    send("PUT", own, {"claim": {"shapes": [shape(1, 1)]}})
    drain = cloud.book(cloud.admin, drain_host=home, project_id=tenant.project_id)
    scene.secrets += [drain["id"], *(hold["id"] for hold in drain["holds"])]
    cloud.act(cloud.admin, server, "migrate", expect="VERIFY_RESIZE")
    cloud.act(cloud.admin, server, "confirmResize")
    await_event("moved")
    send("PUT", own, {"claim": {"shapes": [shape(1, 1, 2)]}})
    for host in HOSTS:
        cloud.set_inventory(host, "VCPU", total=1)
    await_event("overbooked")
    cloud.release(tenant, scene.claim)

    for path in (ROOT, f"{CLAIMS}?state=all", "/servers/detail"):
        send("GET", path)
    for report in ("resources", "headroom", "metrics"):
        send("GET", f"{ROOT}/{report}", expect=403)
    for one in send("GET", "/servers")["servers"]:
        actions = f"/servers/{one['id']}/os-instance-actions"
        for action in send("GET", actions)["instanceActions"]:
            send("GET", f"{actions}/{action['request_id']}")
    happened = {event["type"] for event in send("GET", f"{ROOT}/events")["events"]}
    if happened != EVENTS:
        judge.fault("not every type of event was read", sorted(EVENTS - happened))
