"""Cinder: its API, scheduler and volume service, on storage that keeps nothing."""

from placeable_plugin.sandbox import ini, installed, logins
from placeable_plugin.sandbox.deployed import uwsgi
from placeable_plugin.sandbox.processes import Program
from placeable_plugin.sandbox.rabbitmq import RabbitMQ
from placeable_plugin.sandbox.site import HOST, Site

STORAGE = "sandbox"


def files(site: Site, database_url: str, broker: RabbitMQ) -> dict[str, str]:
    options: ini.Sections = {
        "DEFAULT": {
            "host": "controller",
            "my_ip": HOST,
            "state_path": site.data,
            "transport_url": broker.url(),
            "api_paste_config": site.etc / "cinder-api-paste.ini",
            "enabled_backends": STORAGE,
        },
        "database": {"connection": database_url, "retry_interval": 1},
        "keystone_authtoken": logins.authtoken(site),
        "glance": logins.service(site),
        "nova": logins.service(site),
        "oslo_concurrency": {"lock_path": site.run},
        STORAGE: {"volume_driver": "placeable_plugin.sandbox.services.volumes.Driver"},
    }
    server = uwsgi.sections(site, "block-storage", workers=1)
    server["uwsgi"]["module"] = "cinder.wsgi.api:application"
    server["uwsgi"]["pyargv"] = _config_file(site)
    return {
        "cinder.conf": ini.render(options),
        "cinder-api-uwsgi.ini": ini.render(server),
        "cinder-api-paste.ini": installed.etc_file("cinder", "api-paste.ini"),
    }


def schema_job(site: Site) -> Program:
    return Program("cinder-schema", [*_command(site, "cinder-manage"), "db", "sync"])


def programs(site: Site, broker: RabbitMQ) -> list[Program]:
    needs = ["mariadb", "rabbitmq"]
    return [
        uwsgi.program(site, "cinder-api", "cinder-api-uwsgi.ini", ["mariadb"], {}),
        Program(
            "cinder-scheduler",
            _command(site, "cinder-scheduler"),
            lambda: broker.has_consumer("cinder-scheduler"),
            needs,
        ),
        Program(
            "cinder-volume",
            _command(site, "cinder-volume"),
            lambda: broker.has_consumer(f"cinder-volume.controller@{STORAGE}"),
            # Its first report of free space must find the scheduler listening.
            [*needs, "cinder-scheduler"],
        ),
    ]


def _config_file(site: Site) -> str:
    return f"--config-file={site.etc / 'cinder.conf'}"


def _command(site: Site, script: str) -> list[str]:
    return [installed.script(script), _config_file(site)]
