"""Reports an Open vSwitch agent on each host.

Neutron then binds ports there, maps the host to the segments of its rack, and
gives it providers of bandwidth and packet rate.
"""

import itertools
import time
from typing import Any

import oslo_messaging
from oslo_config import cfg
from oslo_utils import timeutils

from placeable_plugin.sandbox import nodes
from placeable_plugin.sandbox.clients import Caller, Client
from placeable_plugin.sandbox.deployed import neutron
from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.rabbitmq import RabbitMQ
from placeable_plugin.sandbox.site import PHYSICAL_NETWORK, Site

AGENT = {
    "agent_type": "Open vSwitch agent",
    "binary": "neutron-openvswitch-agent",
    "topic": "N/A",
}
BRIDGE = "br-ex"
POLL_INTERVAL = 0.25


def report(site: Site) -> None:
    """Replace Neutron's agents with those of the nodes on file."""
    api = Caller(site, "admin", "admin").network
    # Neutron would put a former host in a new segment's aggregate, which Nova
    # refuses. It also makes providers only for an agent that is new to it.
    for agent in _agents(api):
        api.delete(f"/v2.0/agents/{agent['id']}").ok()

    # Neutron makes a dozen calls to Placement for each host, so a large cloud
    # goes without its providers.
    providers = site.compute_processes
    hypervisors = {node.host: node.name for node in nodes.load(site.nodes_json)}
    states = []
    for host, rack in zip(hypervisors, itertools.cycle(neutron.RACKS)):
        settings = {
            "bridge_mappings": {PHYSICAL_NETWORK: BRIDGE, rack: "br-rack"},
            **(_inventories(hypervisors[host]) if providers else {}),
        }
        states.append({**AGENT, "host": host, "configurations": settings})
    _send(site, states)
    if providers:
        _wait_for_providers(api)


def _agents(api: Client) -> list[dict[str, Any]]:
    return list(api.get("/v2.0/agents").ok()["agents"])


def _inventories(hypervisor: str) -> dict[str, Any]:
    return {
        "resource_provider_hypervisors": {BRIDGE: hypervisor},
        "resource_provider_bandwidths": {
            BRIDGE: {"egress": neutron.BANDWIDTH, "ingress": neutron.BANDWIDTH}
        },
        "resource_provider_inventory_defaults": {},
        "resource_provider_packet_processing_without_direction": {
            hypervisor: {"any": neutron.PACKET_RATE}
        },
    }


def _send(site: Site, states: list[dict[str, Any]]) -> None:
    transport = oslo_messaging.get_rpc_transport(cfg.CONF, RabbitMQ(site).url())
    target = oslo_messaging.Target("neutron", neutron.REPORTS_TOPIC, version="1.0")
    client = oslo_messaging.get_rpc_client(transport, target)
    for state in states:
        client.call(
            {"is_admin": True},
            "report_state",
            agent_state={"agent_state": state},
            time=timeutils.utcnow().strftime(timeutils.PERFECT_TIME_FORMAT),
        )
    transport.cleanup()


def _wait_for_providers(api: Client) -> None:
    """Neutron writes to Placement after it has answered a report."""
    while None in (synced := {a["resources_synced"] for a in _agents(api)}):
        time.sleep(POLL_INTERVAL)
    if False in synced:
        raise SandboxError("Neutron could not make its providers: see neutron-rpc.log")
