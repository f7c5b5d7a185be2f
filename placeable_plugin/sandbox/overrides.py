"""The options of ``--set``, and the processes that each is meant for."""

import re

from placeable_plugin.sandbox import ini
from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.site import Settings, kind_of

_PREFIXED = re.compile(r"([\w-]+)/(.*)", re.ASCII | re.DOTALL)


def check(settings: Settings) -> None:
    """Refuse an option that is malformed, or that no process would read."""
    names = [*settings.nova_services, *settings.placement_workers]
    known = sorted({*names, *map(kind_of, names)})
    for text in settings.options:
        service, option = _split(text)
        sections = ini.parse_overrides([option])
        if service and service not in known:
            raise SandboxError(
                f"option {text!r}: there is no service {service}, "
                f"only {', '.join(known)}"
            )
        if kind_of(service) == "placement" and "uwsgi" not in sections:
            raise SandboxError(f"option {text!r}: Placement takes only uwsgi.module")
        if "uwsgi" in sections and kind_of(service) not in ("api", "placement"):
            raise SandboxError(f"option {text!r}: put api/ or placement/ before it")


def shared(settings: Settings) -> ini.Sections:
    """The options that name no service."""
    return _with_prefix(settings, "")


def own(settings: Settings, name: str) -> ini.Sections:
    """The options for one process. Those with its number replace its kind's."""
    return ini.merge(
        _with_prefix(settings, kind_of(name)), _with_prefix(settings, name)
    )


def _with_prefix(settings: Settings, prefix: str) -> ini.Sections:
    pairs = map(_split, settings.options)
    return ini.parse_overrides(option for service, option in pairs if service == prefix)


def _split(text: str) -> tuple[str, str]:
    match = _PREFIXED.fullmatch(text)
    return (match[1], match[2]) if match else ("", text)
