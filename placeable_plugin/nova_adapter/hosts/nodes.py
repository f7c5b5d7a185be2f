"""One compute node and its service, as a cell's database has them."""

import datetime
import functools
from typing import Any, NamedTuple

from nova import servicegroup
from nova.scheduler import host_manager as nova_hosts
from oslo_utils import timeutils

from placeable_plugin.conf import CONF
from placeable_plugin.nova_adapter import cells

_SERVICE = 3
HOST, _DISABLED, _FORCED_DOWN, _HEARD = (
    _SERVICE + cells.SERVICE_COLUMNS.index(name)
    for name in ("host", "disabled", "forced_down", "last_seen_up")
)


_servicegroup = functools.cache(servicegroup.API)


class ServiceState(NamedTuple):
    is_up: bool
    disabled: bool
    forced_down: bool
    #: When it last reported, as if its record had only just been read.
    heard: datetime.datetime


class Node(NamedTuple):
    uuid: str
    host: str
    name: str
    cell: str
    in_disabled_cell: bool
    changed: str
    row: list[Any]

    @property
    def service(self) -> dict[str, Any]:
        """As a host state has it."""
        service = dict(zip(cells.SERVICE_COLUMNS, self.row[_SERVICE:], strict=True))
        for name in cells.SERVICE_FLAGS:
            service[name] = bool(service[name])
        for name in cells.SERVICE_TIMES:
            if service[name]:
                service[name] = datetime.datetime.fromisoformat(service[name] + "Z")
        return service

    def state(self, read_at: datetime.datetime) -> ServiceState:
        """What Nova makes of its service."""
        service = ServiceRecord(self.service, read_at)
        return ServiceState(
            _servicegroup().service_is_up(service),
            service["disabled"],
            service["forced_down"],
            service["last_seen_up"] or service["created_at"],
        )

    def is_enabled_and_heard(self, since: str, until: str) -> bool:
        """Whether `state` is sure to be up and enabled, at a far lower cost.

        It copies the test in ``DbDriver.is_up``. The times come from `lately`.
        """
        row = self.row
        return not (row[_DISABLED] or row[_FORCED_DOWN]) and (
            since < (row[_HEARD] or "") < until
        )


class ServiceRecord(nova_hosts.ReadOnlyDict):
    """A service's record, whose heartbeat stays as old as it was when it was read.

    Nova compares a heartbeat with the clock, so during a long walk every node would
    come to look down.
    """

    def __init__(self, record: dict[str, Any], read_at: datetime.datetime) -> None:
        super().__init__(record)
        self._read_at = read_at

    def __getitem__(self, key: str) -> Any:
        value = self.data[key]
        if value and key in ("last_seen_up", "created_at"):
            return value + (timeutils.utcnow() - self._read_at)
        return value


def lately(read_at: datetime.datetime) -> tuple[str, str]:
    """The first and last heartbeats that count as up, as the database writes them."""
    if CONF.servicegroup_driver != "db":
        return "", ""  # None does. Only that driver knows, so `state` must ask it.
    patience = datetime.timedelta(seconds=CONF.service_down_time)
    return str(read_at - patience), str(read_at + patience)
