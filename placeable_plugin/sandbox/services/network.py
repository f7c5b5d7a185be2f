"""A read-only stand-in for Neutron, which Nova calls even with no networks."""

import webob
import webob.dec

COLLECTIONS = (
    "extensions",
    "floatingips",
    "networks",
    "ports",
    "security_groups",
    "subnets",
)


@webob.dec.wsgify
def application(request: webob.Request) -> webob.Response:
    if request.method != "GET":
        return _error(405, "The sandbox has no networking.")
    path = request.path_info.removeprefix("/v2.0").strip("/").replace("-", "_")
    if not path:
        link = {"rel": "self", "href": f"{request.host_url}/v2.0/"}
        version = {"id": "v2.0", "status": "CURRENT", "links": [link]}
        return webob.Response(json={"versions": [version]})
    if path in COLLECTIONS:
        return webob.Response(json={path: []})
    if path.startswith("quotas/"):
        return webob.Response(json={"quota": {"port": -1}})
    return _error(404, "The sandbox has no such network resource.")


def _error(status: int, message: str) -> webob.Response:
    error = {"type": "Sandbox", "message": message, "detail": ""}
    return webob.Response(status=status, json={"NeutronError": error})
