"""A RabbitMQ broker of the sandbox's own, with its own Erlang port mapper."""

import amqp

from placeable_plugin.sandbox import executables, ports
from placeable_plugin.sandbox.processes import Program
from placeable_plugin.sandbox.site import HOST, Site

PACKAGE = "rabbitmq-server"
USER = "sandbox"


class RabbitMQ:
    def __init__(self, site: Site) -> None:
        self._site = site

    def url(self) -> str:
        site = self._site
        return f"rabbit://{USER}:{site.secret}@{HOST}:{site.ports['rabbitmq']}/"

    def files(self) -> dict[str, str]:
        options = {
            "listeners.tcp.1": f"{HOST}:{self._site.ports['rabbitmq']}",
            "default_user": USER,
            "default_pass": self._site.secret,
            "log.console": "true",
            "log.file": "false",
        }
        return {
            "rabbitmq.conf": "".join(f"{k} = {v}\n" for k, v in options.items()),
            "rabbitmq-plugins": "[].\n",
        }

    def programs(self) -> list[Program]:
        site = self._site
        home = site.data / "rabbitmq"
        env = {
            "HOME": str(site.data),
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(site.ports["epmd"]),
            # These reach every Erlang node that the broker starts. Without the
            # +s flags an idle broker spins on the cores that Nova needs.
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface "
            "{127,0,0,1} +S 2 +sbwt none +sbwtdcpu none +sbwtdio none",
            "RABBITMQ_NODENAME": "sandbox@localhost",
            "RABBITMQ_DIST_PORT": str(site.ports["erlang"]),
            "RABBITMQ_CONF_ENV_FILE": str(site.etc / "rabbitmq-env.conf"),
            "RABBITMQ_CONFIG_FILE": str(site.etc / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(site.etc / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(site.etc / "rabbitmq-plugins"),
            "RABBITMQ_MNESIA_BASE": str(home),
            "RABBITMQ_LOG_BASE": str(home),
        }
        return [
            # Left to itself Erlang starts a port mapper that outlives it.
            Program(
                "epmd",
                [executables.find("epmd", PACKAGE)],
                lambda: ports.is_open(site.ports["epmd"]),
                env=env,
            ),
            Program(
                "rabbitmq",
                [executables.find("rabbitmq-server", PACKAGE)],
                lambda: ports.is_open(site.ports["rabbitmq"]),
                needs=["epmd"],
                env=env,
            ),
        ]

    def has_consumer(self, queue: str) -> bool:
        address = f"{HOST}:{self._site.ports['rabbitmq']}"
        try:
            with amqp.Connection(address, USER, self._site.secret) as connection:
                declared = connection.channel().queue_declare(queue, passive=True)
                return bool(declared.consumer_count)
        except (OSError, amqp.AMQPError):
            return False
