"""The users and projects that every sandbox has."""

import dataclasses
import uuid

PASSWORD = "sandbox"
REGION = "RegionOne"


@dataclasses.dataclass(frozen=True)
class Account:
    user: str
    project: str
    roles: tuple[str, ...]


ACCOUNTS = {
    account.user: account
    for account in (
        Account("admin", "admin", ("admin",)),
        Account("nova", "service", ("admin", "service")),
        Account("tenant-a", "tenant-a", ("member",)),
        Account("tenant-a-reader", "tenant-a", ("reader",)),
        Account("tenant-b", "tenant-b", ("member",)),
        Account("residents", "residents", ("member",)),
    )
}
PROJECTS = sorted({account.project for account in ACCOUNTS.values()})


def fixed_id(kind: str, name: str) -> str:
    """The id of a built-in Keystone record, which is the same in every sandbox."""
    return uuid.uuid5(uuid.NAMESPACE_OID, f"{kind}/{name}").hex


def project_id(name_or_id: str) -> str:
    return fixed_id("project", name_or_id) if name_or_id in PROJECTS else name_or_id
