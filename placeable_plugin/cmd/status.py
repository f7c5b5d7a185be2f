"""``placeable-status upgrade check``: finds an installation that is half done.

It checks whichever of Nova and Placement the configuration files belong to, and
imports neither until then.
"""

import functools
import importlib
import importlib.metadata
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from oslo_config import cfg
from oslo_upgradecheck import upgradecheck
from oslo_upgradecheck.upgradecheck import Code, Result

from placeable_plugin.core import requirements

Check = tuple[str, Callable[[], Result]]


class _Host(NamedTuple):
    name: str
    distribution: str
    majors: range
    #: A group and an option that only this host's configuration sets.
    sign: tuple[str, str]
    #: The module that has its checks.
    checks: str


_HOSTS = (
    _Host(
        "Placement",
        "openstack-placement",
        range(13, 17),
        ("placement_database", "connection"),
        "placeable_plugin.cmd.placement_checks",
    ),
    _Host(
        "Nova",
        "nova",
        range(31, 35),
        ("placement", "auth_type"),
        "placeable_plugin.cmd.nova_checks",
    ),
)


class Checks(upgradecheck.UpgradeCommands):
    def __init__(self, config: cfg.ConfigOpts) -> None:
        self._config = config
        for group, option in (host.sign for host in _HOSTS):
            config.register_opt(cfg.StrOpt(option, secret=True), group)

    def check(self) -> Code:
        found = [
            check
            for host in _HOSTS
            if self._config[host.sign[0]][host.sign[1]]
            for check in self._checks_of(host)
        ]
        self._upgrade_checks = tuple(
            (name, functools.partial(_run, run))
            for name, run in found or [("Configuration", _no_configuration)]
        )
        return super().check()

    def _checks_of(self, host: _Host) -> Iterator[Check]:
        title = f"{host.name} version"
        try:
            version = importlib.metadata.version(host.distribution)
            checks = importlib.import_module(host.checks)
        except importlib.metadata.PackageNotFoundError:
            text = (
                f"{host.name} is configured, but not installed in this Python "
                "environment. Run this command in its environment too."
            )
            yield title, functools.partial(Result, Code.WARNING, text)
        except requirements.UnsupportedHost as exc:
            yield title, functools.partial(Result, Code.FAILURE, str(exc))
        else:
            yield title, functools.partial(_known_version, host, version)
            files = [f"--config-file={path}" for path in self._config.config_file]
            files += [f"--config-dir={path}" for path in self._config.config_dirs]
            yield from checks.load(files)


def _run(check: Callable[[], Result], commands: Checks) -> Result:
    return check()


def _no_configuration() -> Result:
    return Result(
        Code.FAILURE,
        "Found neither nova.conf nor placement.conf. Name either, or both, with "
        "--config-file.",
    )


def _known_version(host: _Host, version: str) -> Result:
    if int(version.partition(".")[0]) in host.majors:
        return Result(Code.SUCCESS)
    return Result(
        Code.WARNING,
        f"This release of Placeable knows {host.name} {host.majors[0]} to "
        f"{host.majors[-1]}, not {version}. Install a release that knows it.",
    )


def main(argv: Sequence[str] | None = None) -> int:
    config = cfg.ConfigOpts()
    defaults = [
        path
        for project in ("placement", "nova")
        for path in cfg.find_config_files(project, project)
    ]
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        return upgradecheck.main(
            config, "placeable", Checks(config), arguments, defaults
        )
    except cfg.Error as exc:
        print(f"placeable-status: {exc}", file=sys.stderr)
        return 255
