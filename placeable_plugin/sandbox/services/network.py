"""A stand-in for Neutron, whose database does not migrate on SQLite.

It has one shared network, and keeps ports in memory. They have no addresses and
no owner checks. A port keeps any field that it is given, such as
``resource_request``. More networks, subnets and extensions can be posted, and are
served as they were sent until they are deleted. A subnet with a ``segment_id``
makes its network a routed one, but nothing here writes to Placement.
"""

import secrets
import uuid
from typing import Any

import webob
import webob.dec

NETWORK = {
    "id": "5a4db0c5-0000-4000-8000-000000000002",
    "name": "sandbox",
    "tenant_id": "",
    "shared": True,
    "status": "ACTIVE",
    "admin_state_up": True,
    "router:external": False,
    "port_security_enabled": False,
    "subnets": ["5a4db0c5-0000-4000-8000-000000000003"],
    "mtu": 1500,
}
NEW_PORT = {
    "name": "",
    "status": "ACTIVE",
    "admin_state_up": True,
    "device_id": "",
    "device_owner": "",
    "fixed_ips": [],
    "ip_allocation": "none",
    "security_groups": [],
    "binding:vif_type": "other",
    "binding:vnic_type": "normal",
}
EMPTY = ("floatingips", "security_groups", "segments", "subnets")
# Neutron's client chooses its exception by these names.
NOT_FOUND = {"ports": "PortNotFound", "networks": "NetworkNotFound"}

Record = dict[str, Any]
_ports: dict[str, Record] = {}
_collections: dict[str, dict[str, Record]] = {
    "networks": {str(NETWORK["id"]): NETWORK},
    "ports": _ports,
    # Nova remembers the list for minutes, so this one cannot wait to be posted.
    "extensions": {"segment": {"id": "segment", "alias": "segment"}},
    **{name: {} for name in EMPTY},
}


@webob.dec.wsgify
def application(request: webob.Request) -> webob.Response:
    kind, _, key = request.path_info.removeprefix("/v2.0").strip("/").partition("/")
    kind = kind.replace("-", "_")
    records = _collections.get(kind, {})
    match request.method, kind, key:
        case "GET", "", "":
            link = {"rel": "self", "href": f"{request.host_url}/v2.0/"}
            version = {"id": "v2.0", "status": "CURRENT", "links": [link]}
            return webob.Response(json={"versions": [version]})
        case "GET", "quotas", _:
            return webob.Response(json={"quota": {"port": -1}})
        case "GET", _, "" if kind in _collections:
            found = [r for r in list(records.values()) if _matches(r, request.GET)]
            return webob.Response(json={kind: found})
        case "GET", _, _ if key in records:
            return webob.Response(json={kind.removesuffix("s"): records[key]})
        case "POST", "ports", "":
            return webob.Response(json={"port": _create(request.json)}, status=201)
        case "POST", "networks" | "subnets" | "extensions", "":
            noun = kind.removesuffix("s")
            record = {"id": str(uuid.uuid4()), **request.json[noun]}
            records[record["id"]] = record
            return webob.Response(json={noun: record}, status=201)
        case "PUT", "ports", _ if key in records:
            records[key].update(request.json["port"])
            return webob.Response(json={"port": records[key]})
        case "DELETE", _, _ if key in records:
            del records[key]
            return webob.Response(status=204)
    error = {
        "type": NOT_FOUND.get(kind, "NotFound"),
        "message": "The sandbox has no such network resource.",
        "detail": "",
    }
    return webob.Response(status=404, json={"NeutronError": error})


def _create(body: Record) -> Record:
    port = {
        **NEW_PORT,
        "tenant_id": body["port"].get("project_id", ""),
        "mac_address": "fa:16:3e:" + secrets.token_bytes(3).hex(":"),
        **body["port"],
        "id": str(uuid.uuid4()),
    }
    _ports[port["id"]] = port
    return port


def _matches(record: Record, query: Any) -> bool:
    return all(
        str(record.get(field)).lower() in map(str.lower, query.getall(field))
        for field in query
        if field not in ("fields", "limit")
    )
