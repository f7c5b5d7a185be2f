"""What a case says: its setting, its scene, and what stock Nova makes of them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from placeable_plugin.sandbox.clients import Caller


@dataclasses.dataclass(frozen=True)
class Request:
    """What each server of a case asks for."""

    extra_specs: Mapping[str, str] = dataclasses.field(default_factory=dict)
    disk: int = 1
    image: str | None = None
    zone: str | None = None
    group: str | None = None
    # A shape cannot express the rest.
    hints: Mapping[str, Any] | None = None
    #: Called for each create, because a port serves only one server.
    networks: Callable[[Caller], list[dict[str, str]]] | None = None
    device_profile: str | None = None

    def as_shape(self) -> "Request":
        """The part that a shape can express."""
        return dataclasses.replace(self, hints=None, networks=None, device_profile=None)

    def flavor_only(self) -> "Request":
        return Request(self.extra_specs, self.disk)


@dataclasses.dataclass(frozen=True, eq=False)
class Start:
    """The cases of one start share a running Nova, with all of their settings."""

    name: str
    backend: str = "embedded"
    #: A whole configuration, which replaces the settings of the cases.
    options: Sequence[str] = ()
    reserved_memory: int = 0
    #: Nova draws each server's host at random from the best few.
    random: bool = False


SHARED = Start("shared")
#: For settings that read the same metadata or limits as one in the shared start.
RIVALS = Start("rivals")


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    #: Sets the scene through the ``Operator`` that it is given.
    arrange: Callable[[Any], Request]
    start: Start = SHARED
    options: Sequence[str] = ()
    filters: Sequence[str] = ()
    #: For each host, ``Node`` fields that differ from the layout's, or ``room``.
    nodes: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    #: How many servers stock Nova puts on the large, medium and small hosts.
    takes: tuple[int, int, int] | None = None
    #: The hosts of stock Nova's first servers. With neither, nothing may change.
    begins: tuple[str, ...] = ()
    #: The stage at which the full cloud refuses one more.
    stage: str = "sufficient_idle_memory"
    #: False if the hypervisor cannot run the server, so that it is only scheduled.
    builds: bool = True
    #: The first server is cold-migrated, and its new host counts as the second.
    migrates: bool = False
    #: A filter counts recent builds, so holds serve only once the hosts are idle.
    sheds_load: bool = False


def case(name: str, **fields: Any) -> Callable[[Callable[[Any], Request]], Case]:
    """Make a case of the function that sets its scene."""
    return lambda arrange: Case(name, arrange, **fields)


#: No metadata, extra specs or hints: what every other case must differ from.
PLAIN = Case("plain", lambda operator: Request())
