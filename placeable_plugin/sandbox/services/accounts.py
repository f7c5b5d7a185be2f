"""Fills a new Keystone database with the sandbox's accounts and catalog."""

import itertools

import keystone.server
from keystone.common import provider_api
from keystone.server import backends

from placeable_plugin.sandbox.accounts import (
    ACCOUNTS,
    PASSWORD,
    PROJECTS,
    REGION,
    fixed_id,
)
from placeable_plugin.sandbox.site import ENDPOINTS, HOST, Site

# Each of these implies the next.
RANKED_ROLES = ("admin", "manager", "member", "reader")
SERVICE_NAMES = {
    "identity": "keystone",
    "image": "glance",
    "network": "neutron",
    "compute": "nova",
    "block-storage": "cinder",
}
APIS = provider_api.ProviderAPIs


def create(site: Site) -> None:
    keystone.server.configure(config_files=[str(site.etc / "keystone.conf")])
    backends.load_backends()
    APIS.resource_api.create_domain(
        "default", {"id": "default", "name": "Default", "enabled": True}
    )
    _create_roles()
    _create_users()
    _create_catalog()


def _create_roles() -> None:
    for role in (*RANKED_ROLES, "service"):
        role_id = fixed_id("role", role)
        APIS.role_api.create_role(role_id, {"id": role_id, "name": role})
    for pair in itertools.pairwise(RANKED_ROLES):
        APIS.role_api.create_implied_role(*(fixed_id("role", role) for role in pair))


def _create_users() -> None:
    common = {"domain_id": "default", "enabled": True}
    for name in PROJECTS:
        project = {"id": fixed_id("project", name), "name": name, **common}
        APIS.resource_api.create_project(project["id"], project)
    for name, account in ACCOUNTS.items():
        user = APIS.identity_api.create_user(
            {"name": name, "password": PASSWORD, **common}
        )
        for role in account.roles:
            APIS.assignment_api.add_role_to_user_and_project(
                user["id"], fixed_id("project", account.project), fixed_id("role", role)
            )
        # Unified limits are read and written with system scope.
        if "admin" in account.roles:
            APIS.assignment_api.create_system_grant_for_user(
                user["id"], fixed_id("role", "admin")
            )


def _create_catalog() -> None:
    """Every service that any backend has. Each sandbox then sets or drops its URL."""
    APIS.catalog_api.create_region({"id": REGION})
    for kind in ENDPOINTS:
        service_id = fixed_id("service", kind)
        name = SERVICE_NAMES.get(kind, kind)
        APIS.catalog_api.create_service(
            service_id, {"id": service_id, "type": kind, "name": name, "enabled": True}
        )
        for interface in ("public", "internal"):
            endpoint = {
                "id": fixed_id("endpoint", f"{kind}/{interface}"),
                "service_id": service_id,
                "region_id": REGION,
                "interface": interface,
                "url": f"http://{HOST}",
                "enabled": True,
            }
            APIS.catalog_api.create_endpoint(endpoint["id"], endpoint)
