"""Reports an Open vSwitch agent on each host, so that Neutron binds ports there."""

import oslo_messaging
from oslo_config import cfg
from oslo_utils import timeutils

from placeable_plugin.sandbox import nodes
from placeable_plugin.sandbox.deployed.neutron import REPORTS_TOPIC
from placeable_plugin.sandbox.rabbitmq import RabbitMQ
from placeable_plugin.sandbox.site import PHYSICAL_NETWORK, Site

AGENT = {
    "agent_type": "Open vSwitch agent",
    "binary": "neutron-openvswitch-agent",
    "topic": "N/A",
    "configurations": {"bridge_mappings": {PHYSICAL_NETWORK: "br-ex"}},
}


def report(site: Site) -> None:
    transport = oslo_messaging.get_rpc_transport(cfg.CONF, RabbitMQ(site).url())
    target = oslo_messaging.Target("neutron", REPORTS_TOPIC, version="1.0")
    client = oslo_messaging.get_rpc_client(transport, target)
    for host in {node.host for node in nodes.load(site.nodes_json)}:
        client.call(
            {"is_admin": True},
            "report_state",
            agent_state={"agent_state": {**AGENT, "host": host}},
            time=timeutils.utcnow().strftime(timeutils.PERFECT_TIME_FORMAT),
        )
    transport.cleanup()
