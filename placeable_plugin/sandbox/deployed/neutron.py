"""Neutron: ML2 with Open vSwitch, VLANs, QoS and segments, and one shared network."""

from placeable_plugin.sandbox import ini, installed, logins
from placeable_plugin.sandbox.clients import Caller
from placeable_plugin.sandbox.deployed import uwsgi
from placeable_plugin.sandbox.processes import Program
from placeable_plugin.sandbox.rabbitmq import RabbitMQ
from placeable_plugin.sandbox.site import PHYSICAL_NETWORK, Site

REPORTS_TOPIC = "q-reports-plugin"
# A host's agent reports only once. This is nearly the most that Neutron accepts.
AGENT_DOWN_TIME = 24 * 24 * 3600
# Physical networks for routed segments. The hosts are put in them by turns.
RACKS = ("rack1", "rack2")
# What each host can guarantee: kbit/s each way, and thousands of packets a second.
BANDWIDTH = 10_000_000
PACKET_RATE = 10_000


def files(site: Site, database_url: str, broker: RabbitMQ) -> dict[str, str]:
    options: ini.Sections = {
        "DEFAULT": {
            "host": "controller",
            "state_path": site.data,
            "transport_url": broker.url(),
            "api_paste_config": site.etc / "neutron-api-paste.ini",
            "core_plugin": "ml2",
            "service_plugins": "router,qos,placement,segments",
            "rpc_workers": 1,
            "rpc_state_report_workers": 0,
            "agent_down_time": AGENT_DOWN_TIME,
            "dhcp_agent_notification": False,
        },
        "database": {"connection": database_url, "retry_interval": 1},
        "keystone_authtoken": logins.authtoken(site),
        "nova": logins.service(site),
        "placement": logins.service(site),
        "oslo_concurrency": {"lock_path": site.run},
        "ml2": {
            "type_drivers": "flat,vlan",
            "project_network_types": "vlan",
            "mechanism_drivers": "openvswitch",
            "extension_drivers": "port_security,qos",
        },
        "ml2_type_vlan": {
            # A rack has no range, so only an admin's segments are put in one.
            "network_vlan_ranges": ",".join([f"{PHYSICAL_NETWORK}:100:499", *RACKS])
        },
    }
    server = uwsgi.sections(site, "network", workers=1)
    server["uwsgi"]["module"] = "neutron.wsgi.api:application"
    return {
        "neutron.conf": ini.render(options),
        "neutron-api-uwsgi.ini": ini.render(server),
        "neutron-api-paste.ini": installed.etc_file("neutron", "api-paste.ini"),
    }


def schema_job(site: Site) -> Program:
    argv = _command(site, "neutron-db-manage")
    return Program("neutron-schema", [*argv, "upgrade", "heads"])


def programs(site: Site, broker: RabbitMQ) -> list[Program]:
    env = {
        "OS_NEUTRON_CONFIG_DIR": str(site.etc),
        "OS_NEUTRON_CONFIG_FILES": "neutron.conf",
    }
    needs = ["mariadb", "rabbitmq"]
    return [
        uwsgi.program(site, "neutron-api", "neutron-api-uwsgi.ini", needs, env),
        Program(
            "neutron-rpc",
            _command(site, "neutron-rpc-server"),
            lambda: broker.has_consumer(REPORTS_TOPIC),
            needs,
            {**env, "TMPDIR": str(site.run)},
        ),
    ]


def add_network(admin: Caller) -> None:
    network = {"name": "sandbox", "shared": True}
    made = admin.network.post("/v2.0/networks", {"network": network}).ok()["network"]
    subnet = {"name": "sandbox", "ip_version": 4, "cidr": "10.0.0.0/16"}
    body = {"subnet": {**subnet, "network_id": made["id"]}}
    admin.network.post("/v2.0/subnets", body).ok()


def _command(site: Site, script: str) -> list[str]:
    return [installed.script(script), f"--config-file={site.etc / 'neutron.conf'}"]
