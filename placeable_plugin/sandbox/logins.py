"""The options with which a service or a client signs in to Keystone."""

from placeable_plugin.sandbox import accounts
from placeable_plugin.sandbox.site import Site


def user(site: Site, name: str) -> dict[str, str]:
    return {
        "auth_url": site.url("identity"),
        "username": name,
        "password": accounts.PASSWORD,
        "user_domain_id": "default",
        "project_name": accounts.ACCOUNTS[name].project,
        "project_domain_id": "default",
    }


def service(site: Site) -> dict[str, str]:
    return {"auth_type": "password", **user(site, "nova")}


def authtoken(site: Site) -> dict[str, object]:
    """The section ``[keystone_authtoken]``."""
    return {
        **service(site),
        "www_authenticate_uri": site.url("identity"),
        "token_cache_time": 3600,
    }
