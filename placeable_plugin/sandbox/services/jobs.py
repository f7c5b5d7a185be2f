"""The roles that run in the main thread, and end the process when they return."""

import importlib.metadata
import sys
from collections.abc import Callable

from placeable_plugin.sandbox.services import roles
from placeable_plugin.sandbox.site import Site


def script(site: Site, *argv: str) -> None:
    """Run a console script."""
    sys.argv[:] = argv
    (found,) = importlib.metadata.entry_points(group="console_scripts", name=argv[0])
    sys.exit(found.load()())


def compute(site: Site, *argv: str) -> None:
    """Run nova-compute's console script, where it can find the sandbox's driver."""
    from placeable_plugin.sandbox.services import compute

    compute.install(site)
    script(site, *argv)


def accounts(site: Site) -> None:
    from placeable_plugin.sandbox.services import accounts

    accounts.create(site)


def agents(site: Site) -> None:
    from placeable_plugin.sandbox.services import agents

    agents.report(site)


def hosts(site: Site) -> None:
    roles.configure_nova([site.etc / "nova.conf"])

    from placeable_plugin.sandbox.services import enrolment

    enrolment.enrol(site)


JOBS: dict[str, Callable[..., None]] = {
    "script": script,
    "compute": compute,
    "accounts": accounts,
    "agents": agents,
    "hosts": hosts,
}
